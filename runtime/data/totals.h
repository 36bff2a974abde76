/* Noticing totals and notes under the data, which would pass for observations. */
#pragma once

#include "runtime/data/table.h"

typedef struct {
    const char *text; /* The first cell of the row, or NULL if there is no such row. */
    size_t index;
} totals_sign;

/* The first row that starts with a word for a total, the first that starts with one for a
 * subtotal, and the first of the notes that end the table. */
typedef struct {
    totals_sign total, subtotal, note;
} totals_watch;

/* The table has at least the rows before this index. */
void totals_watch_row(job *job, totals_watch *watch, const table *table, const record *record,
                      size_t index);

/* How many rows are data. Fails if that depends on a meaning that was not stated. */
size_t totals_rows_above(job *job, const table *table, const totals_watch *watch,
                         totals_meaning meaning);
