#include "runtime/data/extract.h"

#include "base/document.h"
#include "base/files.h"
#include "base/number.h"
#include "runtime/data/data_frame.h"
#include "runtime/data/use.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* A table needs a column, and a simulation may take its number of rows from one that it does not
 * read. */
#define PLACEHOLDER "(unread)"

void use_note_table(job *job, const data_table *table) {
    data_use *use = table->input->use;
    if (!use)
        return;
    use->table = table;
    for (size_t i = 0; !table->only_counts_rows && i < table->columns.count; i++)
        labels_add(job, &use->names, table->columns.items[i]->header);
}

void use_note_field(job *job, const data_table *table, size_t field) {
    if (table->input->use)
        labels_add(job, &table->input->use->names, table->header.names[field]);
}

/* A tuple's part is an array of its own in a frame, and inside one member in JSON. */
void use_note_member(job *job, const json_data *document, const char *name) {
    if (document->use)
        labels_add(job, &document->use->names,
                   document->frame ? name : job_string(job, name, strcspn(name, ".")));
}

/* Empty for a table that was not read. */
static label_set all_names(job *job, const data_use *use) {
    const data_frame *frame = use->input.frame;
    if (frame) {
        const char **names = JOB_ARRAY(job, const char *, frame->arrays.count);
        for (size_t i = 0; i < frame->arrays.count; i++)
            names[i] = frame->arrays.items[i].name;
        return (label_set){frame->arrays.count, names};
    }
    if (use->input.is_json)
        return json_data_names(&use->document);
    return use->table ? (label_set){use->table->header.count, use->table->header.names}
                      : (label_set){0};
}

static void carry_name(job *job, data_use *const *uses, size_t count, const char *wanted) {
    label_dictionary others = {0};
    bool is_found = false;
    for (size_t u = 0; u < count; u++) {
        data_use *use = uses[u];
        label_set names = all_names(job, use);
        header_match best = header_best_match(
            &(header){.names = (const char **)names.labels, .count = names.count}, wanted);
        is_found |= best != MATCH_NONE;
        for (size_t i = 0; i < names.count; i++)
            labels_add(job,
                       best && header_compare(names.labels[i], wanted) == best ? &use->names
                                                                               : &others,
                       names.labels[i]);
    }
    if (is_found)
        return;
    const char *nearest = text_nearest(wanted, others.labels.items, others.labels.count);
    job_fail(job,
             "error: --carry names %s, which is not a column of a table that the model reads%s",
             cell_quoted(job, wanted),
             nearest ? job_format(job, "\nDid you mean %s?", cell_quoted(job, nearest)) : "");
}

name_list extract_carried_names(job *job, const char *list) {
    name_list names = {0};
    char *rest = list ? job_format(job, "%s", list) : NULL;
    for (const char *name; (name = strsep(&rest, ","));) {
        cell trimmed = cell_trimmed(name, strlen(name));
        if (trimmed.length > 0)
            LIST_PUSH(job, names, job_string(job, trimmed.text, trimmed.length));
    }
    return names;
}

void extract_carry(job *job, data_use *const *uses, size_t count, const char *list) {
    name_list names = extract_carried_names(job, list);
    for (size_t i = 0; i < names.count; i++)
        carry_name(job, uses, count, names.items[i]);
}

typedef struct {
    job *job;
    const data_use *use;
    FILE *file;
    LIST(size_t) kept; /* Places among all the names. */
    size_t row, span;  /* A table's last row that was written, and the span of the next. */
} extraction;

static void put_cell(FILE *file, const char *text, bool is_alone) {
    if (!strpbrk(text, ",;|\t\"\r\n") && (*text || !is_alone)) {
        (void)fputs(text, file);
        return;
    }
    (void)putc_unlocked('"', file);
    for (; *text; text++) {
        if (*text == '"')
            (void)putc_unlocked('"', file);
        (void)putc_unlocked(*text, file);
    }
    (void)putc_unlocked('"', file);
}

static void put_row(extraction *e, size_t row, const cell *cells, size_t count) {
    unsigned char delimiter = e->use->table->header.delimiter;
    for (e->row++; e->row < row; e->row++)
        (void)putc_unlocked('\n', e->file);
    if (e->kept.count == 0)
        (void)fputs(row == e->use->table->header.row ? PLACEHOLDER : "0", e->file);
    for (size_t i = 0; i < e->kept.count; i++) {
        if (i > 0)
            (void)putc_unlocked(delimiter == ' ' ? ',' : delimiter, e->file);
        put_cell(e->file, e->kept.items[i] < count ? cells[e->kept.items[i]].text : "",
                 e->kept.count == 1);
    }
    (void)putc_unlocked('\n', e->file);
}

