/* Lowering gives the likelihood's tangent along one direction, and that function's along another.
 * Reverse mode over those gives second and third derivatives, each for a small multiple of the cost
 * of the likelihood. Where forward mode has no rule, differences of the order below stand in. */
#include "compiler/backend/kernels/solvers/likelihood.h"

#include <math.h>
#include <string.h>

/* In posterior widths. The error of the four-point rule goes as its fourth power. */
static const double DIFFERENCE_STEP = 0.01;

/* A share of the greatest curvature that is well above the error of differences. */
static const double LEAST_TIE = 1e-3;

bool likelihood_start(likelihood *f, machine *machine, const kernel_operand *operands) {
    size_t n = (size_t)operands[LAPLACE_COUNT].integer;
    size_t slope_count = n + (size_t)operands[SOLVER_ACTIVE_COUNT].integer;
    double *room = kernel_reals(machine, (1 + LIKELIHOOD_MOST_DIRECTIONS) * (n + slope_count));
    if (!room)
        return false;
    double variance = 0;
    for (size_t i = 0; i < n; i++)
        variance += operands[LAPLACE_COVARIANCE].reals[i * (n + 1)] / (double)n;
    double width = variance > 0 ? sqrt(variance) : 1;
    *f = (likelihood){.machine = machine,
                      .operands = operands,
                      .count = n,
                      .block_size = (size_t)operands[LAPLACE_BLOCK_SIZE].integer,
                      .slope_count = slope_count,
                      .probe = room,
                      .slopes = room + n,
                      .prior_width = width,
                      .width = fmin(width, 1)};
    for (size_t k = 0; k < LIKELIHOOD_MOST_DIRECTIONS; k++) {
        f->moved[k] = room + (k + 1) * (n + slope_count);
        f->terms[k] = f->moved[k] + n;
    }
    return true;
}

static void prepare(const likelihood *f, const double *latent, double *sum, void **arguments) {
    *sum = 0;
    arguments[SOLVER_ARGUMENT_POINT] = sum;
    arguments[SOLVER_ARGUMENT_STATE] = (void *)latent;
    arguments[SOLVER_ARGUMENT_ACTIVE] = f->operands[SOLVER_ACTIVE].reals;
    arguments[SOLVER_ARGUMENT_PASSIVE] = f->operands[SOLVER_PASSIVE].reals;
    arguments[SOLVER_ARGUMENT_INTEGERS] = f->operands[SOLVER_INTEGERS].integers;
    arguments[SOLVER_ARGUMENT_RESULT] = sum;
}

run_status likelihood_evaluate(likelihood *f, const double *latent, double *value) {
    void *arguments[SOLVER_ARGUMENT_COUNT];
    prepare(f, latent, value, arguments);
    return machine_call(f->machine, (size_t)f->operands[SOLVER_FUNCTION].integer, arguments);
}

static run_status differentiate(likelihood *f, const double *latent, size_t order,
                                const double *const *directions, double *slopes, bool is_careful) {
    static const int functions[] = {SOLVER_FUNCTION, LAPLACE_TANGENT, LAPLACE_SECOND_TANGENT};
    size_t function = (size_t)f->operands[functions[order]].integer;
    void *arguments[SOLVER_ARGUMENT_COUNT + LIKELIHOOD_MOST_DIRECTIONS + 2];
    double sum;
    prepare(f, latent, &sum, arguments);
    void **next = arguments + SOLVER_ARGUMENT_COUNT;
    for (size_t k = 0; k < order; k++)
        *next++ = (void *)directions[k];
    next[0] = memset(slopes, 0, f->slope_count * sizeof *slopes);
    next[1] = slopes + f->count;
    run_status status =
        is_careful ? machine_call_lazy_derivative(f->machine, IR_CAREFUL, function, arguments)
                   : machine_call_derivative(f->machine, function, arguments);
    /* A derivative is always optimised, so only the function can say why a check failed. */
    if (status != RUN_OK)
        (void)likelihood_evaluate(f, latent, &sum);
    return status;
}

