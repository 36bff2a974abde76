#include "runtime/markov/raw_table.h"

#include <math.h>
#include <string.h>

enum { ROWS_SAMPLED = 40 };

typedef struct {
    job *job;
    raw_table *raw_table;
    size_t rows_left;
    size_t split_count, width; /* How many rows have several cells, and how wide the last is. */
    LIST(bool) has_text;       /* For each column of the file. */
} shape_finder;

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
    shape_finder *s = context;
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
static size_t choose_delimiter(job *job, raw_table *raw_table) {
    shape_finder best = {.width = 1};
    raw_table->delimiter = NO_DELIMITER;
    for (const char *mark = "\t;|, "; *mark && !(*mark == ' ' && best.split_count); mark++) {
        shape_finder trial = {.rows_left = ROWS_SAMPLED};
        records_scan(job, &raw_table->input, (unsigned char)*mark, count_split, &trial);
        if (trial.split_count > best.split_count) {
            best = trial;
            raw_table->delimiter = (unsigned char)*mark;
        }
    }
    return best.width;
}

static bool measure_row(void *context, const record *record) {
    shape_finder *s = context;
    raw_table *raw_table = s->raw_table;
    size_t width = width_of(record);
    /* R leaves the corner out of a header, which is then one cell short. */
    bool is_title = width && s->width > 1 && (record->filled < 2 || width + 1 < s->width) &&
                    !raw_table_is_number(record->cells[0].text);
    if (record->filled == 0 || (!raw_table->row_count && (is_title || is_passed_over(record))))
        return true;
    while (s->has_text.count < width)
        LIST_PUSH(s->job, s->has_text, false);
    for (size_t i = 0; i < width; i++)
        s->has_text.items[i] |= record->cells[i].length > 0;
    raw_table->last.row = record->row;
    if (!raw_table->row_count++)
        raw_table->first.row = record->row;
    return --s->rows_left > 0;
}

static bool copy_ends(void *context, const record *record) {
    shape_finder *s = context;
    raw_table *raw_table = s->raw_table;
    raw_table_row *ends[] = {&raw_table->first, &raw_table->last};
    for (size_t e = 0; e < COUNT_OF(ends); e++) {
        if (ends[e]->row != record->row)
            continue;
        size_t count = MAX(raw_table->width, 3);
        ends[e]->cells = JOB_ARRAY(s->job, const char *, count);
        for (size_t i = 0; i < count; i++) {
            bool is_there = i < raw_table->width && raw_table->fields[i] < record->count;
            ends[e]->cells[i] =
                job_format(s->job, "%s", is_there ? record->cells[raw_table->fields[i]].text : "");
            if (*ends[e]->cells[i])
                ends[e]->width = i + 1;
        }
    }
    return record->row < raw_table->last.row;
}

raw_table *raw_table_open(job *job, const char *path, const char *encoding, size_t most_rows) {
    raw_table *made = JOB_NEW(job, raw_table);
    made->input = input_open(job, path, encoding);
    if (made->input.is_json)
        job_fail(job, "%s: error: this looks like JSON, but a chain is read from a CSV table",
                 made->input.name);
    shape_finder s = {.job = job,
                      .raw_table = made,
                      .rows_left = most_rows,
                      .width = choose_delimiter(job, made)};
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

raw_table *raw_table_select(job *job, const raw_table *whole, const size_t *columns, size_t count) {
    raw_table *part = job_copy(job, whole, 1, sizeof *whole);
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

data_table raw_table_to_data(job *job, const raw_table *raw_table, bool has_header) {
    size_t count = raw_table->field_count;
    const char **names = JOB_ARRAY(job, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = job_format(job, "%zu", i + 1);
    return (data_table){
        .input = &raw_table->input,
        .header = {raw_table->delimiter, raw_table->first.row - !has_header, names, count, NULL}};
}

data_column *raw_table_add_column(job *job, const raw_table *raw_table, data_table *table,
                                  size_t index, column_type type) {
    data_column *added = data_table_add_column(job, table, raw_table->fields[index], type);
    added->na_is_label = type == COLUMN_LABEL;
    added->takes_fractions = type == COLUMN_REAL;
    return added;
}

void raw_table_read(job *job, data_table *table, const data_options *reading) {
    data_table_read(job, table,
                    &(data_options){.decimal = reading->decimal,
                                    .missing = reading->missing,
                                    .empty_rows = EMPTY_ROWS_SKIP,
                                    .totals = TOTALS_KEEP});
}

uint32_t raw_table_label(job *job, const data_table *table, const data_column *column,
                         size_t index) {
    if (column->values[index].integer == CELL_BLANK)
        job_fail(job, "%s: error: the cell is blank, where a state's name belongs",
                 data_column_locate(job, column, table->rows[index]));
    return (uint32_t)column->values[index].integer;
}

double raw_table_weight(job *job, const data_table *table, const data_column *column,
                        size_t index) {
    cell_value value = column->values[index];
    if (value.integer == CELL_BLANK)
        job_fail(job, "%s: error: the cell is blank; write 0 for a move that cannot happen",
                 data_column_locate(job, column, table->rows[index]));
    if (!(value.real >= 0 && value.real < INFINITY))
        job_fail(job, "%s: error: %g is %s", data_column_locate(job, column, table->rows[index]),
                 value.real, value.real < 0 ? "negative" : "not finite");
    return value.real;
}

bool raw_table_is_number(const char *text) {
    cell whole = {text, strlen(text)};
    double value;
    return whole.length &&
           (cell_read_real(whole, DECIMAL_POINT, &value) ||
            cell_read_real(whole, DECIMAL_COMMA, &value) || cell_read_fraction(whole, &value));
}
