/* A table is shown as it was written, apart from the columns that were changed. */
#include "runtime/predict/shown_rows.h"

#include "base/dates.h"
#include "base/text.h"
#include "runtime/data/header.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { EXACT_DIGITS = 15 };

const data_value *shown_rows_table_column(input_columns inputs) {
    for (size_t i = 0; i < inputs.count; i++)
        if (inputs.items[i].data->table >= 0)
            return inputs.items[i].data;
    return NULL;
}

double shown_rows_number(const data_value *data, size_t element) {
    return data->blank && data->blank[element] ? NAN
           : data->is_integer                  ? (double)data->integers[element]
                                               : data->reals[element];
}

input_columns shown_rows_inputs(job *job, const shown_rows *rows) {
    input_columns inputs = rows->inputs;
    inputs.items = job_copy(job, inputs.items, inputs.count, sizeof *inputs.items);
    for (input_column *own = inputs.items; own < inputs.items + inputs.count; own++)
        for (size_t i = 0; own->name && i < rows->changes.count; i++)
            if (strcmp(rows->changes.items[i].name, own->name) == 0)
                own->data = rows->changes.items[i].data;
    return inputs;
}

/* A product such as 3 * 1.1 is shown as 3.3, and not with its rounding error. */
const char *shown_rows_cell(const changed_column *change, size_t row,
                            char buffer[NUMBER_TEXT_SIZE]) {
    const data_value *data = change->data;
    double x = shown_rows_number(data, change->column * data->shape.extents[0] + row);
    if (isnan(x))
        return "";
    if (data->levels)
        return data->levels->labels[(size_t)x - 1];
    if (change->is_date && dates_write(buffer, x))
        return buffer;
    int decimals = x == 0 ? 0 : EXACT_DIGITS - 1 - (int)floor(log10(fabs(x)));
    *number_write_in_full(buffer, number_round(x, MAX(decimals, 0))) = '\0';
    return buffer;
}

static const changed_column *change_of(const shown_rows *rows, label_set headers, size_t field) {
    header names = {.names = (const char **)headers.labels, .count = headers.count};
    for (size_t i = 0; i < rows->changes.count; i++) {
        const char *own = rows->changes.items[i].header;
        header_match match = own ? header_compare(headers.labels[field], own) : MATCH_NONE;
        if (match && match == header_best_match(&names, own) &&
            rows->changes.items[i].data->shape.extents[0] == rows->count)
            return &rows->changes.items[i];
    }
    return NULL;
}

typedef struct {
    job *job;
    const shown_rows *rows;
    data_row_visitor *visit;
    void *context;
    const changed_column **changes; /* By field, once the header has been seen. */
    const char **cells;
    char *buffers;
    size_t row;
} cell_changer;

static void change_cells(void *context, label_set cells) {
    cell_changer *c = context;
    if (!c->changes) {
        c->changes = JOB_ARRAY(c->job, const changed_column *, cells.count + 1);
        c->cells = JOB_ARRAY(c->job, const char *, cells.count + 1);
        c->buffers = JOB_ARRAY(c->job, char, (cells.count + 1) * NUMBER_TEXT_SIZE);
        for (size_t i = 0; i < cells.count; i++)
            c->changes[i] = change_of(c->rows, cells, i);
        c->visit(c->context, cells);
        return;
    }
    for (size_t i = 0; i < cells.count; i++)
        c->cells[i] = c->changes[i] ? shown_rows_cell(c->changes[i], c->row,
                                                      c->buffers + i * NUMBER_TEXT_SIZE)
                                    : cells.labels[i];
    c->row++;
    c->visit(c->context, (label_set){cells.count, c->cells});
}

