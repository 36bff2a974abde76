/* The embedded Laplace approximation, for latent values x ~ normal(0, K) and a log likelihood f.
 *
 * We keep the weights a, with x = K a. Newton's method finds the peak of f(x) - a'x / 2, where a is
 * the gradient of f. With W as minus the Hessian of f there, the log marginal density is that peak
 * less half of log det(I + W K).
 *
 * For the adjoint, let M = inverse(I + W K), so that the posterior covariance is C = K M. The
 * peak's height has no slope by x, but the determinant has: s = grad tr(C Hessian(f)) / 2, with C
 * held fixed. By the implicit function theorem, x moves by M' (dK a + K d(grad f)). So with v = M
 * s, the adjoint of K is a a' / 2 + v a' - M W / 2, and that of f's arguments is the gradient of f
 * + tr(C Hessian(f)) / 2 + (K v)' grad f. The cost does not depend on the number of parameters. */
#include "compiler/backend/kernels/solvers/callback.h"
#include "compiler/backend/kernels/solvers/laplace_system.h"
#include "compiler/backend/kernels/solvers/likelihood.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { ADJOINT_COVARIANCE = ADJOINT_SOLVER_COUNT, ADJOINT_GUESS, ADJOINT_VALUE };
enum { MOST_HALVINGS = 60, SLOW_STEPS = 20 };

/* Rounding keeps the search from meeting a tolerance below the first. A step that promises to gain
 * less than the second is taken untested, as rounding could hide its gain. */
static const double LEAST_TOLERANCE = 1e-12, LEAST_TESTED_GAIN = 1e-6;

typedef struct {
    likelihood f;
    laplace_system system;
    size_t count;
    double height;
    double *weights, *latent, *gradient;
    double *weight_step, *latent_step, *trial_weights, *trial_latent;
} approximation;

static run_status reject(const approximation *a, const char *cause) {
    return machine_fail(a->f.machine, RUN_REJECT, "%s", cause);
}

static run_status check_covariance(machine *machine, dense k) {
    if (!vector_is_finite(k.values, dense_size(k)))
        return machine_fail(machine, RUN_REJECT, "the covariance must be finite");
    for (int j = 0; j < k.columns; j++) {
        if (*dense_at(k, j, j) < 0)
            return machine_fail(machine, RUN_REJECT,
                                "the covariance must not be negative at [%d, %d], but it is %g",
                                j + 1, j + 1, *dense_at(k, j, j));
        double allowed = 1e-8 * (1 + *dense_at(k, j, j));
        for (int i = j + 1; i < k.rows; i++)
            if (fabs(*dense_at(k, i, j) - *dense_at(k, j, i)) > allowed)
                return machine_fail(
                    machine, RUN_REJECT,
                    "the covariance must be symmetric, but has %g at [%d, %d] and %g at [%d, %d]",
                    *dense_at(k, i, j), i + 1, j + 1, *dense_at(k, j, i), j + 1, i + 1);
    }
    return RUN_OK;
}

static run_status check_problem(machine *machine, const kernel_operand *operands) {
    long long n = operands[LAPLACE_COUNT].integer, columns = operands[LAPLACE_COLUMNS].integer;
    long long size = operands[LAPLACE_BLOCK_SIZE].integer;
    long long guessed = operands[LAPLACE_GUESS_COUNT].integer;
    if (n == 0 || columns != n)
        return machine_fail(machine, RUN_FATAL,
                            "the covariance must be square and not empty, but it is %lld by %lld",
                            n, columns);
    if (size < 1 || n % size != 0)
        return machine_fail(machine, RUN_FATAL,
                            "the Hessian's block size must divide the %lld latent values, but it "
                            "is %lld",
                            n, size);
    if (guessed != 0 && guessed != n)
        return machine_fail(machine, RUN_FATAL,
                            "the guess has %lld elements, but there are %lld latent values",
                            guessed, n);
    if (!vector_is_finite(operands[LAPLACE_GUESS].reals, (size_t)guessed))
        return machine_fail(machine, RUN_REJECT, "the guess must be finite");
    run_status status = callback_require_steps(machine, operands[LAPLACE_MOST_STEPS].integer);
    return status == RUN_OK
               ? check_covariance(machine, dense_of(operands[LAPLACE_COVARIANCE].reals, n, n))
               : status;
}

