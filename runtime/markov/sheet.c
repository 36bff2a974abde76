#include "runtime/markov/sheet.h"

#include <math.h>
#include <string.h>

enum { ROWS_SAMPLED = 40 };

typedef struct {
    job *job;
    sheet *sheet;
    size_t rows_left;
    size_t split_count, width; /* How many rows have several cells, and how wide the last is. */
    LIST(bool) has_text;       /* For each column of the file. */
} survey;

static size_t width_of(const record *record) {
    size_t width = record->count;
    while (width && !record->cells[width - 1].length)
        width--;
    return width;
}

static bool is_passed_over(const record *record) {
    if (record->filled == 0)
        return true;
    const char *text = record->cells[0].text;
    return (text[0] == '#' || text[0] == '%') && (text[1] == ' ' || !text[1]);
}

static bool count_split(void *context, const record *record) {
    survey *s = context;
    if (is_passed_over(record))
        return true;
    if (record->filled > 1) {
        s->split_count++;
        s->width = width_of(record);
    }
    return --s->rows_left > 0;
}

/* A tie goes to the earlier delimiter, since commas may be decimal. Any text has spaces, so they
 * count only if nothing else splits the rows. Returns the width of a row. */
static size_t choose_delimiter(job *job, sheet *sheet) {
    survey best = {.width = 1};
    sheet->delimiter = NO_DELIMITER;
    for (const char *mark = "\t;|, "; *mark && !(*mark == ' ' && best.split_count); mark++) {
        survey trial = {.rows_left = ROWS_SAMPLED};
        records_scan(job, &sheet->input, (unsigned char)*mark, count_split, &trial);
        if (trial.split_count > best.split_count) {
            best = trial;
            sheet->delimiter = (unsigned char)*mark;
        }
    }
    return best.width;
}

static bool measure_row(void *context, const record *record) {
    survey *s = context;
    sheet *sheet = s->sheet;
    size_t width = width_of(record);
    /* R leaves the corner out of a header, which is then one cell short. */
    bool is_title = width && s->width > 1 && (record->filled < 2 || width + 1 < s->width) &&
                    !sheet_is_number(record->cells[0].text);
    if (record->filled == 0 || (!sheet->row_count && (is_title || is_passed_over(record))))
        return true;
    while (s->has_text.count < width)
        LIST_PUSH(s->job, s->has_text, false);
    for (size_t i = 0; i < width; i++)
        s->has_text.items[i] |= record->cells[i].length > 0;
    sheet->last.row = record->row;
    if (!sheet->row_count++)
        sheet->first.row = record->row;
    return --s->rows_left > 0;
}

static bool copy_ends(void *context, const record *record) {
    survey *s = context;
    sheet *sheet = s->sheet;
    sheet_row *ends[] = {&sheet->first, &sheet->last};
    for (size_t e = 0; e < COUNT_OF(ends); e++) {
        if (ends[e]->row != record->row)
            continue;
        size_t count = MAX(sheet->width, 3);
        ends[e]->cells = JOB_ARRAY(s->job, const char *, count);
        for (size_t i = 0; i < count; i++) {
            bool is_there = i < sheet->width && sheet->fields[i] < record->count;
            ends[e]->cells[i] =
                job_format(s->job, "%s", is_there ? record->cells[sheet->fields[i]].text : "");
            if (*ends[e]->cells[i])
                ends[e]->width = i + 1;
        }
    }
    return record->row < sheet->last.row;
}

sheet *sheet_open(job *job, const char *path, size_t most_rows) {
    sheet *made = JOB_NEW(job, sheet);
    made->input = input_open(job, path);
    if (made->input.is_json)
        job_fail(job, "%s: error: this looks like JSON, but a chain is read from a CSV table",
                 made->input.name);
    survey s = {
        .job = job, .sheet = made, .rows_left = most_rows, .width = choose_delimiter(job, made)};
    size_t bad_row = records_scan(job, &made->input, made->delimiter, measure_row, &s);
    if (bad_row)
        job_fail(job, "%s: row %zu: error: a quotation mark is unpaired", made->input.name,
                 bad_row);
    if (!made->row_count)
        job_fail(job, "%s: error: the file has no rows of numbers", made->input.name);
    made->fields = JOB_ARRAY(job, size_t, s.has_text.count);
    for (size_t field = 0; field < s.has_text.count; field++)
        if (s.has_text.items[field])
            made->fields[made->width++] = field;
    made->field_count = made->fields[made->width - 1] + 1;
    records_scan(job, &made->input, made->delimiter, copy_ends, &s);
    return made;
}

sheet *sheet_select(job *job, const sheet *whole, const size_t *columns, size_t count) {
    sheet *part = job_copy(job, whole, 1, sizeof *whole);
    part->width = part->first.width = part->last.width = count;
    part->fields = JOB_ARRAY(job, size_t, count);
    part->first.cells = JOB_ARRAY(job, const char *, count);
    part->last.cells = JOB_ARRAY(job, const char *, count);
    for (size_t j = 0; j < count; j++) {
        part->fields[j] = whole->fields[columns[j]];
        part->first.cells[j] = whole->first.cells[columns[j]];
        part->last.cells[j] = whole->last.cells[columns[j]];
    }
    return part;
}

table sheet_table(job *job, const sheet *sheet, bool has_header) {
    size_t count = sheet->field_count;
    const char **names = JOB_ARRAY(job, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = job_format(job, "%zu", i + 1);
    return (table){.input = &sheet->input,
                   .header = {sheet->delimiter, sheet->first.row - !has_header, names, count}};
}

column *sheet_add_column(job *job, const sheet *sheet, table *table, size_t index,
                         column_type type) {
    column *added = table_add_column(job, table, sheet->fields[index], type);
    added->na_is_label = type == COLUMN_LABEL;
    added->takes_fractions = type == COLUMN_REAL;
    return added;
}

void sheet_read(job *job, table *table, decimal_mark decimal) {
    table_read(
        job, table,
        &(data_options){.decimal = decimal, .empty_rows = EMPTY_ROWS_SKIP, .totals = TOTALS_KEEP});
}

uint32_t sheet_label(job *job, const table *table, const column *column, size_t index) {
    if (column->values[index].integer == CELL_BLANK)
        job_fail(job, "%s: error: the cell is blank, where a state's name belongs",
                 column_locate(job, column, table->rows[index]));
    return (uint32_t)column->values[index].integer;
}

double sheet_weight(job *job, const table *table, const column *column, size_t index) {
    cell_value value = column->values[index];
    if (value.integer == CELL_BLANK)
        job_fail(job, "%s: error: the cell is blank; write 0 for a move that cannot happen",
                 column_locate(job, column, table->rows[index]));
    if (!(value.real >= 0 && value.real < INFINITY))
        job_fail(job, "%s: error: %g is %s", column_locate(job, column, table->rows[index]),
                 value.real, value.real < 0 ? "negative" : "not finite");
    return value.real;
}

bool sheet_is_number(const char *text) {
    cell whole = {text, strlen(text)};
    double value;
    return whole.length &&
           (cell_read_real(whole, DECIMAL_POINT, &value) ||
            cell_read_real(whole, DECIMAL_COMMA, &value) || cell_read_fraction(whole, &value));
}
