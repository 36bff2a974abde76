/* The cells come from the rows that the model kept. Reading the table afresh might keep others,
 * since what counts as a row depends on the columns that are read. */
#include "runtime/data/other_columns.h"

#include "base/text.h"
#include "runtime/data/binding.h"

typedef struct {
    job *job;
    other_column *column;
    size_t visited;
} cell_collector;

static const data_table *table_of(const data_value *value) {
    const data_table *table = value->origin->table;
    return table->leader ? table->leader : table;
}

static size_t file_row(const other_column *column, size_t row) {
    const data_binding *origin = column->beside->origin;
    return (origin->table->leader ? origin->table->leader->rows : origin->rows)[row];
}

static void collect_cell(void *context, label_set cells) {
    cell_collector *c = context;
    const char *own = cells.labels[c->column->field];
    if (c->visited++)
        c->column->cells[c->visited - 2] = job_string(c->job, own, strlen(own));
}

other_column other_column_find(job *job, const data_value *beside, const char *name,
                               const char *option, const char *hint) {
    const data_table *table = table_of(beside);
    const header *names = &table->header;
    header_match match = header_is_pattern(name) ? MATCH_NONE : header_best_match(names, name);
    other_column found = {.beside = beside, .row_count = beside->origin->row_count};
    if (!match || !header_next_match(names, name, match, &found.field))
        job_fail(job, "%s: error: %s names '%s', but there is no such column%s%s",
                 table->input->name, option, name,
                 text_suggestion(job, name, names->names, names->count), hint);
    size_t second = found.field + 1;
    if (header_next_match(names, name, match, &second))
        job_fail(job, "%s: error: %s names '%s', but there are two such columns",
                 table->input->name, option, name);
    found.header = names->names[found.field];
    found.cells = JOB_BLOCK(job, const char *, found.row_count + 1);
    data_visit_rows(job, beside, collect_cell, &(cell_collector){job, &found, 0});
    return found;
}

static void read_cells(job *job, const other_column *from, data_column *column, double *values) {
    for (size_t i = 0; i < from->row_count; i++) {
        cell own = {from->cells[i], strlen(from->cells[i])};
        cell_value read = data_column_read(job, column, own, file_row(from, i));
        values[i] = read.integer == CELL_BLANK ? NAN : read.real;
    }
}

const double *other_column_numbers(job *job, const other_column *column, const data_files *files) {
    const data_table *table = table_of(column->beside);
    data_column own = {COLUMN_REAL, table->input->name, column->header, .field = column->field};
    data_options options = files->options;
    if (table->input->frame && !options.decimal)
        options.decimal = DECIMAL_POINT;
    data_column_start(&own, &options);
    double *values = JOB_BLOCK(job, double, column->row_count + 1);
    read_cells(job, column, &own, values);
    data_column_check(job, &own, 0);
    LIST(data_column *) all = {0};
    for (size_t i = 0; !table->only_counts_rows && i < table->columns.count; i++)
        LIST_PUSH(job, all, table->columns.items[i]);
    LIST_PUSH(job, all, &own);
    column_vetoes vetoes = data_column_count_vetoes(all.items, all.count);
    if (data_column_settle(job, &own, &vetoes, table->header.delimiter))
        read_cells(job, column, &own, values);
    return values;
}

const char *other_column_locate(job *job, const other_column *column, size_t row) {
    data_column own = {.file = table_of(column->beside)->input->name, .header = column->header};
    return data_column_locate(job, &own, file_row(column, row));
}