static bool describe(approximation *a, machine *machine, const kernel_operand *operands) {
    int64_t n = operands[LAPLACE_COUNT].integer;
    a->count = (size_t)n;
    if (!likelihood_start(&a->f, machine, operands))
        return false;
    double **vectors[] = {&a->weights,     &a->latent,        &a->gradient,    &a->weight_step,
                          &a->latent_step, &a->trial_weights, &a->trial_latent};
    for (size_t k = 0; k < COUNT_OF(vectors); k++)
        if (!(*vectors[k] = kernel_reals(machine, a->f.slope_count)))
            return false;
    return laplace_system_start(&a->system, machine,
                                dense_of(operands[LAPLACE_COVARIANCE].reals, n, n),
                                (int)a->f.block_size);
}

/* The guess may lie outside the range of K, so we take the nearest point within it: the posterior
 * mean, were the guess a very precise measurement. */
static void take_guess(approximation *a) {
    const kernel_operand *operands = a->f.operands;
    const double *guess = operands[LAPLACE_GUESS].reals;
    size_t guessed = (size_t)operands[LAPLACE_GUESS_COUNT].integer;
    dense w = a->system.curvature;
    memset(a->weights, 0, a->count * sizeof(double));
    if (kernel_dot(guess, guess, guessed) > 0) {
        double precision = 1e8 / (a->f.prior_width * a->f.prior_width);
        memset(w.values, 0, dense_size(w) * sizeof(double));
        for (size_t i = 0; i < a->count; i++)
            *dense_at(w, i, i % a->f.block_size) = precision;
        if (laplace_system_factor(&a->system)) {
            for (size_t i = 0; i < a->count; i++)
                a->weights[i] = precision * guess[i];
            laplace_system_solve(&a->system, a->weights);
        }
    }
    laplace_system_multiply(&a->system, a->latent, a->weights);
}

static run_status measure(approximation *a, const double *weights, const double *latent,
                          double *height) {
    run_status status = likelihood_evaluate(&a->f, latent, height);
    *height -= kernel_dot(weights, latent, a->count) / 2;
    return status;
}

static run_status differentiate(approximation *a) {
    dense w = a->system.curvature;
    run_status status = likelihood_slopes(&a->f, a->latent, 0, NULL, a->gradient);
    if (status == RUN_OK)
        status = likelihood_curvature(&a->f, a->latent, w.values);
    if (status == RUN_OK &&
        !(vector_is_finite(a->gradient, a->count) && vector_is_finite(w.values, dense_size(w))))
        return reject(a, "the likelihood's derivatives by the latent values are not finite");
    return status;
}

/* Returns what the step would gain if the density were normal. */
static double plan_step(approximation *a) {
    double *residual = a->trial_weights;
    for (size_t i = 0; i < a->count; i++)
        a->weight_step[i] = residual[i] = a->gradient[i] - a->weights[i];
    laplace_system_solve(&a->system, a->weight_step);
    laplace_system_multiply(&a->system, a->latent_step, a->weight_step);
    return kernel_dot(residual, a->latent_step, a->count) / 2;
}

/* Where the density is not concave, a diagonal that dominates W still gives a step uphill. */
static void dominate_curvature(approximation *a) {
    dense w = a->system.curvature;
    for (size_t i = 0; i < a->count; i++) {
        double total = 0, *diagonal = dense_at(w, i, i % a->f.block_size);
        for (size_t j = 0; j < a->f.block_size; j++) {
            total += fabs(*dense_at(w, i, j));
            *dense_at(w, i, j) = 0;
        }
        *diagonal = total;
    }
}

static run_status take_step(approximation *a, double gain) {
    for (int halvings = 0; halvings < MOST_HALVINGS; halvings++) {
        double share = ldexp(1, -halvings), height;
        for (size_t i = 0; i < a->count; i++) {
            a->trial_weights[i] = a->weights[i] + share * a->weight_step[i];
            a->trial_latent[i] = a->latent[i] + share * a->latent_step[i];
        }
        run_status status = measure(a, a->trial_weights, a->trial_latent, &height);
        if (status == RUN_FATAL)
            return status;
        if (status != RUN_OK || !isfinite(height) ||
            (gain > LEAST_TESTED_GAIN && height < a->height + 0.1 * share * gain))
            continue;
        /* Computing the values afresh sheds the rounding errors of earlier, larger weights. */
        memcpy(a->weights, a->trial_weights, a->count * sizeof(double));
        laplace_system_multiply(&a->system, a->latent, a->weights);
        return measure(a, a->weights, a->latent, &a->height);
    }
    return reject(a, "the search for the mode of the latent values could not go uphill");
}

/* The covariance may be singular to rounding, so its diagonal is raised as little as will do. */
static bool factor_posterior(const laplace_system *system, int part, dense factor) {
    dense k = laplace_system_part(system, system->covariance, part);
    for (int tries = 0; tries < 5; tries++) {
        laplace_system_posterior(system, part, factor);
        for (int i = 0; tries > 0 && i < factor.rows; i++)
            *dense_at(factor, i, i) += pow(100, tries) * 1e-16 * *dense_at(k, i, i) + DBL_MIN;
        if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', factor.rows, factor.values, factor.stride))
            continue;
        dense_zero_upper(factor);
        return true;
    }
    return false;
}

