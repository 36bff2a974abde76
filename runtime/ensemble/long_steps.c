/* Each step is a Metropolis-Hastings move in the kernel's coordinates, so changing a scale also
 * rescales the values that are non-centred on it. A scale's proposal is an equal mixture of a fit
 * to its warm-up draws and a far wider one, so a chain can both find a plateau and return. An angle
 * or a threshold is proposed uniformly in its interval, or reflected, which crosses a circle's
 * seam. */
#include "runtime/ensemble/long_steps.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum { STEPS_A_TRY = 6, TRIES_OF_INTERVALS = 16, MOST_KERNEL_COSTS = 2 };
#define NEAR_WIDTHS 1.5
/* In the logarithm of a scale. */
#define FAR_WIDTH 3.0

bool long_steps_are_needed_for_scales(const ensemble *ensemble) {
    const exploration *e = ensemble->exploration;
    const sampling_options *options = ensemble->options;
    if (!sampler_of(options)->adapts_to_model || options->step_size > 0 || !ensemble->partition)
        return false;
    bool has_any = false;
    for (size_t i = 0; i < ensemble->model->dimension && !has_any; i++)
        has_any = partition_is_global_scale(ensemble->partition, ensemble->model, i);
    return has_any && ensemble->partition->latent_count > 1 &&
           (!e || !e->marginal || !e->is_complete || e->is_conditional ||
            e->partition->has_latent_scales || exploration_needs_long_moves(e));
}

static scale_proposal fit_proposal(const window *window, size_t element) {
    double count = 0, mean = 0, squares = 0;
    for (size_t c = 0; c < window->chain_count; c++)
        for (size_t age = 0; age < window->length; age++) {
            double value = history_position(window->chains[c], age)[element], before = value - mean;
            mean += before / ++count;
            squares += before * (value - mean);
        }
    return (scale_proposal){element, mean, NEAR_WIDTHS * sqrt(squares / count)};
}

void long_steps_plan(ensemble *ensemble, const window *window, double leapfrogs) {
    long_steps made = {.tries = 1 + (size_t)(leapfrogs / STEPS_A_TRY)};
    bool has_scales = window->length > 1 && long_steps_are_needed_for_scales(ensemble);
    for (size_t i = 0; i < ensemble->model->dimension; i++) {
        if (has_scales && partition_is_global_scale(ensemble->partition, ensemble->model, i) &&
            fit_proposal(window, i).width > 0)
            LIST_PUSH(ensemble->job, made.scales, fit_proposal(window, i));
        if (partition_is_loose_interval(ensemble->partition, ensemble->model, i))
            LIST_PUSH(ensemble->job, made.intervals, i);
    }
    ensemble->long_steps =
        made.scales.count + made.intervals.count ? JOB_KEEP(ensemble->job, made) : NULL;
}

/* The ratio is the log density of proposing the way back, less that of the way there. */
static void try_value(chain *chain, size_t element, double value, double log_ratio) {
    const centring *centring = chain->kernel.centring;
    point *here = chain->here, *trial = chain_spare_point(chain, chain_point_bit(chain, here));
    double *changed = centring ? trial->coordinates : trial->position;
    memcpy(changed, centring ? here->coordinates : here->position, chain->stride * sizeof *changed);
    changed[element] = value;
    if (centring)
        log_ratio += centring_apply(centring, changed, trial->position, chain->centring_scratch);
    if (!isfinite(log_ratio) || !chain_try(chain, trial) ||
        !(log(random_uniform(&chain->random)) < trial->lp + log_ratio + here->potential))
        return;
    chain->here = trial;
    chain_settle(chain);
}

static double coordinate(const chain *chain, size_t element) {
    return (chain->kernel.centring ? chain->here->coordinates : chain->here->position)[element];
}

static double random_logistic(random_stream *random) {
    double share = random_uniform(random);
    return log(share / (1 - share));
}

static double log_logistic(double value) {
    return -fabs(value) - 2 * log1p(exp(-fabs(value)));
}

static double log_proposal(const scale_proposal *scale, double value) {
    double near = (value - scale->centre) / scale->width, far_width = fmax(FAR_WIDTH, scale->width);
    return log(exp(-0.5 * near * near) / (sqrt(2 * M_PI) * scale->width) +
               exp(log_logistic((value - scale->centre) / far_width)) / far_width);
}

static void move_scale(chain *chain, const scale_proposal *scale) {
    double step = random_below(&chain->random, 2)
                      ? scale->width * random_normal(&chain->random)
                      : fmax(FAR_WIDTH, scale->width) * random_logistic(&chain->random);
    try_value(chain, scale->element, scale->centre + step,
              log_proposal(scale, coordinate(chain, scale->element)) -
                  log_proposal(scale, scale->centre + step));
}

/* A bounded position is a logit, so a logistic draw is uniform on the interval. */
static void move_in_interval(chain *chain, size_t element) {
    double before = coordinate(chain, element);
    double after = random_below(&chain->random, 2) ? -before : random_logistic(&chain->random);
    try_value(chain, element, after, log_logistic(before) - log_logistic(after));
}

/* With many scales each still needs some tries, but the total is capped by the kernel's cost. */
static size_t scale_tries(const long_steps *steps) {
    return MIN(steps->scales.count, MOST_KERNEL_COSTS * STEPS_A_TRY * steps->tries);
}

void long_steps_move(const long_steps *steps, chain *chain) {
    for (size_t k = 0; k < scale_tries(steps); k++)
        move_scale(chain, &steps->scales.items[random_below(&chain->random, steps->scales.count)]);
    size_t count = steps->intervals.count;
    for (size_t k = 0; k < MIN(TRIES_OF_INTERVALS * steps->tries, 2 * count); k++)
        move_in_interval(chain, steps->intervals.items[random_below(&chain->random, count)]);
    chain->stats[STAT_LP] = chain->here->lp;
}

void long_steps_transfer(archive *archive, ensemble *ensemble) {
    size_t dimension = ensemble->model->dimension;
    if (archive->is_first_format || !archive_number(archive, ensemble->long_steps != NULL, 1))
        return;
    if (archive->is_loading)
        ensemble->long_steps = JOB_NEW(archive->job, long_steps);
    long_steps *steps = ensemble->long_steps;
    assert(steps);
    ARCHIVE_COUNT(archive, steps->tries, 1 << SAMPLING_DEPTH_LIMIT);
    ARCHIVE_LIST(archive, steps->scales, 3);
    for (scale_proposal *s = steps->scales.items; s < steps->scales.items + steps->scales.count;
         s++) {
        archive_place(archive, &s->element, dimension);
        archive_real(archive, &s->centre);
        archive_real(archive, &s->width);
    }
    ARCHIVE_LIST(archive, steps->intervals, 1);
    for (size_t k = 0; k < steps->intervals.count; k++)
        archive_place(archive, &steps->intervals.items[k], dimension);
}