static bool put_record(void *context, const record *record) {
    extraction *e = context;
    const data_table *table = e->use->table;
    row_span span = table->spans.items[e->span];
    size_t skipped = table->has_row_names && record->count > 0;
    if (record->row == table->header.row)
        put_row(e, record->row, record->cells, record->count);
    else if (record->row >= span.first)
        put_row(e, record->row, record->cells + skipped, record->count - skipped);
    job_poll(e->job);
    e->span += record->row == span.last;
    return e->span < table->spans.count;
}

static void put_table(extraction *e) {
    const data_table *table = e->use->table;
    if (!table) {
        (void)fputs(PLACEHOLDER "\n", e->file);
        return;
    }
    (void)records_scan(e->job, table->input, table->header.delimiter, put_record, e);
    if (e->span < table->spans.count)
        job_fail(e->job, "%s: error: the file changed while it was being read", table->input->name);
}

/* Stan's JSON takes a number that is not finite as a string. */
static void put_real(FILE *file, double value) {
    char digits[NUMBER_TEXT_SIZE + 1];
    *number_write(digits, value) = '\0';
    if (isfinite(value))
        (void)fprintf(file, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
    else
        (void)fputs(isnan(value) ? "\"NaN\"" : value > 0 ? "\"Inf\"" : "\"-Inf\"", file);
}

static void put_json(const extraction *e, size_t token) {
    const json_tokens *tokens = &e->use->document.tokens;
    json_value value = tokens->values[token];
    bool is_object = tokens->kinds[token] == JSON_OBJECT;
    switch (tokens->kinds[token]) {
    case JSON_REAL: put_real(e->file, value.real); return;
    case JSON_INTEGER: (void)fprintf(e->file, "%lld", (long long)value.integer); return;
    case JSON_UNSIGNED: (void)fprintf(e->file, "%llu", (unsigned long long)value.large); return;
    case JSON_TRUTH: (void)fputs(value.integer ? "true" : "false", e->file); return;
    case JSON_STRING:
        (void)fputs(document_quote(e->job, json_string_at(tokens, token)), e->file);
        return;
    case JSON_NULL: (void)fputs("null", e->file); return;
    default: break;
    }
    (void)putc_unlocked(is_object ? '{' : '[', e->file);
    for (size_t i = 0, next = token + 1; next < value.container.end; i++) {
        if (i > 0)
            (void)putc_unlocked(is_object && i % 2 ? ':' : ',', e->file);
        put_json(e, next);
        next = json_token_after(tokens, next);
    }
    (void)putc_unlocked(is_object ? '}' : ']', e->file);
}

static void put_document(const extraction *e) {
    (void)fputs("{", e->file);
    for (size_t i = 0; i < e->kept.count; i++) {
        size_t token = e->use->document.members[e->kept.items[i]];
        (void)fputs(i ? ",\n  " : "\n  ", e->file);
        put_json(e, token - 1);
        (void)fputs(": ", e->file);
        put_json(e, token);
    }
    (void)fputs("\n}\n", e->file);
}

static void put_frame(const extraction *e) {
    const data_frame *whole = e->use->input.frame;
    const data_table *table = e->use->table;
    data_frame part = {.is_table = whole->is_table};
    size_t rows = table ? data_table_last_row(table) : 1;
    for (size_t i = 0; i < e->kept.count; i++) {
        data_frame_array array = whole->arrays.items[e->kept.items[i]];
        if (whole->is_table && table)
            array.shape.extents[0] = rows;
        LIST_PUSH(e->job, part.arrays, array);
    }
    if (e->kept.count == 0 && (whole->is_table || table))
        LIST_PUSH(e->job, part.arrays,
                  (data_frame_array){PLACEHOLDER,
                                     MC_DATA_INTEGER,
                                     {.rank = 1, .extents = {rows}},
                                     .values = JOB_ARRAY(e->job, cell_value, rows)});
    data_frame_write(e->job, &part, e->file);
}

const char *extract_name(const data_use *use) {
    return use->input.plain_name;
}

FILE *extract_make(job *job, const data_use *use) {
    extraction e = {job, .use = use};
    label_set names = all_names(job, use);
    for (size_t i = 0; i < names.count; i++)
        if (labels_find(&use->names, names.labels[i]) >= 0)
            LIST_PUSH(job, e.kept, i);
    bool is_text_table = !use->input.frame && !use->input.is_json;
    bool has_more =
        is_text_table && (!use->table || use->table->has_row_names || use->table->header.row > 1);
    if (e.kept.count == names.count && !has_more)
        return NULL;
    e.file = files_own(job, tmpfile(), use->input.name);
    if (is_text_table)
        put_table(&e);
    else if (use->input.frame)
        put_frame(&e);
    else
        put_document(&e);
    if (fflush(e.file) != 0 || ferror(e.file))
        job_fail(job,
                 "%s: error: cannot copy the columns that the model reads to a temporary file: %s",
                 use->input.name, strerror(errno));
    return e.file;
}
