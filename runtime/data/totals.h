/* Detects rows of totals and notes under the data, which would otherwise be read as
 * observations. */
#pragma once

#include "runtime/data/data_table.h"

typedef struct {
    const char *text;  /* The first cell of the row, or NULL if there is no such row. */
    size_t index, row; /* Among the rows of data, and in the file. */
} totals_sign;

/* Covers a column's nonzero numbers. The latest is kept separately, since it may be the total. */
typedef struct {
    double sum, largest, latest;
    size_t count, latest_index, latest_row;
} totals_tally;

/* The first row that starts with a word for a total, the first that starts with one for a
 * subtotal, and the first of the notes that end the table. */
typedef struct {
    totals_sign total, subtotal, note;
    totals_tally *tallies; /* One for each column. */
    size_t count, latest_row;
} totals_watch;

totals_watch totals_watch_new(job *job, const data_table *table);
/* For each row in turn: first its text, if it has any, and then the entry that holds its values. */
void totals_watch_row(job *job, totals_watch *watch, const data_table *table, const record *record);
void totals_watch_entry(totals_watch *watch, const data_table *table, size_t entry, size_t row);

/* The file's first row that is not data, or zero. Fails if that depends on a meaning that was not
 * stated. */
size_t totals_first_footer(job *job, const data_table *table, const totals_watch *watch,
                           totals_meaning meaning);
