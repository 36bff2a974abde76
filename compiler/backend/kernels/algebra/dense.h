/* Views of column-major matrices, and BLAS on them. Any extent may be zero. */
#pragma once

#include "compiler/backend/kernels/kernel_functions.h"

typedef struct {
    double *values;
    int rows, columns; /* Of the view, and so swapped by a transpose. */
    int stride;        /* From one stored column to the next. */
    bool is_transposed;
} dense;

static inline dense dense_of(double *values, int64_t rows, int64_t columns) {
    return (dense){values, (int)rows, (int)columns, (int)MAX(rows, 1), false};
}

static inline dense dense_transpose(dense a) {
    return (dense){a.values, a.columns, a.rows, a.stride, !a.is_transposed};
}

static inline double *dense_at(dense a, size_t row, size_t column) {
    return a.values + (a.is_transposed ? row * a.stride + column : column * a.stride + row);
}

static inline dense dense_block(dense a, int row, int column, int rows, int columns) {
    return (dense){dense_at(a, row, column), rows, columns, a.stride, a.is_transposed};
}

static inline size_t dense_size(dense a) {
    return (size_t)a.rows * (size_t)a.columns;
}

/* In scratch memory. The values are NULL when that is short. */
dense dense_new(machine *machine, int64_t rows, int64_t columns);

/* In each of these, the matrix that is written must not be a transposed view. */
void dense_copy(dense to, dense from);
/* Does nothing if `to` has no values, as an adjoint that is not wanted has none. */
void dense_add(dense to, double scale, dense from);
/* c = keep * c + scale * a * b, or likewise nothing. */
void dense_multiply(dense c, double keep, double scale, dense a, dense b);
/* The lower triangle of c = keep * c + scale * a * a'. */
void dense_square(dense c, double keep, double scale, dense a);
/* b = inverse(l) * b, where l is the lower triangle as stored, or a transposed view of it. */
void dense_solve_left(dense b, dense l);

void dense_mirror_lower(dense a);
void dense_zero_upper(dense a);

/* LAPACK's blocked routines want this much room for each row or column. */
enum { DENSE_WORK_PER_LINE = 64 };

/* LAPACK would print a complaint, or never finish. */
static inline run_status dense_refuse_not_finite(machine *machine) {
    return machine_fail(machine, RUN_REJECT, "the matrix must be finite");
}

static inline run_status dense_require_converged(machine *machine, int outcome) {
    return outcome ? machine_fail(machine, RUN_REJECT, "the decomposition did not converge")
                   : RUN_OK;
}
