#include "runtime/markov/matrix_powers.h"

#include "base/blas.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>

enum { MOST_DOUBLINGS = 50 };

/* Products of smaller entries would be subnormal, and so many times slower. */
#define NEGLIGIBLE 1e-150

/* Each row is scaled back to a sum of 1, since squaring would double its error every time. */
static double *multiply(job *job, const double *a, const double *b, size_t count) {
    int n = (int)count;
    double *product = JOB_BLOCK(job, double, (count * count));
    blas_require(job);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, product, n);
    for (double *row = product; row < product + count * count; row += count) {
        double total = cblas_dasum(n, row, 1);
        for (size_t j = 0; j < count; j++)
            row[j] = row[j] < NEGLIGIBLE ? 0 : row[j] / total;
    }
    return product;
}

static void multiply_into(job *job, double **a, const double *b, size_t count) {
    double *product = multiply(job, *a, b, count);
    job_block_free(job, *a);
    *a = product;
}

double *powers_raise(job *job, const transitions *chain, uint64_t steps) {
    size_t count = chain->count;
    double *square = transitions_as_dense(job, chain),
           *power = JOB_BLOCK(job, double, (count * count));
    for (size_t i = 0; i < count * count; i++)
        power[i] = i % (count + 1) == 0;
    for (; steps; steps /= 2) {
        if (steps % 2)
            multiply_into(job, &power, square, count);
        if (steps > 1)
            multiply_into(job, &square, square, count);
    }
    job_block_free(job, square);
    return power;
}

double powers_distance(const double *distribution, const double *shares, size_t count) {
    double distance = 0;
    for (size_t j = 0; j < count; j++)
        distance += fabs(distribution[j] - shares[j]) / 2;
    return distance;
}

static double worst_distance(const double *matrix, const double *shares, size_t count) {
    double worst = 0;
    for (size_t i = 0; i < count; i++)
        worst = fmax(worst, powers_distance(matrix + i * count, shares, count));
    return worst;
}

static bool is_mixed(const double *matrix, const double *shares, size_t count) {
    return worst_distance(matrix, shares, count) <= 0.25 + 1e-13;
}

void powers_follow_distances(job *job, const transitions *chain, const double *shares,
                             uint64_t stride, size_t start, powers_distances *distances,
                             size_t length) {
    size_t count = chain->count;
    double *leap = powers_raise(job, chain, stride), *power = powers_raise(job, chain, 0);
    for (size_t i = 0; i < length; i++) {
        if (i > 0)
            multiply_into(job, &power, leap, count);
        distances[i] = (powers_distances){worst_distance(power, shares, count),
                                          powers_distance(power + start * count, shares, count)};
    }
    job_block_free(job, leap);
    job_block_free(job, power);
}

/* The distance to stationarity never increases, so a binary search over powers finds the last step
 * that is not mixed. */
double powers_mixing_time(job *job, const transitions *chain, const double *shares) {
    size_t count = chain->count;
    if (count == 1)
        return 0;
    double *squares[MOST_DOUBLINGS + 1] = {transitions_as_dense(job, chain)};
    int top = 0;
    for (; !is_mixed(squares[top], shares, count); top++) {
        if (top == MOST_DOUBLINGS)
            return NAN;
        squares[top + 1] = multiply(job, squares[top], squares[top], count);
    }
    job_block_free(job, squares[top]);
    if (top == 0)
        return 1;
    double *unmixed = squares[top - 1], steps = ldexp(1, top - 1);
    for (int bit = top - 2; bit >= 0; bit--) {
        double *trial = multiply(job, unmixed, squares[bit], count);
        bool is_too_far = is_mixed(trial, shares, count);
        job_block_free(job, squares[bit]);
        job_block_free(job, is_too_far ? trial : unmixed);
        if (!is_too_far) {
            unmixed = trial;
            steps += ldexp(1, bit);
        }
    }
    job_block_free(job, unmixed);
    return steps + 1;
}

/* A reversible matrix is similar to a symmetric one, whose eigenvalues rounding cannot disturb. */
double powers_second_eigenvalue(job *job, const transitions *chain, bool is_reversible) {
    size_t count = chain->count;
    int n = (int)count;
    double *matrix = transitions_as_dense(job, chain);
    double *real = JOB_ARRAY(job, double, count), *imaginary = JOB_ARRAY(job, double, count);
    for (size_t i = 0; is_reversible && i < count; i++)
        for (size_t j = 0; j < i; j++)
            matrix[i * count + j] = sqrt(matrix[i * count + j]) * sqrt(matrix[j * count + i]);
    blas_require(job);
    int status = is_reversible ? LAPACKE_dsyev(LAPACK_COL_MAJOR, 'N', 'U', n, matrix, n, real)
                               : LAPACKE_dgeev(LAPACK_COL_MAJOR, 'N', 'N', n, matrix, n, real,
                                               imaginary, NULL, 1, NULL, 1);
    job_block_free(job, matrix);
    job_require_memory(job, status != LAPACK_WORK_MEMORY_ERROR);
    double largest = 0, second = 0;
    for (size_t i = 0; i < count; i++) {
        double modulus = fmin(hypot(real[i], imaginary[i]), 1);
        second = fmax(second, fmin(modulus, largest));
        largest = fmax(largest, modulus);
    }
    return status ? NAN : second;
}

/* Solves Poisson's equation, (I - P) g = f - E f, with g = 0 at the likeliest state. The variance
 * is then that of the martingale's increments, a sum with no negative term. */
double powers_asymptotic_variance(job *job, const transitions *chain, const double *shares,
                                  const double *function, double expectation) {
    size_t count = chain->count, pinned = cblas_idamax((int)count, shares, 1);
    int n = (int)count;
    double *matrix = JOB_ARRAY(job, double, (count * count)),
           *solution = JOB_ARRAY(job, double, count);
    matrix[pinned * count + pinned] = 1;
    for (size_t state = 0; state < count; state++) {
        if (state == pinned)
            continue;
        solution[state] = function[state] - expectation;
        EACH_ARC (each, chain, state) {
            if (each->to == state)
                continue;
            matrix[each->to * count + state] = -each->weight;
            matrix[state * count + state] += each->weight;
        }
    }
    blas_require(job);
    if (LAPACKE_dgesv(LAPACK_COL_MAJOR, n, 1, matrix, n, JOB_ARRAY(job, int, count), solution, n))
        return NAN;
    double variance = 0;
    for (size_t state = 0; state < count; state++) {
        EACH_ARC (each, chain, state) {
            double surprise =
                solution[each->to] - solution[state] + (function[state] - expectation);
            variance += shares[state] * each->weight * surprise * surprise;
        }
    }
    return variance;
}
