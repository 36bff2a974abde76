/* The long rows of a latent form whose entries each have a factor of their own, as the rows of a
 * Gaussian process's Cholesky factor do. No two of their products could be merged, so their part
 * of the precision is a dense product instead. The columns that most rows name come first, and the
 * rows are taken in batches of like reach, so a triangular factor's zeros cost nothing. */
#pragma once

#include "base/list.h"
#include "runtime/model/latent_form.h"
#include "runtime/sparse/factor.h"

/* For the row's value x, it adds curvature * x^2 / 2 + slope * x to the log density. Each of the
 * two is its number times the weight that it names. */
typedef struct {
    const latent_entry *first, *end;
    int32_t curvature, slope;
    double curvature_number, slope_number;
    size_t reach; /* It names no unknown in this column or a later one. */
} dense_row;

typedef struct {
    LIST(dense_row) rows;
    LIST(latent_entry) columns; /* A row of zeros that names each of their unknowns once. */
    int *column_of;             /* For each unknown; the constant has the column after the last. */
    int *places;                /* The cells of the lower triangle, by columns. */
    const int *ranks;
} dense_rows;

bool dense_rows_want(const latent_entry *first, const latent_entry *end);

/* Call it once the rows are listed, and the next once the pattern, with the columns, is planned. */
void dense_rows_list_columns(job *job, dense_rows *dense, size_t unknown_count);
void dense_rows_place(job *job, dense_rows *dense, const factor_plan *plan);

/* The same rows, with each weight from this number on fixed at its value. */
dense_rows dense_rows_fix(job *job, const dense_rows *dense, const double *weights,
                          size_t first_fixed);

size_t dense_rows_scratch_count(const dense_rows *dense);
double dense_rows_cost(const dense_rows *dense);
/* Adds to minus the Hessian, and to the gradient at zero unless that is NULL. */
void dense_rows_add(const dense_rows *dense, const double *weights, double *scratch, double *cells,
                    double *linear);
