/* Data augmentation. Multiplying a density by any conditional distribution of a new variable leaves
 * the marginal of the old ones unchanged. The new variable says whether an element is in its spike,
 * with the odds that a normal spike of the measured height and width gives. If those are right,
 * each of its values selects one component of the mixture; if not, only mixing suffers. */
#include "runtime/marginal/spikes.h"

#include "base/scratch.h"
#include "runtime/marginal/partition.h"
#include "runtime/model/conditionals.h"

#include <stdlib.h>
#include <string.h>

enum { IN_SPIKE, IN_SLAB };
#define NUDGE 1e-9
/* In widths of the spike: a place where nothing is left of it. */
#define CLEAR_DISTANCE 12.0
/* As a share of the spike's slope. */
#define MOST_SKEW 0.03
/* The curvature in a spike over that beside it, which includes the data's. Even a blunt spike
 * leaves the slab as a faint shoulder, which short steps seldom enter. Screening allows less. */
#define LEAST_SHARPNESS 2.0
#define SUSPECT_SHARPNESS 1.1

typedef struct {
    size_t element;
    double log_odds, precision; /* The first is at zero. */
} spike;

typedef struct {
    model model;
    const model *base;
    LIST(spike) spikes;
} spiked_model;

static double log_chance(const spike *s, int64_t state, double value, double *slope) {
    double sign = state == IN_SPIKE ? 1 : -1;
    double odds = sign * (s->log_odds - 0.5 * s->precision * value * value);
    double lesser = exp(-fabs(odds));
    *slope = -sign * s->precision * value * (odds > 0 ? lesser : 1) / (1 + lesser);
    return fmin(odds, 0) - log1p(lesser);
}

typedef struct {
    const spiked_model *spiked;
    workspace *base;
    double latest_chance;
    int64_t states[];
} spiked_workspace;

static workspace *workspace_new(const model *model) {
    const spiked_model *spiked = (const spiked_model *)model;
    spiked_workspace *work =
        calloc(1, sizeof *work + (spiked->spikes.count + CACHE_LINE) * sizeof(int64_t));
    if (work && (work->base = spiked->base->workspace_new(spiked->base))) {
        work->spiked = spiked;
        return (workspace *)work;
    }
    free(work);
    return NULL;
}

static void workspace_free(workspace *given) {
    spiked_workspace *work = (void *)given;
    work->spiked->base->workspace_free(work->base);
    free(work);
}

static void set_threads(workspace *given, size_t count) {
    spiked_workspace *work = (void *)given;
    if (work->spiked->base->set_threads)
        work->spiked->base->set_threads(work->base, count);
}

static void set_discrete(workspace *given, const int64_t *values) {
    spiked_workspace *work = (void *)given;
    memcpy(work->states, values, work->spiked->spikes.count * sizeof *values);
}

static double add_chances(const spiked_workspace *work, const double *position, double *gradient) {
    double total = 0, slope;
    for (size_t k = 0; k < work->spiked->spikes.count; k++) {
        const spike *s = &work->spiked->spikes.items[k];
        total += log_chance(s, work->states[k], position[s->element], &slope);
        if (gradient)
            gradient[s->element] += slope;
    }
    return total;
}

static run_status log_density(workspace *given, const double *position, double *lp,
                              double *gradient) {
    spiked_workspace *work = (void *)given;
    run_status status = work->spiked->base->log_density(work->base, position, lp, gradient);
    if (status == RUN_OK)
        *lp += add_chances(work, position, gradient);
    return status;
}

static run_status write_output(workspace *given, const double *position, random_stream *random,
                               double *row) {
    spiked_workspace *work = (void *)given;
    work->latest_chance = add_chances(work, position, NULL);
    return work->spiked->base->write_output(work->base, position, random, row);
}

static double drawn_log_probability(const workspace *given) {
    return -((const spiked_workspace *)given)->latest_chance;
}

static const char *explain(workspace *given) {
    spiked_workspace *work = (void *)given;
    return work->spiked->base->explain(work->base);
}

static const element_kind *classify(job *job, const model *model) {
    const spiked_model *spiked = (const spiked_model *)model;
    element_kind *kinds =
        job_copy(job, spiked->base->classify(job, spiked->base), model->dimension, sizeof *kinds);
    for (const spike *s = spiked->spikes.items; s < spiked->spikes.items + spiked->spikes.count;
         s++)
        kinds[s->element] = MAX(kinds[s->element], ELEMENT_PLAIN_LATENT);
    return kinds;
}

static const prior_sampler *find_prior_sampler(job *job, const model *model) {
    const struct model *base = ((const spiked_model *)model)->base;
    return base->find_prior_sampler(job, base);
}

