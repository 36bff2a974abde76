/* With u the effect and the other parameters fixed at the draw,
 *
 *     p(y | the others) = integral of exp(joint(u)) / integral of exp(prior(u)),
 *
 * since exp(prior(u)) is in proportion to u's density given everything but the row. A bounded
 * effect is integrated on its unconstrained scale. Both searches start from the draw's own u, which
 * lies in the peak of the first integrand however narrow that is. */
#include "compiler/forms/loo/own_integrals.h"

#include "runtime/predict/quadrature.h"

#include <stdlib.h>
#include <string.h>

/* In one of so many draws, the prior's range is scanned for peaks that the quadrature misses. */
enum { DRAWS_FOR_A_SCAN = 32 };

typedef struct {
    draw_function function;
    const own_integral *integrals;
    const double *registers;
    size_t register_count, row_size;
} integrated_function;

typedef struct {
    const integrated_function *code;
    double *registers;
    bool *has_failed; /* By column. One failure spoils it, so no more time is spent on it. */
} integration_workspace;

/* The part of a tape that varies with the effect. */
typedef struct {
    const node_instruction *code;
    size_t count;
    double *registers, *effect;
    const double *result;
    interval support;
} tape_call;

double own_unconstrain(interval support, double u) {
    return (isinf(support.low) ? 0 : log(u - support.low)) -
           (isinf(support.high) ? 0 : log(support.high - u));
}

double own_constrain(interval support, double x, double *log_jacobian) {
    if (isinf(support.low) || isinf(support.high)) {
        *log_jacobian = isinf(support.high) ? x : -x;
        return isinf(support.high) ? support.low + exp(x) : support.high - exp(-x);
    }
    double odds = exp(-fabs(x)), gap = (support.high - support.low) * odds / (1 + odds);
    *log_jacobian = -fabs(x) - 2 * log1p(odds);
    return x < 0 ? support.low + gap : support.high - gap;
}

/* A failed check gives NaN or either infinity, and the density is zero there. */
static double log_density(const void *context, double u) {
    const tape_call *call = context;
    *call->effect = u;
    tape_run(call->code, call->count, call->registers);
    return isfinite(*call->result) ? *call->result : -INFINITY;
}

/* The density is unknown where the effect rounds to its bound. */
static double unconstrained_log_density(const void *context, double x) {
    interval support = ((const tape_call *)context)->support;
    double log_jacobian, u = own_constrain(support, x, &log_jacobian);
    return u > support.low && u < support.high ? log_density(context, u) + log_jacobian : NAN;
}

static tape_call call_of(const own_integral *integral, const tape *t, double *registers) {
    return (tape_call){t->code + t->fixed_count,      t->count - t->fixed_count, registers,
                       &registers[integral->element], &registers[t->outputs[0]], integral->support};
}

static double integrate_out(const own_integral *integral, double *registers, bool scans) {
    tape_call prior_call = call_of(integral, &integral->prior, registers);
    tape_call joint_call = call_of(integral, &integral->joint, registers);
    integrand prior = {log_density, &prior_call, integral->is_prior_quadratic};
    integrand joint = {log_density, &joint_call, integral->is_joint_quadratic};
    double start = registers[integral->element];
    if (isfinite(integral->support.low) || isfinite(integral->support.high)) {
        prior.log_value = joint.log_value = unconstrained_log_density;
        start = own_unconstrain(integral->support, start);
    }
    peak wide = quadrature_integrate(&prior, start, 1);
    if (isnan(wide.log_integral))
        return NAN;
    peak narrow = quadrature_integrate(&joint, start, wide.width / 2);
    if (scans && (quadrature_misses_peak(&prior, wide, wide) ||
                  quadrature_misses_peak(&joint, narrow, wide)))
        return NAN;
    return narrow.log_integral - wide.log_integral;
}

static run_status run(draw_workspace *held, double *row, uint64_t draw_key, random_stream *random,
                      double *values) {
    (void)random;
    integration_workspace *work = (integration_workspace *)held;
    const integrated_function *code = work->code;
    memcpy(work->registers, row, code->row_size * sizeof *row);
    for (size_t i = 0; i < code->function.width; i++) {
        const own_integral *integral = &code->integrals[i];
        /* Later tapes may read what these parts leave, so they always run. */
        tape_run(integral->prior.code, integral->prior.fixed_count, work->registers);
        tape_run(integral->joint.code, integral->joint.fixed_count, work->registers);
        values[i] = work->has_failed[i] ? NAN
                                        : integrate_out(integral, work->registers,
                                                        draw_key % DRAWS_FOR_A_SCAN == 0);
        work->has_failed[i] = !isfinite(values[i]);
        work->registers[integral->element] = row[integral->element];
    }
    return RUN_OK;
}

static void workspace_free(draw_workspace *held) {
    integration_workspace *work = (integration_workspace *)held;
    free(work->registers);
    free(work->has_failed);
    free(work);
}

static draw_workspace *workspace_new(const draw_function *function) {
    integration_workspace *work = calloc(1, sizeof *work);
    if (!work)
        return NULL;
    const integrated_function *code = work->code = (const integrated_function *)function;
    work->registers = malloc(code->register_count * sizeof(double));
    work->has_failed = calloc(function->width, sizeof(bool));
    if (!work->registers || !work->has_failed) {
        workspace_free((draw_workspace *)work);
        return NULL;
    }
    memcpy(work->registers, code->registers, code->register_count * sizeof(double));
    return (draw_workspace *)work;
}

const draw_function *own_integrals_function(job *job, own_integral_list integrals,
                                            const tape_writer *writer, size_t row_size,
                                            const bool *reads) {
    /* No run fails, so there is nothing to explain. */
    integrated_function made = {{integrals.count, reads, workspace_new, workspace_free, run, NULL},
                                integrals.items,
                                writer->registers.items,
                                writer->registers.count,
                                row_size};
    return job_copy(job, &made, 1, sizeof made);
}