/* Differences the slopes of one order less, along the last direction. */
static run_status difference(likelihood *f, const double *latent, size_t order,
                             const double *const *directions, double *slopes) {
    static const double offsets[] = {-2, -1, 1, 2}, weights[] = {1, -8, 8, -1};
    const double *direction = directions[order - 1];
    double *moved = f->moved[order - 1], *terms = f->terms[order - 1], longest = 0;
    for (size_t i = 0; i < f->count; i++)
        longest = fmax(longest, fabs(direction[i]));
    f->has_differenced = true;
    memset(slopes, 0, f->slope_count * sizeof *slopes);
    for (size_t k = 0; longest > 0 && k < COUNT_OF(offsets); k++) {
        double step = DIFFERENCE_STEP * f->width / longest;
        for (size_t i = 0; i < f->count; i++)
            moved[i] = latent[i] + offsets[k] * step * direction[i];
        run_status status = likelihood_slopes(f, moved, order - 1, directions, terms);
        if (status != RUN_OK)
            return status;
        for (size_t i = 0; i < f->slope_count; i++)
            slopes[i] += weights[k] / (12 * step) * terms[i];
    }
    return RUN_OK;
}

run_status likelihood_slopes(likelihood *f, const double *latent, size_t order,
                             const double *const *directions, double *slopes) {
    if (order > 0 && !f->operands[LAPLACE_HAS_TANGENTS].integer)
        return difference(f, latent, order, directions, slopes);
    run_status status = differentiate(f, latent, order, directions, slopes, false);
    if (status != RUN_OK || vector_is_finite(slopes, f->slope_count))
        return status;
    return order > 0 ? difference(f, latent, order, directions, slopes)
                     : differentiate(f, latent, order, directions, slopes, true);
}

void likelihood_set_probe(likelihood *f, size_t place) {
    memset(f->probe, 0, f->count * sizeof *f->probe);
    for (size_t i = place; i < f->count; i += f->block_size)
        f->probe[i] = 1;
}

/* The Hessian is block diagonal, so one product gives a column of every block. */
static run_status probe_blocks(likelihood *f, const double *latent, double *blocks) {
    double steepest = 0;
    for (size_t place = 0; place < f->block_size; place++) {
        likelihood_set_probe(f, place);
        run_status status = likelihood_slopes(f, latent, 1, &(const double *){f->probe}, f->slopes);
        if (status != RUN_OK)
            return status;
        for (size_t i = 0; i < f->count; i++) {
            blocks[place * f->count + i] = -f->slopes[i];
            steepest = MAX(steepest, fabs(f->slopes[i]));
        }
    }
    f->width = fmin(f->prior_width, 1 / sqrt(steepest));
    return RUN_OK;
}

/* The blocks must give the Hessian's product with a direction whose elements all differ. */
run_status likelihood_check_blocks(likelihood *f, const double *latent, const double *blocks) {
    size_t n = f->count, size = f->block_size;
    if (size == n)
        return RUN_OK;
    for (size_t i = 0; i < n; i++)
        f->probe[i] = 2 * fmod((double)(i * i + 1) * M_SQRT2, 1) - 1;
    run_status status = likelihood_slopes(f, latent, 1, &(const double *){f->probe}, f->slopes);
    for (size_t i = 0; status == RUN_OK && i < n; i++) {
        double error = f->slopes[i];
        for (size_t place = 0; place < size; place++)
            error += blocks[place * n + i] * f->probe[i - i % size + place];
        if (fabs(error) * f->width * f->width > LEAST_TIE)
            return machine_fail(f->machine, RUN_REJECT,
                                "the Hessian's block size is %zu, but the likelihood ties latent "
                                "value %zu to one outside its block; put tied values next to each "
                                "other, or use a size of %zu",
                                size, i + 1, n);
    }
    return status;
}

run_status likelihood_curvature(likelihood *f, const double *latent, double *blocks) {
    double width = f->width;
    run_status status = probe_blocks(f, latent, blocks);
    /* Differences are taken again if their step turns out not to suit the curvature. */
    if (status == RUN_OK && f->has_differenced && fabs(log2(f->width / width)) > 1)
        status = probe_blocks(f, latent, blocks);
    return status;
}