/* A guess can be a saddle, as 0 is for a likelihood of squares, and the determinant's sign does not
 * show an even number of ways up. */
static run_status check_peak(const approximation *a, int64_t steps) {
    if (steps > 1 || a->system.is_symmetric)
        return RUN_OK;
    dense factor = dense_new(a->f.machine, (int64_t)a->count, (int64_t)a->count);
    if (!factor.values)
        return RUN_FATAL;
    for (int part = 0; part < a->system.part_count; part++)
        if (!factor_posterior(&a->system, part, laplace_system_part(&a->system, factor, part)))
            return reject(a, "the latent values' density is level at the guess, but has no peak "
                             "there; give another guess, with the _tol form");
    return RUN_OK;
}

static run_status check_blocks(approximation *a) {
    return likelihood_check_blocks(&a->f, a->latent, a->system.curvature.values);
}

/* Leaves the system factored at the mode. The determinant is sensitive to the first order in the
 * latent values, so one more step follows the one whose gain is within the tolerance. */
static run_status climb(approximation *a) {
    const kernel_operand *operands = a->f.operands;
    double tolerance = fmax(operands[LAPLACE_TOLERANCE].real, LEAST_TOLERANCE), gain = INFINITY;
    for (int64_t steps = 0;; steps++) {
        run_status status = differentiate(a);
        if (status != RUN_OK)
            return status;
        bool is_concave = laplace_system_factor(&a->system);
        if (gain <= tolerance)
            return is_concave ? check_peak(a, steps)
                              : reject(a, "the latent values' density has no peak");
        gain = is_concave ? plan_step(a) : NAN;
        if (fabs(gain) <= tolerance * tolerance)
            return check_peak(a, steps);
        /* With wrong blocks the search is slow, and may never end. */
        if (steps == SLOW_STEPS && (status = check_blocks(a)) != RUN_OK)
            return status;
        if (steps == operands[LAPLACE_MOST_STEPS].integer)
            return machine_fail(a->f.machine, RUN_REJECT,
                                "the mode of the latent values was not found in %lld steps",
                                (long long)steps);
        if (!(gain > -tolerance)) {
            dominate_curvature(a);
            gain = laplace_system_factor(&a->system) ? plan_step(a) : NAN;
        }
        if (!(gain > -tolerance))
            return reject(a, "the covariance is not positive semidefinite");
        if ((status = take_step(a, gain)) != RUN_OK)
            return status;
    }
}

static run_status find_mode(approximation *a, machine *machine, const kernel_operand *operands) {
    run_status status = check_problem(machine, operands);
    if (status != RUN_OK)
        return status;
    if (!describe(a, machine, operands))
        return RUN_FATAL;
    take_guess(a);
    if ((status = measure(a, a->weights, a->latent, &a->height)) != RUN_OK)
        return status;
    if (!isfinite(a->height))
        return reject(a, "the likelihood is not finite at the guess");
    status = climb(a);
    return status == RUN_OK ? check_blocks(a) : status;
}

run_status kernel_laplace_marginal(machine *machine, const kernel_operand *operands) {
    approximation a;
    run_status status = find_mode(&a, machine, operands);
    if (status != RUN_OK)
        return status;
    operands[LAPLACE_VALUE].reals[0] = a.height - a.system.log_determinant / 2;
    memcpy(operands[LAPLACE_WEIGHTS].reals, a.weights, a.count * sizeof(double));
    return RUN_OK;
}

run_status kernel_laplace_posterior(machine *machine, const kernel_operand *operands) {
    approximation a;
    run_status status = find_mode(&a, machine, operands);
    if (status != RUN_OK)
        return status;
    memcpy(operands[LAPLACE_MEAN].reals, a.latent, a.count * sizeof(double));
    dense factor = dense_of(operands[LAPLACE_FACTOR].reals, (int64_t)a.count, (int64_t)a.count);
    memset(factor.values, 0, dense_size(factor) * sizeof(double));
    for (int part = 0; part < a.system.part_count; part++)
        if (!factor_posterior(&a.system, part, laplace_system_part(&a.system, factor, part)))
            return reject(&a, "the latent values' covariance is not positive definite");
    return RUN_OK;
}

/* One column of each diagonal block of C = K M. If the data outweigh the prior, that product
 * cancels, and W C = I - M is the more precise. */
