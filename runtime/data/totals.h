/* Noticing a row of totals under the data, which would pass for one huge observation. */
#pragma once

#include "runtime/data/table.h"

/* The first row that starts with a word such as "Total". */
typedef struct {
    const char *word; /* NULL if there is none. */
    size_t index;
} totals_watch;

void totals_watch_row(job *job, totals_watch *watch, const record *record, size_t index);

/* How many of the table's rows are data. Fails if there seem to be totals, and the user has not
 * said what to do with them. */
size_t totals_rows_above(job *job, const table *table, const totals_watch *watch,
                         totals_meaning meaning);
