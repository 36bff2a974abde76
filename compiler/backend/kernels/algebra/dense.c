#include "compiler/backend/kernels/algebra/dense.h"

#include <cblas.h>
#include <string.h>

dense dense_new(machine *machine, int64_t rows, int64_t columns) {
    return dense_of(kernel_reals(machine, (size_t)(rows * columns)), rows, columns);
}

static CBLAS_TRANSPOSE orientation(dense a) {
    return a.is_transposed ? CblasTrans : CblasNoTrans;
}

/* The distance from one element of a column to the next. */
static int step_down(dense a) {
    return a.is_transposed ? a.stride : 1;
}

void dense_copy(dense to, dense from) {
    for (int j = 0; j < to.columns; j++)
        cblas_dcopy(to.rows, dense_at(from, 0, j), step_down(from), dense_at(to, 0, j), 1);
}

void dense_add(dense to, double scale, dense from) {
    for (int j = 0; to.values && j < to.columns; j++)
        cblas_daxpy(to.rows, scale, dense_at(from, 0, j), step_down(from), dense_at(to, 0, j), 1);
}

static void multiply_column(dense y, double keep, double scale, dense a, dense x) {
    dense stored = a.is_transposed ? dense_transpose(a) : a;
    cblas_dgemv(CblasColMajor, orientation(a), stored.rows, stored.columns, scale, a.values,
                a.stride, x.values, step_down(x), keep, y.values, step_down(y));
}

void dense_multiply(dense c, double keep, double scale, dense a, dense b) {
    if (!c.values || dense_size(c) == 0)
        return;
    if (a.columns == 1 && keep == 1)
        cblas_dger(CblasColMajor, c.rows, c.columns, scale, a.values, step_down(a), b.values,
                   step_down(dense_transpose(b)), c.values, c.stride);
    else if (a.columns > 0 && c.columns == 1)
        multiply_column(c, keep, scale, a, b);
    else if (a.columns > 0 && c.rows == 1)
        multiply_column(dense_transpose(c), keep, scale, dense_transpose(b), dense_transpose(a));
    else
        cblas_dgemm(CblasColMajor, orientation(a), orientation(b), c.rows, c.columns, a.columns,
                    scale, a.values, a.stride, b.values, b.stride, keep, c.values, c.stride);
}

void dense_square(dense c, double keep, double scale, dense a) {
    cblas_dsyrk(CblasColMajor, CblasLower, orientation(a), c.rows, a.columns, scale, a.values,
                a.stride, keep, c.values, c.stride);
}

void dense_solve_left(dense b, dense l) {
    if (b.columns == 1)
        cblas_dtrsv(CblasColMajor, CblasLower, orientation(l), CblasNonUnit, b.rows, l.values,
                    l.stride, b.values, 1);
    else
        cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, orientation(l), CblasNonUnit, b.rows,
                    b.columns, 1, l.values, l.stride, b.values, b.stride);
}

void dense_mirror_lower(dense a) {
    for (int j = 0; j < a.columns; j++)
        for (int i = 0; i < j; i++)
            *dense_at(a, i, j) = *dense_at(a, j, i);
}

void dense_zero_upper(dense a) {
    for (int j = 1; j < a.columns; j++)
        memset(dense_at(a, 0, j), 0, (size_t)MIN(j, a.rows) * sizeof(double));
}
