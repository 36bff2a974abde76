/* QR reduction of grouped rows. As Q is orthogonal, |X b| = |R b| for every b, so the few rows of R
 * can replace X in a sum of squares. Unlike X'X, this stays accurate when residuals are small. */
#pragma once

#include "compiler/ir/rows/grouping.h"

/* Each row has a value for each column. */
typedef struct {
    double *values;
    ir_scalar *samples; /* For each row, an original row of its group. */
    size_t count;
} reduced_rows;

/* The first local_count columns have coefficients that differ by group; the rest have the same in
 * all. Each group is left with local_count rows at most. What remains of all groups, in the shared
 * columns alone, is pooled. Every row is first multiplied by the root of its weight's magnitude. */
void triangle_reduce(job *job, const ir_column *columns, size_t column_count, size_t local_count,
                     const ir_column *weights, const row_grouping *groups, reduced_rows *grouped,
                     reduced_rows *pooled);
