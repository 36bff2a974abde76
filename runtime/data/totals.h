/* Detects rows of totals, and notes under the data, which would otherwise be read as observations.
 *
 * A word such as "Total" or "Average" may also be a label. So the evidence is the word, where and
 * how often it stands, and whether its row holds the sum of the rows beside it, or lies within
 * their range as an average or a rate would. */
#pragma once

#include "runtime/data/data_table.h"

typedef struct {
    const char *text;  /* NULL if there is no such row. */
    size_t index, row; /* Among the rows that were watched, and in the file. */
    bool adds_up, lies_within;
} totals_sign;

/* Of a column's nonzero numbers. */
typedef struct {
    double sum;
    size_t count;
} totals_sum;

typedef struct {
    totals_sum whole, run; /* Of the rows with no sign: all, and those since the latest sign. */
    double heading;        /* The value at that sign, which may total the rows below it. */
    double low, high;      /* Of the run, zeros included. */
    double largest, latest;
    size_t latest_index, latest_row;
} totals_tally;

typedef struct {
    LIST(totals_sign) signs; /* The rows that may be totals. */
    totals_sign note;        /* The first of the notes that end the table. */
    totals_tally *tallies;   /* One for each column. */
    size_t count, run_length, latest_row;
    bool has_unlabelled_row;
} totals_watch;

typedef struct {
    size_t footer;     /* This row and all below it, unless it is zero. */
    LIST(size_t) rows; /* Others, in order. */
} totals_omissions;

totals_watch totals_watch_new(job *job, const data_table *table);
/* For each row in turn, with the entry of the columns that holds its values. */
void totals_watch_row(job *job, totals_watch *watch, const data_table *table, const record *record,
                      size_t entry);

/* The file's rows that are not data. Fails if that depends on a meaning that was not stated. */
totals_omissions totals_find(job *job, const data_table *table, totals_watch *watch,
                             const data_options *options);
