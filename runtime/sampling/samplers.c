#include "runtime/sampling/samplers.h"

#include "runtime/sampling/gibbs.h"
#include "runtime/sampling/transitions.h"
#include "runtime/sampling/walk_warmup.h"
#include "runtime/tempering/tempering.h"

#include <math.h>

/* A little over a quarter of a standard normal's period. */
#define LEAST_DURATION 1.7

/* NUTS tunes the metric and the step, and shows how long a trajectory must be: the draw that it
 * picks is, on average, about half its length from the start. */
static bool tune_hmc(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    const sampling_options *options = ensemble->options;
    if (!warmup_run(warmup))
        return false;
    for (size_t c = 0; c < ensemble->count; c++) {
        kernel *kernel = &ensemble->members[c].chain->kernel;
        double duration = fmax(LEAST_DURATION, 0.45 * warmup->leapfrogs * kernel->step);
        double steps = fmin(ceil(duration / kernel->step), ldexp(1, options->max_depth));
        kernel->move = hmc_move;
        kernel->steps = options->steps ? options->steps : (int)steps;
        if (options->steps == 0 && options->step_size == 0)
            kernel->step = fmin(kernel->step, duration / steps);
    }
    warmup->leapfrogs = ensemble->members[0].chain->kernel.steps;
    return true;
}

bool samplers_tune(warmup *warmup) {
    if (warmup->ensemble->model->dimension + warmup->ensemble->model->discrete_count == 0)
        return true;
    switch (warmup->ensemble->options->sampler) {
    case SAMPLER_AUTO:
    case SAMPLER_TEMPERING: return warmup_run(warmup) && tempering_tune(warmup);
    case SAMPLER_HMC: return tune_hmc(warmup);
    case SAMPLER_METROPOLIS:
    case SAMPLER_BARKER: return walk_warmup_run(warmup);
    case SAMPLER_GIBBS: return gibbs_warm_up(warmup);
    default: return warmup_run(warmup);
    }
}

bool samplers_retry(warmup *warmup) {
    return tempering_is_used(warmup->ensemble) ? tempering_retry(warmup) : warmup_retry(warmup);
}