typedef struct {
    conditionals shown;
    const spiked_model *spiked;
} spiked_conditionals;

typedef struct {
    const spiked_model *spiked;
    double state[];
} spiked_space;

static conditional_space *space_new(const conditionals *all) {
    spiked_space *space =
        calloc(1, sizeof *space + (all->state_size + CACHE_LINE) * sizeof(double));
    if (space)
        space->spiked = ((const spiked_conditionals *)all)->spiked;
    return (conditional_space *)space;
}

static void space_free(conditional_space *space) {
    free(space);
}

static double *state_of(conditional_space *space) {
    return ((spiked_space *)space)->state;
}

static double *prepare(conditional_space *space, size_t update) {
    (void)space;
    (void)update;
    return NULL;
}

static double log_conditional(conditional_space *given, size_t update) {
    const spiked_space *space = (void *)given;
    const spike *s = &space->spiked->spikes.items[update];
    double unused;
    return log_chance(s, (int64_t)space->state[space->spiked->model.dimension + update],
                      space->state[s->element], &unused);
}

static const conditionals *find_conditionals(job *job, const model *model,
                                             conditional_scope scope) {
    (void)scope;
    size_t count = model->discrete_count, *slots = JOB_ARRAY(job, size_t, count);
    update *updates = JOB_ARRAY(job, update, count);
    interval *ranges = JOB_ARRAY(job, interval, count);
    for (size_t k = 0; k < count; k++) {
        slots[k] = model->dimension + k;
        ranges[k] = (interval){IN_SPIKE, IN_SLAB};
        updates[k] = (update){UPDATE_ENUMERATE, .slots = &slots[k], .count = 1, .range = ranges[k]};
    }
    spiked_conditionals made = {{updates, count, model->dimension + count, model->dimension,
                                 JOB_ARRAY(job, state_form, model->variable_count), NULL, ranges,
                                 space_new, space_free, state_of, prepare,
                                 .log_conditional = log_conditional},
                                (const spiked_model *)model};
    return &JOB_KEEP(job, made)->shown;
}

typedef struct {
    const model *base;
    chain *chain;
    LIST(size_t) free; /* The elements that may have a spike. */
    spike *found;      /* For each of those; the precision is zero until one is. */
    double *places, *slopes[3];
    double *middles; /* The mean of the two gradients, in the latest look. */
} spike_finder;

/* Sets half the difference of the gradient between the places and their negatives, and returns the
 * mean of the two densities. */
static double look_both_ways(spike_finder *f, double factor, double *slopes) {
    point *trial = f->chain->here;
    double lp = 0;
    memset(slopes, 0, f->free.count * sizeof *slopes);
    memset(f->middles, 0, f->free.count * sizeof *f->middles);
    for (int side = -1; side <= 1; side += 2) {
        for (size_t k = 0; k < f->free.count; k++)
            trial->position[f->free.items[k]] = side * factor * f->places[k];
        if (!chain_try(f->chain, trial))
            return NAN;
        for (size_t k = 0; k < f->free.count; k++) {
            slopes[k] += side * trial->gradient[f->free.items[k]] / 2;
            f->middles[k] += trial->gradient[f->free.items[k]] / 2;
        }
        lp += trial->lp / 2;
    }
    return lp;
}

/* Clear of a spike the gradient is linear again, and far less steep. A heavy tail's is not linear.
 */
static bool has_spike_shape(const spike_finder *f, size_t k, double curvature) {
    double near = -f->slopes[1][k] / f->places[k], far = -f->slopes[2][k] / (2 * f->places[k]);
    return near > 0 && fabs(far - near) < 0.1 * near && curvature > LEAST_SHARPNESS * near;
}

/* Data can make a bump too, as for a mixture's mean, but not one that is centred on zero. */
static bool is_centred(spike_finder *f, size_t k, double curvature, double slope_at_zero) {
    for (int widths = 1; widths < CLEAR_DISTANCE; widths *= 2) {
        f->places[k] = widths / sqrt(curvature);
        if (isnan(look_both_ways(f, 1, f->slopes[0])) ||
            !(fabs(f->middles[k] - slope_at_zero) < MOST_SKEW * curvature * f->places[k]))
            return false;
    }
    return true;
}

static void measure_spike(spike_finder *f, size_t k) {
    memset(f->places, 0, f->free.count * sizeof *f->places);
    f->places[k] = NUDGE;
    double top = look_both_ways(f, 1, f->slopes[0]), curvature = -f->slopes[0][k] / NUDGE;
    double slope_at_zero = f->middles[k];
    double place = f->places[k] = CLEAR_DISTANCE / sqrt(curvature);
    double lp = look_both_ways(f, 1, f->slopes[1]), slab = -f->slopes[1][k] / place;
    double height = top - lp - 0.5 * slab * place * place;
    if (isfinite(look_both_ways(f, 2, f->slopes[2])) && has_spike_shape(f, k, curvature) &&
        height > 0.1 && is_centred(f, k, curvature, slope_at_zero))
        f->found[k] = (spike){f->free.items[k], height + log(-expm1(-height)),
                              (curvature - slab) / -expm1(-height)};
}

