/* General systems and determinants, from LU factors. As in Stan, a singular matrix is no error: it
 * gives infinities or NaN. */
#include "compiler/backend/kernels/algebra/dense.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

/* Both kernels have the factors, their pivots and the matrix at these places. */
enum { FACTORS = 1, PIVOTS, MATRIX };

static lapack_int *pivots_of(const kernel_operand *operands) {
    return (lapack_int *)operands[PIVOTS].integers;
}

static dense factorize(const kernel_operand *operands, int64_t n) {
    dense factors = dense_of(operands[FACTORS].reals, n, n);
    dense_copy(factors, dense_of(operands[MATRIX].reals, n, n));
    memset(operands[PIVOTS].integers, 0, (size_t)n * sizeof(int64_t));
    LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, factors.rows, factors.rows, factors.values,
                        factors.stride, pivots_of(operands));
    return factors;
}

static void solve(const kernel_operand *operands, char orientation, dense b) {
    LAPACKE_dgetrs_work(LAPACK_COL_MAJOR, orientation, b.rows, b.columns, operands[FACTORS].reals,
                        b.stride, pivots_of(operands), b.values, b.stride);
}

run_status kernel_general_solve(machine *machine, const kernel_operand *operands) {
    (void)machine;
    dense x = dense_of(operands[0].reals, operands[5].integer, operands[6].integer);
    factorize(operands, x.rows);
    dense_copy(x, dense_of(operands[4].reals, x.rows, x.columns));
    solve(operands, 'N', x);
    return RUN_OK;
}

run_status kernel_general_solve_adjoint(machine *machine, const kernel_operand *operands,
                                        double *const *adjoints) {
    (void)machine;
    dense x = dense_of(operands[0].reals, operands[5].integer, operands[6].integer);
    dense back = dense_of(adjoints[0], x.rows, x.columns);
    solve(operands, 'T', back);
    dense_multiply(dense_of(adjoints[2], x.rows, x.rows), 1, -1, back, dense_transpose(x));
    dense_add(dense_of(adjoints[3], x.rows, x.columns), 1, back);
    return RUN_OK;
}

static double pivot_product(const kernel_operand *operands, dense factors) {
    double product = 1;
    for (int k = 0; k < factors.rows; k++)
        product *= (pivots_of(operands)[k] == k + 1 ? 1 : -1) * *dense_at(factors, k, k);
    return product;
}

run_status kernel_determinants(machine *machine, const kernel_operand *operands) {
    (void)machine;
    dense factors = factorize(operands, operands[4].integer);
    operands[0].reals[0] = pivot_product(operands, factors);
    operands[0].reals[1] = 0;
    for (int k = 0; k < factors.rows; k++) {
        double *pivot = dense_at(factors, k, k);
        operands[0].reals[1] += log(fabs(*pivot));
        /* The determinant is linear in each pivot, so a tiny one gives the slope at zero. */
        if (*pivot == 0)
            *pivot = 0x1p-300;
    }
    return RUN_OK;
}

run_status kernel_determinants_adjoint(machine *machine, const kernel_operand *operands,
                                       double *const *adjoints) {
    (void)machine;
    int64_t n = operands[4].integer;
    double plain = pivot_product(operands, dense_of(operands[FACTORS].reals, n, n));
    /* The plain determinant may have overflowed where only its log is used. */
    double weight = adjoints[0][1] + (adjoints[0][0] ? adjoints[0][0] * plain : 0);
    dense inverse = dense_of(adjoints[1], n, n);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            *dense_at(inverse, i, j) = i == j;
    solve(operands, 'T', inverse);
    dense_add(dense_of(adjoints[2], n, n), weight, inverse);
    return RUN_OK;
}