bool shown_rows_visit(job *job, const shown_rows *rows, data_row_visitor *visit, void *context) {
    const row_groups *groups = rows->groups;
    const data_value *column = shown_rows_table_column(rows->inputs);
    if (groups) {
        size_t width = groups->headers.count;
        visit(context, groups->headers);
        for (size_t g = 0; g < groups->count; g++)
            visit(context, (label_set){width, groups->labels + g * width});
    } else if (column) {
        data_visit_rows(job, column, change_cells,
                        &(cell_changer){job, rows, visit, .context = context});
    }
    return groups || column;
}

typedef struct {
    job *job;
    const shown_rows *rows;
    shown_columns columns;
    size_t visited;
} column_collector;

static void collect_row(void *context, label_set cells) {
    column_collector *c = context;
    for (size_t i = 0; i < cells.count; i++) {
        const char *own = job_string(c->job, cells.labels[i], strlen(cells.labels[i]));
        if (c->visited)
            c->columns.items[i].labels[c->visited - 1] = own;
        else
            LIST_PUSH(c->job, c->columns,
                      ((shown_column){own, JOB_BLOCK(c->job, const char *, c->rows->count + 1),
                                      .is_changed = change_of(c->rows, cells, i) != NULL}));
    }
    c->visited++;
}

/* A code such as 007 or +44, or one with more digits than a real holds, is no plain number. */
static bool read_plain(const char *text, double *number) {
    size_t length = strlen(text), digits = strspn(text, "0123456789");
    *number = NAN;
    if (*text == '+' || (*text == '0' && isdigit((unsigned char)text[1])) || digits > EXACT_DIGITS)
        return false;
    return !length ||
           (number_read(text, text + length, number) == text + length && !isnan(*number));
}

static void take_numbers(job *job, shown_column *column, const data_value *data, size_t number,
                         size_t count) {
    column->values = JOB_BLOCK(job, double, count + 1);
    for (size_t row = 0; row < count; row++)
        column->values[row] = shown_rows_number(data, number * count + row);
    column->labels = NULL;
}

/* The model's own reading of a column is the right one, whatever its decimal mark and units. */
static bool take_as_read(job *job, const shown_rows *rows, shown_column *column) {
    for (size_t i = 0; i < rows->inputs.count; i++) {
        const data_value *data = rows->inputs.items[i].data;
        for (size_t c = 0; rows->inputs.items[i].name && data_header(data, c); c++) {
            if (strcmp(data_header(data, c), column->name) != 0)
                continue;
            bool is_indicator =
                data->source && strcmp(data->shape.labels[1]->labels[c], column->name) != 0;
            bool is_text = is_indicator || data_is_written_as_text(data);
            if (!is_text && !column->is_changed)
                take_numbers(job, column, data, c, rows->count);
            return is_text || !column->is_changed;
        }
    }
    for (size_t i = 0; column->is_changed && i < rows->changes.count; i++) {
        const changed_column *change = &rows->changes.items[i];
        if (change->data->levels && change->header && header_compare(column->name, change->header))
            return true;
    }
    return false;
}

static void settle_type(job *job, const shown_rows *rows, shown_column *column) {
    if (take_as_read(job, rows, column))
        return;
    double *values = JOB_BLOCK(job, double, rows->count + 1);
    for (size_t row = 0; row < rows->count; row++)
        if (!read_plain(column->labels[row], &values[row]))
            return;
    column->values = values;
    column->labels = NULL;
}

shown_columns shown_rows_columns(job *job, const shown_rows *rows) {
    column_collector c = {job, .rows = rows};
    if (shown_rows_visit(job, rows, collect_row, &c)) {
        for (size_t i = 0; !rows->groups && i < c.columns.count; i++)
            settle_type(job, rows, &c.columns.items[i]);
        return c.columns;
    }
    input_columns inputs = shown_rows_inputs(job, rows);
    for (size_t i = 0; i < inputs.count; i++) {
        shown_column own = {inputs.items[i].name,
                            .is_changed = inputs.items[i].data != rows->inputs.items[i].data};
        take_numbers(job, &own, inputs.items[i].data, 0, rows->count);
        LIST_PUSH(job, c.columns, own);
    }
    return c.columns;
}
