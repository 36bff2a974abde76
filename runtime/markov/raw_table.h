/* A delimited table that may have no header, so that its position in the file is inferred from its
 * shape. */
#pragma once

#include "runtime/data/data_table.h"

typedef struct {
    size_t row;
    const char **cells; /* As many as the table is wide, and at least three. */
    size_t width;       /* Up to the last that has text. */
} raw_table_row;

typedef struct {
    data_input input;
    unsigned char delimiter;
    size_t *fields; /* Where each column is in the file. Empty ones are left out. */
    size_t width, row_count, field_count;
    raw_table_row first, last; /* Titles and comments above the first are passed over. */
} raw_table;

/* The count and the last row are those among the file's first rows, up to the limit. */
raw_table *raw_table_open(job *job, const char *path, const char *encoding, size_t most_rows);

/* The same table with only these columns, in this order. */
raw_table *raw_table_select(job *job, const raw_table *whole, const size_t *columns, size_t count);

/* A table of the rows below any header, with no columns yet. Messages call them by number. */
data_table raw_table_to_data(job *job, const raw_table *raw_table, bool has_header);
data_column *raw_table_add_column(job *job, const raw_table *raw_table, data_table *table,
                                  size_t index, column_type type);
void raw_table_read(job *job, data_table *table, const data_options *reading);

/* These fail on a blank, and on a negative weight. */
uint32_t raw_table_label(job *job, const data_table *table, const data_column *column,
                         size_t index);
double raw_table_weight(job *job, const data_table *table, const data_column *column, size_t index);

/* Whether the text is a number in any spelling that a column of weights takes. */
bool raw_table_is_number(const char *text);
