/* The model's density has the Jacobian of every transform. The latent values need theirs, since an
 * integral must not depend on the coordinates. The hyperparameters' is taken off again, so that the
 * mode is that of the declared values. The search for peaks runs with it left on: it then cannot
 * get lost where the density levels off towards a scale of zero, and it ends within about a
 * standard deviation of the mode. */
#include "runtime/optimum/marginal_density.h"

#include "base/printable.h"
#include "runtime/chain/climb.h"
#include "runtime/marginal/peaks.h"
#include "runtime/optimum/estimation.h"
#include "runtime/sampling/sampling.h"

#include <string.h>

enum { MOST_REFITS = 8, LEAST_REFITS_IN_NOISE = 3 };
/* In operations: the most that one Hessian may take, of the hundreds that a search needs; and the
 * work after which a search that has found a peak takes no further start. */
#define MOST_HESSIAN_COST 3e9
#define MOST_WORK_ON_STARTS 3e9
/* A fit measures the volume before its last step, so the error in that is of the order of the root
 * of the step's gain. The second figure is for a gradient whose rounding forbids the first. */
#define SETTLED_GAIN 1e-16
#define NOISY_GAIN 1e-10
/* In log density, at a typical draw of the latent values. It grows with their number. */
#define MOST_MISFIT 4.0
#define MOST_MISFIT_EACH 0.25

static double level_of(marginal_density *d, const laplace *fit) {
    point *place = d->jacobian->here;
    memcpy(place->position, fit->mode.position, d->climber.chain->stride * sizeof(double));
    bool is_valid = chain_density(d->jacobian, place);
    estimation_check(d->climber.job, d->jacobian);
    if (!is_valid)
        return -INFINITY;
    return laplace_log_mass(fit) +
           0.5 * log(2 * M_PI) * (double)d->climber.partition->latent_count - place->lp;
}

/* Differences of the density need more digits than one fit gives, so it is fitted again from its
 * own mode. A normal's volume is the same from anywhere, and only a long step loses digits. */
static double settle(marginal_density *d, const double *hypers, latent_point from) {
    d->trial_level = -INFINITY;
    for (int fits = 1; fits <= MOST_REFITS; fits++, from = d->climber.trial->mode) {
        bool is_fitted = laplace_fit(d->climber.space, d->climber.trial, hypers, from);
        estimation_check(d->climber.job, d->climber.chain);
        if (!is_fitted || (!d->climber.trial->is_sound && fits > 1))
            break;
        double most_gain = fits > LEAST_REFITS_IN_NOISE ? NOISY_GAIN : SETTLED_GAIN;
        if (d->climber.trial->is_sound &&
            d->climber.trial->predicted_gain < (d->climber.partition->is_normal ? 1 : most_gain))
            return d->trial_level = level_of(d, d->climber.trial);
    }
    return d->trial_level;
}

double marginal_density_try(marginal_density *density, const double *direction, double length) {
    hyper_vector hypers = {0};
    for (size_t j = 0; j < density->climber.partition->hyper_count; j++)
        hypers[j] = density->climber.here->hypers[j] + length * direction[j];
    return settle(density, hypers, density->climber.here->mode);
}

void marginal_density_take_trial(marginal_density *density) {
    marginal_take_trial(&density->climber);
    density->level = density->trial_level;
}

/* Trial points hide a lack of memory, which must not be blamed on the model. */
static void check_memory(job *job, const model *model) {
    job_require_memory(job, !model->count_shortages || !model->count_shortages(model));
}

static _Noreturn void fail_to_integrate(job *job, const model *model) {
    check_memory(job, model);
    job_fail(job, "error: Laplace's method cannot integrate out the latent values, since their "
                  "density has no smooth peak that is near to normal\nThis is usual if the data "
                  "and priors leave some undetermined, or if a prior has a corner, as "
                  "double_exponential does. Use 'mcmcc fit'.");
}

void marginal_density_check(marginal_density *d, uint64_t seed) {
    random_stream random = random_seeded(seed, 1, RANDOM_SEARCH);
    bool holds = laplace_is_smooth(d->climber.space, d->climber.here) &&
                 laplace_is_precise(d->climber.space, d->climber.here) &&
                 laplace_misfit(d->climber.space, d->climber.here, &random) <
                     MOST_MISFIT + MOST_MISFIT_EACH * (double)d->climber.partition->latent_count;
    estimation_check(d->climber.job, d->climber.chain);
    if (!holds)
        fail_to_integrate(d->climber.job, d->climber.chain->model);
}