static void find_posterior_column(const laplace_system *system, int place, double *column) {
    int size = system->curvature.columns;
    for (int part = 0; part < system->part_count; part++) {
        dense k = laplace_system_part(system, system->covariance, part);
        dense m = laplace_system_part(system, system->factors, part);
        for (int i = 0, at = system->starts[part]; i < k.rows; i++, at++) {
            double learnt = 1 - *dense_at(m, i, i);
            column[at] = size == 1 && learnt > 1e-3
                             ? learnt / system->curvature.values[at]
                             : kernel_dot(dense_at(k, 0, i), dense_at(m, 0, i - i % size + place),
                                          (size_t)k.rows);
        }
    }
}

/* The slopes of tr(C Hessian(f)) / 2. The library's formulas keep only two derivatives at an exact
 * tie, such as a logit of 0, so the third is taken a few thousand roundings away. */
static run_status find_determinant_slopes(approximation *a, double *total) {
    likelihood *f = &a->f;
    double *column = a->latent_step, *nudged = a->trial_latent;
    for (size_t i = 0; i < a->count; i++)
        nudged[i] = a->latent[i] + 1e-12 * (fabs(a->latent[i]) + f->width) * sin((double)i + 1);
    memset(total, 0, f->slope_count * sizeof *total);
    for (size_t place = 0; place < f->block_size; place++) {
        find_posterior_column(&a->system, (int)place, column);
        likelihood_set_probe(f, place);
        run_status status =
            likelihood_slopes(f, nudged, 2, (const double *[]){f->probe, column}, f->slopes);
        if (status != RUN_OK)
            return status;
        for (size_t i = 0; i < f->slope_count; i++)
            total[i] += f->slopes[i] / 2;
    }
    return RUN_OK;
}

static void add_covariance_adjoint(const approximation *a, double weight, const double *v,
                                   dense adjoint) {
    const laplace_system *system = &a->system;
    int size = system->curvature.columns;
    double *left = a->trial_latent;
    for (size_t i = 0; i < a->count; i++)
        left[i] = a->weights[i] / 2 + v[i];
    dense_multiply(adjoint, 1, weight, dense_of(left, adjoint.rows, 1),
                   dense_transpose(dense_of(a->weights, adjoint.rows, 1)));
    for (int part = 0; part < system->part_count; part++) {
        dense m = laplace_system_part(system, system->factors, part);
        dense to = laplace_system_part(system, adjoint, part);
        for (int j = 0; j < m.columns; j += size)
            dense_multiply(dense_block(to, 0, j, m.rows, size), 1, -weight / 2,
                           dense_block(m, 0, j, m.rows, size),
                           dense_block(system->curvature, system->starts[part] + j, 0, size, size));
    }
}

static run_status pass_back(approximation *a, double weight, double *const *adjoints) {
    laplace_system *system = &a->system;
    double *s = a->trial_weights, *v = a->weight_step, *shift = a->latent_step;
    laplace_system_invert(system);
    run_status status = find_determinant_slopes(a, s);
    if (status != RUN_OK)
        return status;
    for (int part = 0; part < system->part_count; part++) {
        dense m = laplace_system_part(system, system->factors, part);
        int first = system->starts[part];
        dense_multiply(dense_of(v + first, m.rows, 1), 0, 1, m, dense_of(s + first, m.rows, 1));
    }
    int64_t n = (int64_t)a->count;
    if (adjoints[ADJOINT_COVARIANCE])
        add_covariance_adjoint(a, weight, v, dense_of(adjoints[ADJOINT_COVARIANCE], n, n));
    if (!adjoints[ADJOINT_ACTIVE])
        return RUN_OK;
    laplace_system_multiply(system, shift, v);
    status = likelihood_slopes(&a->f, a->latent, 1, &(const double *){shift}, a->f.slopes);
    for (size_t i = a->count; i < a->f.slope_count; i++)
        adjoints[ADJOINT_ACTIVE][i - a->count] += weight * (a->gradient[i] + s[i] + a->f.slopes[i]);
    return status;
}

run_status kernel_laplace_marginal_adjoint(machine *machine, const kernel_operand *operands,
                                           double *const *adjoints) {
    approximation a;
    if (!describe(&a, machine, operands))
        return RUN_FATAL;
    memcpy(a.weights, operands[LAPLACE_WEIGHTS].reals, a.count * sizeof(double));
    laplace_system_multiply(&a.system, a.latent, a.weights);
    run_status status = differentiate(&a);
    if (status != RUN_OK)
        return status;
    return laplace_system_factor(&a.system) ? pass_back(&a, adjoints[ADJOINT_VALUE][0], adjoints)
                                            : reject(&a, "the latent values' density has no peak");
}
