/* Cholesky factorisation and triangular solves by LAPACK and BLAS, with their adjoints. */
#include "compiler/backend/kernels/algebra/dense.h"

#include <cblas.h>
#include <lapacke.h>
#include <string.h>

/* Below this size, calls to BLAS cost more than they save. */
enum { SMALLEST_SPLIT = 24 };

/* A sampler that moves only the latent values of a Gaussian process, and then saves them, factors
 * one matrix again and again. So a machine remembers the last large one. Others never repeat, so it
 * notes only the first column unless that has come twice in a row within so many calls. */
enum { SMALLEST_REMEMBERED = 48, LARGEST_REMEMBERED = 2000, PATIENCE = 8 };

typedef struct {
    int order, credit;
    bool is_whole;
    double columns[]; /* Each of the matrix from its diagonal down, and then that of the factor. */
} cholesky_memo;

static bool recall(cholesky_memo *memo, dense l, dense a) {
    size_t n = (size_t)a.rows;
    const double *kept = memo->columns;
    bool is_like = memo->order == a.rows && !memcmp(kept, a.values, n * sizeof *kept);
    memo->credit = is_like ? PATIENCE : MAX(memo->credit - 1, 0);
    if (!is_like || !memo->is_whole)
        return false;
    for (size_t j = 0; j < n; kept += 2 * (n - j), j++) {
        if (memcmp(kept, dense_at(a, j, j), (n - j) * sizeof *kept) != 0)
            return false;
        memset(dense_at(l, 0, j), 0, j * sizeof *kept);
        memcpy(dense_at(l, j, j), kept + n - j, (n - j) * sizeof *kept);
    }
    return true;
}

static void remember(cholesky_memo *memo, dense l, dense a) {
    size_t n = (size_t)a.rows;
    double *kept = memo->columns;
    memo->order = a.rows;
    memo->is_whole = memo->credit > 0;
    for (size_t j = 0; j < (memo->is_whole ? n : 1); kept += 2 * (n - j), j++) {
        memcpy(kept, dense_at(a, j, j), (n - j) * sizeof *kept);
        memcpy(kept + n - j, dense_at(l, j, j), (n - j) * sizeof *kept);
    }
}

run_status kernel_cholesky(machine *machine, const kernel_operand *operands) {
    int64_t n = operands[2].integer;
    dense l = dense_of(operands[0].reals, n, n), a = dense_of(operands[1].reals, n, n);
    cholesky_memo *memo =
        n >= SMALLEST_REMEMBERED && n <= LARGEST_REMEMBERED
            ? machine_memo(machine, sizeof *memo + (size_t)(n * (n + 1)) * sizeof(double))
            : NULL;
    if (memo && recall(memo, l, a))
        return RUN_OK;
    for (int j = 0; j < l.columns; j++)
        cblas_dcopy(l.rows - j, dense_at(a, j, j), 1, dense_at(l, j, j), 1);
    bool is_positive = LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', l.rows, l.values, l.stride) == 0;
    /* OpenBLAS lets NaN through. */
    for (int k = 0; k < l.rows; k++)
        is_positive &= *dense_at(l, k, k) > 0;
    if (!is_positive)
        return machine_fail(machine, RUN_REJECT, "the matrix is not positive definite");
    dense_zero_upper(l);
    if (memo)
        remember(memo, l, a);
    return RUN_OK;
}

/* Undoes the factorisation one column at a time, from the last. */
static void reverse_columns(dense l, dense adjoint) {
    int n = l.rows;
    for (int j = n - 1; j >= 0; j--) {
        const double *column = dense_at(l, 0, j);
        double *slopes = dense_at(adjoint, 0, j), inverse = 1 / column[j];
        for (int k = j + 1; k < n; k++) {
            const double *later = dense_at(adjoint, 0, k);
            double across = later[k] * column[k];
            for (int i = k + 1; i < n; i++) {
                slopes[i] -= 2 * later[i] * column[k];
                across += later[i] * column[i];
            }
            slopes[k] -= 2 * across;
        }
        for (int i = j + 1; i < n; i++) {
            slopes[j] -= slopes[i] * inverse * column[i];
            slopes[i] *= 0.5 * inverse;
        }
        slopes[j] *= 0.5 * inverse;
    }
}

