#include "runtime/chain/step_size.h"

#include "runtime/chain/transitions.h"

#include <math.h>

enum { MOST_HALVINGS = 60 };
#define LEAST_STEP 1e-30
#define DAMPING_COUNT 10.0

/* The metric has unit scale, so a longer step would pass the point that it aims for. */
static double step_limit(const kernel *kernel) {
    return kernel->move == nuts_move ? 1.2 : 2.1;
}

step_tuner step_tuner_new(const kernel *kernel, double target, double gain) {
    return (step_tuner){.target = target,
                        .gain = gain,
                        .log_centre = log(kernel->step),
                        .log_limit = log(step_limit(kernel)),
                        .log_average = log(kernel->step)};
}

double step_tuner_update(step_tuner *tuner, double accept) {
    double count = ++tuner->count;
    double weight = tuner->gain * sqrt(count) / (count + DAMPING_COUNT);
    /* Anti-windup: error that accumulated while the step was at its limit would delay a
     * correction. */
    double least_shortfall = (tuner->log_centre - tuner->log_limit) / weight;
    tuner->shortfall = MAX(tuner->shortfall + tuner->target - accept, least_shortfall);
    double log_step = MAX(tuner->log_centre - weight * tuner->shortfall, log(LEAST_STEP));
    tuner->log_average += (log_step - tuner->log_average) * 2 / (count + 1);
    return exp(log_step);
}

double step_tuner_result(const step_tuner *tuner) {
    return exp(tuner->log_average);
}

void step_tuner_transfer(archive *archive, step_tuner *tuner) {
    double *values[] = {&tuner->target, &tuner->gain,      &tuner->log_centre, &tuner->log_limit,
                        &tuner->count,  &tuner->shortfall, &tuner->log_average};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        archive_real(archive, values[i]);
}

static bool is_accurate(chain *chain, double step) {
    point *trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    chain_leapfrog(chain, chain->here, trial, chain_leap_of(&chain->kernel, step));
    return fabs(trial->energy - chain->here->energy) < 1;
}

void step_size_search(chain *chain) {
    double limit = step_limit(&chain->kernel), step = MIN(chain->kernel.step, limit);
    chain_launch(chain);
    if (is_accurate(chain, step)) {
        while (2 * step <= limit && is_accurate(chain, 2 * step))
            step *= 2;
    } else {
        int halvings = 0;
        do
            step = MAX(step / 2, LEAST_STEP);
        while (++halvings < MOST_HALVINGS && !chain_must_stop(chain) && !is_accurate(chain, step));
    }
    chain->kernel.step = step;
}
