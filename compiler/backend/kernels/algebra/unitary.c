/* The decompositions that have complex results, by LAPACK. It wants the two parts of each number
 * side by side, so the operands are copied in and out. */
#include "compiler/backend/kernels/algebra/dense.h"

#include <complex.h>
#include <lapacke.h>

typedef lapack_complex_double number;

/* A copy of the matrix, and room for LAPACK's results and its work. */
typedef struct {
    number *a, *left, *right, *values, *work;
    double *reals;
    int rows, columns, stride, work_count;
} decomposition;

static run_status begin(machine *machine, decomposition *d, const kernel_operand *parts,
                        int64_t rows, int64_t columns) {
    size_t size = (size_t)(rows * columns), lines = (size_t)MAX(MAX(rows, columns), 1);
    if (!vector_is_finite(parts[0].reals, size) || !vector_is_finite(parts[1].reals, size))
        return dense_refuse_not_finite(machine);
    number *room =
        machine_scratch(machine, 3 * size + (DENSE_WORK_PER_LINE + 1) * lines, sizeof *room);
    double *reals = kernel_reals(machine, 5 * lines);
    if (!room || !reals)
        return RUN_FATAL;
    *d = (decomposition){.a = room,
                         .left = room + size,
                         .right = room + 2 * size,
                         .values = room + 3 * size,
                         .work = room + 3 * size + lines,
                         .reals = reals,
                         .rows = (int)rows,
                         .columns = (int)columns,
                         .stride = (int)MAX(rows, 1),
                         .work_count = (int)MIN(DENSE_WORK_PER_LINE * lines, INT32_MAX)};
    for (size_t i = 0; i < size; i++)
        room[i] = __builtin_complex(parts[0].reals[i], parts[1].reals[i]);
    return RUN_OK;
}

static void split(const kernel_operand *parts, const number *values, int64_t rows,
                  int64_t columns) {
    for (int64_t i = 0; i < rows * columns; i++) {
        parts[0].reals[i] = creal(values[i]);
        parts[1].reals[i] = cimag(values[i]);
    }
}

/* Real arithmetic keeps real eigenvalues real, and the others in exact pairs. Like Stan's, it does
 * not balance the matrix, which would reorder them. */
static lapack_int real_eigen(const decomposition *d, const kernel_operand *x) {
    size_t n = (size_t)d->rows;
    double *a = (double *)d->a, *real = x[0].reals, *imaginary = x[1].reals, norm;
    lapack_int low, high;
    for (size_t i = 0; i < n * n; i++) {
        a[i] = x[4].reals[i];
        imaginary[i] = 0;
    }
    lapack_int outcome =
        LAPACKE_dgeevx_work(LAPACK_COL_MAJOR, 'N', 'N', 'V', 'N', d->rows, a, d->stride, x[2].reals,
                            x[3].reals, NULL, 1, real, d->stride, &low, &high, d->reals, &norm,
                            NULL, NULL, (double *)d->work, d->work_count, NULL);
    /* The two columns of a pair hold the parts of its first vector. */
    for (size_t j = 0; outcome == 0 && j + 1 < n; j++) {
        for (size_t i = j * n; x[3].reals[j] > 0 && i < (j + 1) * n; i++) {
            imaginary[i] = real[i + n];
            imaginary[i + n] = -real[i + n];
            real[i + n] = real[i];
        }
    }
    return outcome;
}

run_status kernel_general_eigen(machine *machine, const kernel_operand *x) {
    decomposition d = {0};
    run_status status = begin(machine, &d, x + 4, x[6].integer, x[6].integer);
    if (status != RUN_OK)
        return status;
    if (x[7].integer)
        return dense_require_converged(machine, real_eigen(&d, x));
    lapack_int outcome =
        LAPACKE_zgeev_work(LAPACK_COL_MAJOR, 'N', 'V', d.rows, d.a, d.stride, d.values, NULL, 1,
                           d.right, d.stride, d.work, d.work_count, d.reals);
    split(x, d.right, d.rows, d.rows);
    split(x + 2, d.values, d.rows, 1);
    return dense_require_converged(machine, outcome);
}

run_status kernel_hermitian_eigen(machine *machine, const kernel_operand *x) {
    decomposition d = {0};
    run_status status = begin(machine, &d, x + 3, x[5].integer, x[5].integer);
    if (status != RUN_OK)
        return status;
    lapack_int outcome = LAPACKE_zheev_work(LAPACK_COL_MAJOR, 'V', 'L', d.rows, d.a, d.stride,
                                            x[2].reals, d.work, d.work_count, d.reals);
    split(x, d.a, d.rows, d.rows);
    return dense_require_converged(machine, outcome);
}

run_status kernel_schur_form(machine *machine, const kernel_operand *x) {
    decomposition d = {0};
    run_status status = begin(machine, &d, x + 4, x[6].integer, x[6].integer);
    if (status != RUN_OK)
        return status;
    lapack_int sorted_count;
    lapack_int outcome =
        LAPACKE_zgees_work(LAPACK_COL_MAJOR, 'V', 'N', NULL, d.rows, d.a, d.stride, &sorted_count,
                           d.values, d.left, d.stride, d.work, d.work_count, d.reals, NULL);
    split(x, d.left, d.rows, d.rows);
    split(x + 2, d.a, d.rows, d.rows);
    return dense_require_converged(machine, outcome);
}

run_status kernel_complex_svd(machine *machine, const kernel_operand *x) {
    decomposition d = {0};
    run_status status = begin(machine, &d, x + 5, x[7].integer, x[8].integer);
    if (status != RUN_OK)
        return status;
    int k = MIN(d.rows, d.columns);
    lapack_int outcome = LAPACKE_zgesvd_work(LAPACK_COL_MAJOR, 'S', 'S', d.rows, d.columns, d.a,
                                             d.stride, x[2].reals, d.left, d.stride, d.right,
                                             MAX(k, 1), d.work, d.work_count, d.reals);
    split(x, d.left, d.rows, k);
    split(x + 3, d.right, k, d.columns);
    return dense_require_converged(machine, outcome);
}
