/* Sums over the rows of a rowwise form: of their terms, and of their Taylor polynomials. */
#pragma once

#include "runtime/chain/student_t.h"
#include "runtime/model/rowwise_form.h"

/* Rows are numbered through all the form's loops, and listed in order. */
typedef struct {
    size_t count;
    const int64_t *rows;   /* NULL for the first so many. */
    const double *weights; /* NULL for ones. */
} row_set;

/* A quadratic in the inputs. Its arrays are padded vectors. */
typedef struct {
    size_t count, stride;
    double *centre, value, *slopes, *curvatures;
} quadratic;

quadratic quadratic_new(job *job, size_t count);
/* Also sets the slopes there, unless they are NULL. */
double quadratic_at(const quadratic *q, const double *inputs, double *slopes);

/* The inputs for which the bounds hold. Those of predictor k of loop l lie within one unit of the
 * centre of ellipsoids[l][k]. */
typedef struct {
    student_t (*ellipsoids)[ROW_MOST_PREDICTORS];
} row_region;

/* The least factor by which the region could be scaled and still hold the inputs. */
double row_region_reach(const rowwise_form *form, row_region region, const double *inputs);

/* One thread's place in a set of rows. */
typedef struct row_reader row_reader;

row_reader *row_reader_new(job *job, const rowwise_form *form);

/* Minus infinity if the model refuses a row. */
double row_sums_add_terms(row_reader *reader, row_set set, const double *inputs);

/* Adds the rows' polynomials about the quadratic's centre to it. */
void row_sums_add_polynomials(row_reader *reader, row_set set, quadratic *sum);

/* The same for all rows, about the region's centre. Sets each row's bound for the region, and
 * leaves out those whose bound is not at most the limit. Returns false if more than so many are. */
bool row_sums_add_bounded(row_reader *reader, row_region region, double limit, size_t most_left_out,
                          quadratic *sum, double *bounds);

/* For each row, how much more its term changes between two inputs than its polynomial does. */
void row_sums_find_excesses(row_reader *reader, row_set set, const double *centre,
                            const double *from, const double *to, double *excesses);

/* Whether any row's term curves upwards along its loop's widest predictor. */
bool row_sums_any_curves_up(row_reader *reader, row_set set, const double *inputs);