/* Turns the lower triangle of a factor's adjoint into that of the matrix's symmetric adjoint, by
 * halves (after Murray, arXiv 1602.07527). The upper triangle is left with no meaning. */
static void reverse_factorization(dense l, dense adjoint) {
    if (l.rows < SMALLEST_SPLIT) {
        reverse_columns(l, adjoint);
        return;
    }
    int top = l.rows / 2, rest = l.rows - top;
    dense first = dense_block(l, 0, 0, top, top), below = dense_block(l, top, 0, rest, top);
    dense first_adjoint = dense_block(adjoint, 0, 0, top, top);
    dense below_adjoint = dense_block(adjoint, top, 0, rest, top);
    dense last_adjoint = dense_block(adjoint, top, top, rest, rest);
    reverse_factorization(dense_block(l, top, top, rest, rest), last_adjoint);
    cblas_dsymm(CblasColMajor, CblasLeft, CblasLower, rest, top, -2, last_adjoint.values,
                adjoint.stride, below.values, l.stride, 1, below_adjoint.values, adjoint.stride);
    cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasNoTrans, CblasNonUnit, rest, top, 0.5,
                first.values, l.stride, below_adjoint.values, adjoint.stride);
    dense_multiply(first_adjoint, 1, -2, dense_transpose(below_adjoint), below);
    reverse_factorization(first, first_adjoint);
}

static void add_lower(dense to, double on_diagonal, double below_diagonal, dense from) {
    for (int j = 0; j < to.columns; j++) {
        double *column = dense_at(to, j, j);
        const double *added = dense_at(from, j, j);
        column[0] += on_diagonal * added[0];
        cblas_daxpy(to.rows - j - 1, below_diagonal, added + 1, 1, column + 1, 1);
    }
}

run_status kernel_cholesky_adjoint(machine *machine, const kernel_operand *operands,
                                   double *const *adjoints) {
    (void)machine;
    int64_t n = operands[2].integer;
    if (!adjoints[1])
        return RUN_OK;
    dense adjoint = dense_of(adjoints[0], n, n);
    reverse_factorization(dense_of(operands[0].reals, n, n), adjoint);
    add_lower(dense_of(adjoints[1], n, n), 1, 2, adjoint);
    return RUN_OK;
}

static dense triangular_side(const kernel_operand *operands) {
    dense l = dense_of(operands[1].reals, operands[3].integer, operands[3].integer);
    return operands[5].integer ? dense_transpose(l) : l;
}

run_status kernel_triangular_solve(machine *machine, const kernel_operand *operands) {
    (void)machine;
    dense x = dense_of(operands[0].reals, operands[3].integer, operands[4].integer);
    dense_copy(x, dense_of(operands[2].reals, x.rows, x.columns));
    dense_solve_left(x, triangular_side(operands));
    return RUN_OK;
}

run_status kernel_triangular_solve_adjoint(machine *machine, const kernel_operand *operands,
                                           double *const *adjoints) {
    dense l = triangular_side(operands);
    dense x = dense_of(operands[0].reals, l.rows, operands[4].integer);
    dense back = dense_of(adjoints[0], x.rows, x.columns);
    dense_solve_left(back, dense_transpose(l));
    dense_add(dense_of(adjoints[2], x.rows, x.columns), 1, back);
    if (!adjoints[1])
        return RUN_OK;
    dense outer = dense_new(machine, l.rows, l.rows);
    if (!outer.values)
        return RUN_FATAL;
    dense_multiply(outer, 0, 1, l.is_transposed ? x : back,
                   dense_transpose(l.is_transposed ? back : x));
    add_lower(dense_of(adjoints[1], l.rows, l.rows), -1, -1, outer);
    return RUN_OK;
}