/* Given only some of the scales, the density of the rest would still have its funnels. */
static void refuse_latent_scales(job *job, const model *model, const partition *partition) {
    for (size_t k = 0; k < partition->latent_count; k++)
        if (partition->kinds[partition->latents[k]] >= ELEMENT_COEFFICIENT)
            job_fail(job,
                     "error: with %s, the model has too many hyperparameters for --marginal\nIt "
                     "takes %d scales, correlations and multipliers of latent values. Use 'mcmcc "
                     "fit'.",
                     variable_holding(model->variables, partition->latents[k])->name,
                     MOST_HYPERPARAMETERS);
}

/* A random slope on a wide predictor can start a rate so high that no climb recovers. */
static void prefer_zeros(chain *chain, const partition *partition, const double *initial) {
    point *zeroed = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    for (size_t i = 0; i < chain->model->dimension; i++) {
        bool is_kept = partition->is_held[i] || (initial && !isnan(initial[i]));
        zeroed->position[i] = is_kept ? chain->here->position[i] : 0;
    }
    if (chain_try(chain, zeroed) && zeroed->lp > chain->here->lp)
        chain->here = zeroed;
}

static bool align_nothing(void *context, const double *reference, double *position) {
    (void)context;
    (void)reference;
    (void)position;
    return false;
}

/* Leaves the best peak that the starts lead to as `here`, if there is one. The chain is at the
 * first start. */
static void enter_best_peak(marginal_density *d, random_stream *random,
                            const optimum_options *options) {
    peak_search search = peak_search_new(&d->climber, (aligner){align_nothing, NULL},
                                         random_seeded(options->seed, 0, RANDOM_SEARCH));
    int start = 0;
    do
        peak_search_from(&search, d->climber.chain->here->position, true);
    while ((!search.peaks.count || laplace_work(d->climber.space) < MOST_WORK_ON_STARTS) &&
           estimation_start(d->climber.job, d->climber.chain, random, options, ++start));
    for (const peak *p = search.peaks.items; p < search.peaks.items + search.peaks.count; p++)
        if (settle(d, p->hypers, p->mode) > d->level) {
            marginal_density_take_trial(d);
            memcpy(d->widths, p->widths, sizeof d->widths);
        }
    d->has_rivals = search.peaks.count > 1;
}

marginal_density marginal_density_restarted(const marginal_density *density) {
    marginal_density d = *density;
    d.climber.here = laplace_new(d.climber.job, d.climber.space);
    d.climber.trial = laplace_new(d.climber.job, d.climber.space);
    d.has_rivals = false;
    vector_fill(d.widths, d.climber.partition->hyper_count, 1);
    hyper_vector hypers;
    marginal_gather(d.climber.partition, d.first_start.position, hypers);
    settle(&d, hypers, d.first_start);
    marginal_density_take_trial(&d);
    return d;
}

marginal_density marginal_density_new(job *job, const model *model,
                                      const optimum_options *options) {
    partition *partition = partition_new(job, model);
    refuse_latent_scales(job, model, partition);
    chain *chain = chain_new(job, model, options->seed, 0, 1);
    chain->stop = options->stop;
    chain_set_threads(chain, (size_t)sampling_defaults().threads);
    random_stream random = random_seeded(options->seed, 0, RANDOM_START);
    estimation_start(job, chain, &random, options, 0);
    prefer_zeros(chain, partition, options->initial);

    double *widths = vectors_new(job, 1 + CLIMB_VECTORS, chain->stride);
    vector_fill(widths, model->dimension, 1);
    climb_to_mass(chain, partition->is_held, widths, widths + chain->stride);
    latent_point first = {job_copy(job, chain->here->position, chain->stride, sizeof(double)),
                          widths};
    bool is_planned = partition_plan(job, partition, chain, NULL, MOST_HESSIAN_COST);
    estimation_check(job, chain);
    check_memory(job, model);
    if (!is_planned)
        job_fail(job,
                 "error: the %s latent values are too densely linked to be integrated out in "
                 "reasonable time\nUse 'mcmcc fit'.",
                 printable_count(job, partition->latent_count));

    marginal_density d = {
        *marginal_new(job, partition, chain, INFINITY), .level = -INFINITY, .first_start = first,
        .jacobian = chain_new(job, model->find_jacobian(job, model, partition->is_held), 0, 0, 1)};
    enter_best_peak(&d, &random, options);
    if (!isfinite(d.level))
        d = marginal_density_restarted(&d);
    if (!isfinite(d.level))
        fail_to_integrate(job, model);
    return d;
}
