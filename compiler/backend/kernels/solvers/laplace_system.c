/* If W is diagonal and not negative, with the square root S, then I + W K = S B inverse(S) for the
 * symmetric B = I + S K S, which has a Cholesky factor. Any other W takes an LU factorisation. Each
 * independent part is factored by itself, so independent effects cost no cube of their number. */
#include "compiler/backend/kernels/solvers/laplace_system.h"

#include <math.h>

/* S must have an inverse. So small a curvature changes nothing else. */
static const double LEAST_ROOT = 1e-50;

static void find_parts(laplace_system *system, int block_size) {
    dense k = system->covariance;
    system->starts[system->part_count = 0] = 0;
    for (int j = 0, reach = 0; j < k.columns; j++) {
        int last = k.rows - 1;
        while (last > MAX(reach, j) && *dense_at(k, last, j) == 0)
            last--;
        reach = last;
        if (reach == j && (j + 1) % block_size == 0)
            system->starts[++system->part_count] = j + 1;
    }
}

bool laplace_system_start(laplace_system *system, machine *machine, dense covariance,
                          int block_size) {
    size_t n = (size_t)covariance.rows;
    *system = (laplace_system){
        .covariance = covariance,
        .curvature = dense_new(machine, covariance.rows, block_size),
        .starts = machine_scratch(machine, n + 1, sizeof(int)),
        .factors = dense_new(machine, covariance.rows, covariance.rows),
        .roots = kernel_reals(machine, n),
        .work = kernel_reals(machine, n * DENSE_WORK_PER_LINE),
        .pivots = machine_scratch(machine, n, sizeof(lapack_int)),
    };
    if (!system->curvature.values || !system->starts || !system->factors.values || !system->roots ||
        !system->work || !system->pivots)
        return false;
    find_parts(system, block_size);
    return true;
}

dense laplace_system_part(const laplace_system *system, dense whole, int part) {
    int first = system->starts[part], size = system->starts[part + 1] - first;
    return dense_block(whole, first, first, size, size);
}

void laplace_system_multiply(const laplace_system *system, double *product, const double *x) {
    for (int part = 0; part < system->part_count; part++) {
        dense k = laplace_system_part(system, system->covariance, part);
        int first = system->starts[part];
        if (k.rows == 1)
            product[first] = k.values[0] * x[first];
        else
            dense_multiply(dense_of(product + first, k.rows, 1), 0, 1, k,
                           dense_of((double *)x + first, k.rows, 1));
    }
}

static bool factor_symmetric(laplace_system *system, int part) {
    dense k = laplace_system_part(system, system->covariance, part);
    dense b = laplace_system_part(system, system->factors, part);
    const double *roots = system->roots + system->starts[part];
    for (int j = 0; j < b.columns; j++) {
        const double *from = dense_at(k, 0, j);
        double *column = dense_at(b, 0, j);
        for (int i = j; i < b.rows; i++)
            column[i] = roots[i] * from[i] * roots[j];
        column[j] += 1;
    }
    if (b.rows == 1)
        b.values[0] = sqrt(b.values[0]);
    else if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', b.rows, b.values, b.stride))
        return false;
    for (int i = 0; i < b.rows; i++)
        system->log_determinant += 2 * log(*dense_at(b, i, i));
    return true;
}

static bool factor_general(laplace_system *system, int part) {
    dense k = laplace_system_part(system, system->covariance, part);
    dense a = laplace_system_part(system, system->factors, part);
    int first = system->starts[part], size = system->curvature.columns;
    for (int row = 0; row < a.rows; row += size)
        dense_multiply(dense_block(a, row, 0, size, a.columns), 0, 1,
                       dense_block(system->curvature, first + row, 0, size, size),
                       dense_block(k, row, 0, size, k.columns));
    for (int i = 0; i < a.rows; i++)
        *dense_at(a, i, i) += 1;
    lapack_int *pivots = system->pivots + first;
    if (LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, a.rows, a.rows, a.values, a.stride, pivots))
        return false;
    bool is_positive = true;
    for (int i = 0; i < a.rows; i++) {
        is_positive ^= (*dense_at(a, i, i) < 0) != (pivots[i] != i + 1);
        system->log_determinant += log(fabs(*dense_at(a, i, i)));
    }
    return is_positive;
}

bool laplace_system_factor(laplace_system *system) {
    dense w = system->curvature;
    system->is_symmetric = w.columns == 1;
    for (int i = 0; system->is_symmetric && i < w.rows; i++) {
        system->is_symmetric = w.values[i] >= 0;
        system->roots[i] = fmax(sqrt(w.values[i]), LEAST_ROOT);
    }
    system->log_determinant = 0;
    for (int part = 0; part < system->part_count; part++)
        if (!(system->is_symmetric ? factor_symmetric : factor_general)(system, part))
            return false;
    return isfinite(system->log_determinant);
}

static void scale_rows(dense x, const double *roots, bool divides) {
    for (int j = 0; j < x.columns; j++)
        for (int i = 0; i < x.rows; i++)
            *dense_at(x, i, j) *= divides ? 1 / roots[i] : roots[i];
}

static void solve_part(const laplace_system *system, int part, dense x, bool is_transposed) {
    dense factors = laplace_system_part(system, system->factors, part);
    int first = system->starts[part];
    if (!system->is_symmetric) {
        LAPACKE_dgetrs_work(LAPACK_COL_MAJOR, is_transposed ? 'T' : 'N', x.rows, x.columns,
                            factors.values, factors.stride, system->pivots + first, x.values,
                            x.stride);
    } else if (x.rows == 1) {
        x.values[0] /= factors.values[0] * factors.values[0];
    } else {
        scale_rows(x, system->roots + first, !is_transposed);
        dense_solve_left(x, factors);
        dense_solve_left(x, dense_transpose(factors));
        scale_rows(x, system->roots + first, is_transposed);
    }
}

void laplace_system_solve(const laplace_system *system, double *x) {
    for (int part = 0; part < system->part_count; part++) {
        int first = system->starts[part];
        solve_part(system, part, dense_of(x + first, system->starts[part + 1] - first, 1), false);
    }
}

void laplace_system_posterior(const laplace_system *system, int part, dense block) {
    dense_copy(block, laplace_system_part(system, system->covariance, part));
    solve_part(system, part, block, true);
}

void laplace_system_invert(laplace_system *system) {
    for (int part = 0; part < system->part_count; part++) {
        dense m = laplace_system_part(system, system->factors, part);
        int first = system->starts[part];
        if (!system->is_symmetric) {
            LAPACKE_dgetri_work(LAPACK_COL_MAJOR, m.rows, m.values, m.stride,
                                system->pivots + first, system->work, m.rows * DENSE_WORK_PER_LINE);
            continue;
        }
        LAPACKE_dpotri_work(LAPACK_COL_MAJOR, 'L', m.rows, m.values, m.stride);
        dense_mirror_lower(m);
        const double *roots = system->roots + first;
        for (int j = 0; j < m.columns; j++) {
            double *column = dense_at(m, 0, j), inverse = 1 / roots[j];
            for (int i = 0; i < m.rows; i++)
                column[i] *= roots[i] * inverse;
        }
    }
}
