/* The objective is concave on the simplex, so Newton's method with a shrinking log barrier (an
 * interior-point method) converges to its maximum. */
#include "runtime/comparison/stacking.h"

#include <gsl/gsl_linalg.h>
#include <math.h>
#include <string.h>

/* The barrier keeps the weights positive, and shares them equally between equal models. */
enum { BARRIER_STAGES = 10, MOST_NEWTON_STEPS = 100 };
#define BARRIER_SHRINKAGE 0.1
#define LEAST_WEIGHT 1e-6

typedef struct {
    size_t count, row_count;
    double *densities; /* Row after row, each over its greatest. */
    double *weights, *gradient, *hessian, *shares;
} stacking;

/* Over positive weights, the sum of log(densities . weights) - rows * sum(weights) is greatest
 * where they sum to 1. These are its derivatives, with the barrier's, by the weights' relative
 * changes. */
static void differentiate(const stacking *problem, double barrier) {
    size_t count = problem->count;
    memset(problem->hessian, 0, count * count * sizeof *problem->hessian);
    for (size_t m = 0; m < count; m++) {
        problem->gradient[m] = barrier - (double)problem->row_count * problem->weights[m];
        problem->hessian[m * count + m] = barrier;
    }
    for (size_t row = 0; row < problem->row_count; row++) {
        double *shares = problem->shares, total = 0;
        for (size_t m = 0; m < count; m++)
            total += shares[m] = problem->weights[m] * problem->densities[row * count + m];
        for (size_t m = 0; m < count; m++) {
            shares[m] /= total;
            problem->gradient[m] += shares[m];
            for (size_t other = 0; other <= m; other++)
                problem->hessian[m * count + other] += shares[m] * shares[other];
        }
    }
}

/* The objective over the barrier is self-concordant, so a step damped by Newton's decrement needs
 * no line search and leaves every weight positive. Returns whether there is more to gain. */
static bool take_newton_step(const stacking *problem, double barrier) {
    size_t count = problem->count;
    differentiate(problem, barrier);
    gsl_matrix_view hessian = gsl_matrix_view_array(problem->hessian, count, count);
    gsl_vector_view gradient = gsl_vector_view_array(problem->gradient, count);
    gsl_vector_view step = gsl_vector_view_array(problem->shares, count);
    if (gsl_linalg_cholesky_decomp1(&hessian.matrix) ||
        gsl_linalg_cholesky_solve(&hessian.matrix, &gradient.vector, &step.vector))
        return false;
    double gain = 0;
    for (size_t m = 0; m < count; m++)
        gain += problem->gradient[m] * problem->shares[m];
    double decrement = sqrt(fmax(gain, 0) / fmin(barrier, 1));
    for (size_t m = 0; m < count; m++)
        problem->weights[m] *= 1 + problem->shares[m] / (1 + decrement);
    return decrement > 1e-3;
}

const double *stacking_weights(job *job, const double *const *log_densities, size_t model_count,
                               size_t row_count) {
    stacking problem = {model_count,
                        row_count,
                        .densities = JOB_BLOCK(job, double, row_count *model_count),
                        .weights = JOB_ARRAY(job, double, model_count),
                        .gradient = JOB_ARRAY(job, double, model_count),
                        .hessian = JOB_ARRAY(job, double, model_count *model_count),
                        .shares = JOB_ARRAY(job, double, model_count)};
    for (size_t row = 0; row < row_count; row++) {
        double greatest = -INFINITY;
        for (size_t m = 0; m < model_count; m++)
            greatest = MAX(greatest, log_densities[m][row]);
        for (size_t m = 0; m < model_count; m++)
            problem.densities[row * model_count + m] = exp(log_densities[m][row] - greatest);
    }
    for (size_t m = 0; m < model_count; m++)
        problem.weights[m] = 1 / (double)model_count;
    double barrier = (double)row_count / (double)model_count, total = 0;
    for (int stage = 0; stage < BARRIER_STAGES + (int)log10((double)row_count); stage++) {
        for (int step = 0; step < MOST_NEWTON_STEPS && take_newton_step(&problem, barrier); step++)
            job_poll(job);
        barrier *= BARRIER_SHRINKAGE;
    }
    for (size_t m = 0; m < model_count; m++)
        total += problem.weights[m] *= problem.weights[m] > LEAST_WEIGHT;
    for (size_t m = 0; m < model_count; m++)
        problem.weights[m] /= total;
    job_block_free(job, problem.densities);
    return problem.weights;
}
