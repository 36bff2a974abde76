/* The rows of a prediction, as they are shown beside its results. */
#pragma once

#include "base/number.h"
#include "runtime/predict/outcomes.h"

/* A column with other values than those that were given. */
typedef struct {
    const char *name;   /* Of the model's variable. */
    const char *header; /* NULL if it is from no table. */
    const data_value *data;
    size_t column; /* Of a matrix. */
    bool is_date;
} changed_column;

typedef LIST(changed_column) changed_columns;

/* The rows that each average is over. */
typedef struct {
    size_t count;
    label_set headers;     /* Of the columns that tell the groups apart. */
    const char **labels;   /* By group, and then by header. */
    const size_t *starts;  /* Where each group begins in the next two, and then their length. */
    const size_t *rows;    /* Those with no weight are left out. */
    const double *weights; /* Those of a group add up to 1. */
} row_groups;

typedef struct {
    input_columns inputs;
    changed_columns changes;
    const row_groups *groups; /* NULL unless the results are averages. */
    size_t count;             /* Of the results' rows. */
} shown_rows;

/* A column of those rows, as text or as numbers. */
typedef struct {
    const char *name;
    const char **labels;
    double *values;
    bool is_changed;
} shown_column;

typedef LIST(shown_column) shown_columns;

/* The first of the inputs that is a table's column, or NULL. */
const data_value *shown_rows_table_column(input_columns inputs);
/* An element as a real, which is NaN at a blank. */
double shown_rows_number(const data_value *data, size_t element);
/* The text of a row's value, which may be in the buffer. */
const char *shown_rows_cell(const changed_column *change, size_t row,
                            char buffer[NUMBER_TEXT_SIZE]);
/* The inputs, with the changed values in place of the given ones. */
input_columns shown_rows_inputs(job *job, const shown_rows *rows);
/* As data_visit_rows. Returns false, with no visit, if the rows are from no table. */
bool shown_rows_visit(job *job, const shown_rows *rows, data_row_visitor *visit, void *context);
/* Factors, dates and groups are text. So is a column that the model does not read, unless all its
 * cells are plain numbers. */
shown_columns shown_rows_columns(job *job, const shown_rows *rows);
