/* A table that may have no header, and so must be found in its file by its shape. */
#pragma once

#include "runtime/data/table.h"

typedef struct {
    size_t row;
    const char **cells; /* As many as the sheet is wide, and at least three. */
    size_t width;       /* Up to the last that has text. */
} sheet_row;

typedef struct {
    input input;
    unsigned char delimiter;
    size_t *fields; /* Where each column is in the file. Empty ones are left out. */
    size_t width, row_count, field_count;
    sheet_row first, last; /* Titles and comments above the first are passed over. */
} sheet;

/* The count and the last row are those among the file's first rows, up to the limit. */
sheet *sheet_open(job *job, const char *path, size_t most_rows);

/* The same sheet with only these columns, in this order. */
sheet *sheet_select(job *job, const sheet *whole, const size_t *columns, size_t count);

/* A table of the rows below any header, with no columns yet. Messages call them by number. */
table sheet_table(job *job, const sheet *sheet, bool has_header);
column *sheet_add_column(job *job, const sheet *sheet, table *table, size_t index,
                         column_type type);
void sheet_read(job *job, table *table, decimal_mark decimal);

/* These fail on a blank, and on a negative weight. */
uint32_t sheet_label(job *job, const table *table, const column *column, size_t index);
double sheet_weight(job *job, const table *table, const column *column, size_t index);

/* Whether the text is a number in any spelling that a column of weights takes. */
bool sheet_is_number(const char *text);