/* A few gradients screen all the elements at once. */
static void screen(spike_finder *f, job *scratch) {
    vector_fill(f->places, f->free.count, NUDGE);
    if (isnan(look_both_ways(f, 1, f->slopes[0])))
        return;
    for (size_t k = 0; k < f->free.count; k++)
        f->places[k] = f->slopes[0][k] < 0 ? CLEAR_DISTANCE * sqrt(-NUDGE / f->slopes[0][k]) : 0;
    if (isnan(look_both_ways(f, 1, f->slopes[1])))
        return;
    LIST(size_t) suspects = {0};
    for (size_t k = 0; k < f->free.count; k++)
        if (f->found[k].precision == 0 && f->places[k] > 0 &&
            -f->slopes[0][k] / NUDGE > SUSPECT_SHARPNESS * fabs(f->slopes[1][k]) / f->places[k])
            LIST_PUSH(scratch, suspects, k);
    for (size_t i = 0, misses = 0; i < suspects.count && misses < 3 + i / 2; i++) {
        measure_spike(f, suspects.items[i]);
        misses += f->found[suspects.items[i]].precision == 0;
    }
}

static void find_spikes(job *scratch, void *context) {
    spike_finder *f = context;
    const element_kind *kinds = partition_new(scratch, f->base)->kinds;
    f->chain = chain_new(scratch, f->base, 0, 0, 1);
    f->places = JOB_ARRAY(scratch, double, f->free.count);
    f->middles = JOB_ARRAY(scratch, double, f->free.count);
    for (size_t k = 0; k < COUNT_OF(f->slopes); k++)
        f->slopes[k] = JOB_ARRAY(scratch, double, f->free.count);
    for (size_t k = 0; k < INDICATORS_SCALE_COUNT; k++) {
        indicators_set_trial_position(f->base, kinds, k, f->chain->here->position);
        screen(f, scratch);
    }
}

/* Only a term with no name, or the user's own, can be a mixture. */
static bool has_opaque_prior(const model *model, size_t variable) {
    for (const model_term *t = model->terms; t < model->terms + model->term_count; t++)
        for (size_t k = 0; !t->is_observed && !t->is_plain && k < t->dependency_count; k++)
            if (t->dependencies[k] == variable)
                return true;
    return false;
}

const model *spikes_add_indicators(job *job, const model *base, const indicators **added) {
    spike_finder f = {.base = base};
    for (size_t v = 0; v < base->variable_count; v++) {
        const model_variable *variable = &base->variables[v];
        if (variable_is_continuous(variable) && !variable_is_bounded(variable) &&
            has_opaque_prior(base, v))
            for (size_t i = 0; i < variable->position_count; i++)
                LIST_PUSH(job, f.free, variable->position_offset + i);
    }
    if (f.free.count == 0 || !indicators_are_few(base, f.free.count))
        return NULL;
    f.found = JOB_ARRAY(job, spike, f.free.count);
    scratch_run(job, find_spikes, &f);
    spiked_model *made = JOB_NEW(job, spiked_model);
    for (size_t k = 0; k < f.free.count; k++)
        if (f.found[k].precision > 0)
            LIST_PUSH(job, made->spikes, f.found[k]);
    if (made->spikes.count == 0)
        return NULL;
    indicators hidden = {JOB_ARRAY(job, indicator, made->spikes.count), made->spikes.count, true,
                         true};
    for (size_t k = 0; k < hidden.count; k++)
        hidden.items[k] = (indicator){k, IN_SPIKE, 2};
    *added = JOB_KEEP(job, hidden);
    made->base = base;
    made->model =
        (model){base->name,
                base->dimension,
                hidden.count,
                base->output_count,
                base->variables,
                base->variable_count,
                base->terms,
                base->term_count,
                base->takes_turns,
                base->gradient_cost + 60 * (double)hidden.count,
                .workspace_new = workspace_new,
                .workspace_free = workspace_free,
                .set_threads = set_threads,
                .log_density = log_density,
                .write_output = write_output,
                .classify = base->classify ? classify : NULL,
                .find_conditionals = find_conditionals,
                .set_discrete = set_discrete,
                .drawn_log_probability = drawn_log_probability,
                .find_prior_sampler = base->find_prior_sampler ? find_prior_sampler : NULL,
                .explain = explain};
    return &made->model;
}
