/* One column of a table, converted cell by cell as the rows go past.
 *
 * "1,234" and "03/04/2024" mean what the rest of their column says that they mean. So each cell is
 * read under every convention that has suited the cells before it, and the column is settled at
 * the end. */
#pragma once

#include "runtime/data/cell.h"
#include "runtime/data/labels.h"

#include <math.h>
#include <string.h>

typedef enum { COLUMN_REAL, COLUMN_INTEGER, COLUMN_DATE, COLUMN_LABEL } column_type;

/* A convention is a decimal_mark or a date_order; zero is none. */
enum { CONVENTION_LIMIT = DATES_YMD + 1 };

typedef struct {
    size_t row; /* Zero if there is no such cell. */
    const char *text;
} cell_sample;

/* The first cells of each kind, which show whether a column keeps to one unit. */
typedef struct {
    const char *sign;          /* That of `marked`, or NULL. */
    cell_sample marked, other; /* With a currency or a percent sign; with a different one. */
    cell_sample bare, large;   /* With none, and not zero; with none, and beyond 1. */
} column_units;

typedef struct data_column {
    column_type type;
    const char *file, *header;
    size_t field;
    size_t blank_count; /* In all the rows read, whichever shard they went to. */
    bool na_is_label;
    /* In a matrix, the first cell that is not blank may show that the column holds labels. */
    enum { LABELS_NEVER, LABELS_IF_WORD, LABELS_IF_NO_NUMBER } may_hold_labels;
    bool takes_fractions; /* The weights of a Markov chain do. */
    cell_value *values;   /* A block. A label is its number in the dictionary. */
    bool keeps_all;
    cell_value *all_values; /* With keeps_all, those of every shard, without the blanks. */
    label_dictionary dictionary;
    const data_spelling *fitted; /* NULL, or how the fit's column was written. */
    label_set missing;           /* As in data_options. */
    column_units units;
    bool is_stated;                        /* An option gave its convention. */
    unsigned conventions;                  /* A bit for each that is still possible. */
    cell_sample misfits[CONVENTION_LIMIT]; /* The first cell that each could not read. */
    cell_sample ambiguous;                 /* The first that two read differently. */
} data_column;

/* Allows the convention that the options state, or else all of them. */
void data_column_start(data_column *column, const data_options *options);
cell_value data_column_read(job *job, data_column *column, cell cell, size_t row);
/* Whether that would give this number, the value of the cell's plain digits, and would learn
 * nothing new of the column's convention or unit. */
static inline bool data_column_takes(const data_column *column, cell cell, double number,
                                     cell_value *value) {
    if (column->type > COLUMN_INTEGER || column->missing.count > 0 || !column->conventions ||
        column->may_hold_labels ||
        !(fabs(number) <= (column->units.large.row  ? 0x1p52
                           : column->units.bare.row ? 1
                                                    : 0)))
        return false;
    if (column->conventions != 1U << DECIMAL_POINT && memchr(cell.text, '.', cell.length))
        return false;
    if (column->type == COLUMN_INTEGER)
        return (double)(value->integer = (int64_t)number) == number;
    value->real = number;
    return true;
}

/* Fails if no convention reads every cell. The first row, if not zero, might hold units. */
void data_column_check(job *job, const data_column *column, size_t first_row);

/* For numbers and for dates, how many of a table's columns rule out each convention. */
typedef struct {
    size_t counts[2][8];
} column_vetoes;

column_vetoes data_column_count_vetoes(data_column *const *table, size_t count);

/* Leaves the column one convention, or fails. Its own cells come first; then the other columns of
 * its table; then the fit's column; then the delimiter. Returns whether its cells must be read
 * again. */
bool data_column_settle(job *job, data_column *subject, column_vetoes *table,
                        unsigned char delimiter);

/* The conventions that suit all the columns of dates, or of numbers. */
unsigned data_column_consensus(const column_vetoes *table, bool of_dates);
/* The one convention of a settled column, with the consensus to break a tie; or zero. */
int data_column_convention(const data_column *column, unsigned consensus);
/* Whether some convention reads the text as a value of the type. */
bool data_column_could_hold(column_type type, const char *text);

/* "orders.csv: row 7, column 'value'". */
const char *data_column_locate(job *job, const data_column *column, size_t row);
