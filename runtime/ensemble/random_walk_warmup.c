#include "runtime/ensemble/random_walk_warmup.h"

#include "runtime/chain/metric_matrix.h"
#include "runtime/chain/random_walk.h"
#include "runtime/chain/step_size.h"

#include <math.h>
#include <string.h>

/* Iterations of each chain. */
enum { SWEEPS = 60, FIRST_WINDOW_LIMIT = 1000, CLOSING_LENGTH = 400 };
enum { LEAST_WINDOWS = 3, MOST_WINDOWS = 8 };
/* The best step for a standard normal, times the root of its dimension. */
#define BEST_STEP 2.38
/* The windows end once no width changes by more than this factor. */
#define SETTLED_CHANGE 1.25

/* What one chain learns in a round. It is the kernel's context, and so begins with the walk. */
typedef struct {
    walk walk;
    step_tuner *tuners; /* One for each element, in sweeps. */
    double count, *origin, *deviation, *sums;
    double *products; /* A padded row for each element or, past the limit, only the diagonal. */
} walk_statistics;

static walk_statistics *tally_of(const member *member) {
    return member->chain->kernel.context;
}

static size_t dimension_of(const warmup *warmup) {
    return warmup->ensemble->model->dimension;
}

static size_t product_rows(size_t dimension) {
    return dimension <= METRIC_MATRIX_LIMIT ? dimension : 1;
}

static void transfer_tally(archive *archive, chain *chain) {
    walk_statistics *tally = chain->kernel.context;
    size_t dimension = chain->model->dimension;
    for (size_t k = 0; k < dimension; k++)
        step_tuner_transfer(archive, &tally->tuners[k]);
    archive_real(archive, &tally->count);
    archive_reals(archive, tally->origin, dimension);
    archive_reals(archive, tally->sums, dimension);
    for (size_t k = 0; k < product_rows(dimension); k++)
        archive_reals(archive, tally->products + k * chain->stride, dimension);
}

/* Gelman, Roberts and Gilks (1996) for Metropolis; Agrawal and others (2023) for Barker. */
static double target_accept(const sampling_options *options, size_t moved) {
    if (options->target_accept > 0)
        return options->target_accept;
    bool uses_barker = sampler_of(options)->uses_barker;
    if (moved == 1)
        return uses_barker ? 0.27 : 0.44;
    return uses_barker ? 0.158 : 0.234;
}

/* Unlike a leapfrog step, a walk's step has no length at which it must fail. */
static step_tuner unlimited_tuner(const warmup *warmup, double step, size_t moved) {
    double target = target_accept(warmup->ensemble->options, moved);
    step_tuner tuner = step_tuner_new(&(kernel){.step = step}, target, warmup->round_gain);
    tuner.log_limit = tuner.log_centre + 20;
    return tuner;
}

static void begin_scales(member *member, const void *context) {
    for (size_t k = 0; k < dimension_of(context); k++)
        tally_of(member)->tuners[k] = unlimited_tuner(context, member->own_metric.scales[k], 1);
}

static bool tune_scales(member *member, const void *context) {
    walk_statistics *tally = tally_of(member);
    for (size_t k = 0; k < dimension_of(context); k++)
        member->own_metric.scales[k] = step_tuner_update(&tally->tuners[k], tally->walk.accepts[k]);
    return warmup_save(member, context);
}

static void end_scales(member *member, const void *context) {
    for (size_t k = 0; k < dimension_of(context); k++)
        member->own_metric.scales[k] = step_tuner_result(&tally_of(member)->tuners[k]);
}

/* Measuring from the first draw keeps the sums from cancelling. */
static void tally_add(walk_statistics *tally, const chain *chain) {
    size_t dimension = chain->model->dimension;
    double *deviation = tally->deviation;
    for (size_t k = 0; k < dimension; k++) {
        double coordinate = walk_coordinate(&tally->walk.elements[k], chain->here->position[k]);
        tally->origin[k] = tally->count == 0 ? coordinate : tally->origin[k];
        tally->sums[k] += deviation[k] = coordinate - tally->origin[k];
    }
    for (size_t k = 0; k < dimension; k++)
        if (product_rows(dimension) == dimension)
            vector_add_scaled(tally->products + k * chain->stride, deviation[k], deviation,
                              chain->stride);
        else
            tally->products[k] += deviation[k] * deviation[k];
    tally->count++;
}

static void begin_jointly(member *member, const void *context) {
    const chain *chain = member->chain;
    size_t dimension = dimension_of(context);
    tally_of(member)->count = 0;
    memset(tally_of(member)->sums, 0,
           (1 + product_rows(dimension)) * chain->stride * sizeof(double));
    member->tuner = unlimited_tuner(context, chain->kernel.step, dimension);
}

static bool tune_jointly(member *member, const void *context) {
    chain *chain = member->chain;
    chain->kernel.step = step_tuner_update(&member->tuner, chain->stats[STAT_ACCEPT]);
    /* Draws that are closer together than this are nearly the same. */
    if ((member->iterations - 1) % (long)(dimension_of(context) / 2 + 1) == 0)
        tally_add(tally_of(member), chain);
    return warmup_save(member, context);
}

/* Each chain is measured from its own mean, so that chains in different modes do not inflate it. */
static double covariance_of(const ensemble *ensemble, size_t i, size_t j) {
    size_t dimension = ensemble->model->dimension;
    size_t entry = product_rows(dimension) == dimension ? i * vector_stride(dimension) + j : i;
    double scatter = 0, count = 0;
    for (size_t c = 0; c < ensemble->count; c++) {
        const walk_statistics *tally = tally_of(&ensemble->members[c]);
        scatter += tally->products[entry] - tally->sums[i] * tally->sums[j] / tally->count;
        count += tally->count;
    }
    return scatter / count;
}

/* Blends the window's covariance with the old one, which counts for as many independent draws as
 * there are elements. NULL if the result is singular. */
static const metric *fit_metric(const ensemble *ensemble, const metric *old) {
    size_t dimension = old->dimension, stride = old->stride;
    double independent =
        0.3 * (double)ensemble->round.length * (double)ensemble->count / (double)dimension;
    double share = independent / (independent + (double)dimension);
    if (product_rows(dimension) < dimension) {
        metric fitted = metric_new(ensemble->job, dimension, 0);
        share = independent / (independent + 5);
        for (size_t i = 0; i < dimension; i++)
            fitted.scales[i] = sqrt(share * covariance_of(ensemble, i, i) +
                                    (1 - share) * old->scales[i] * old->scales[i]);
        return JOB_KEEP(ensemble->job, fitted);
    }
    double *rows = vectors_new(ensemble->job, dimension + 2, stride);
    double *unit = rows + dimension * stride, *column = unit + stride;
    for (size_t k = 0; k < dimension; k++) {
        unit[k] = 1;
        metric_colour(old, unit, column);
        unit[k] = 0;
        for (size_t i = 0; i < dimension; i++) {
            vector_add_scaled(rows + i * stride, (1 - share) * column[i], column, stride);
            rows[i * stride + k] += share * covariance_of(ensemble, i, k);
        }
    }
    return metric_of_covariance(ensemble->job, rows, dimension);
}

static void share_kernel(warmup *warmup, const metric *metric, double step) {
    ensemble *ensemble = warmup->ensemble;
    warmup->shared.metric = metric;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->is_pooled = true;
        m->chain->kernel.move = walk_move;
        m->chain->kernel.metric = metric;
        m->chain->kernel.step = step;
    }
}

/* Returns whether the widths have settled. */
static bool refit(warmup *warmup) {
    const metric *old = warmup->shared.metric, *fitted = fit_metric(warmup->ensemble, old);
    if (!fitted)
        return false;
    const chain *first = warmup->ensemble->members[0].chain;
    /* Keeping the volume of the proposal keeps its acceptance, roughly. */
    double growth =
        (metric_log_volume(fitted) - metric_log_volume(old)) / (double)dimension_of(warmup);
    share_kernel(warmup, fitted, first->kernel.step * exp(-growth));
    bool has_settled = true;
    for (size_t i = 0; i < dimension_of(warmup); i++)
        has_settled &= fabs(log(fitted->scales[i] / old->scales[i])) < log(SETTLED_CHANGE);
    return has_settled;
}

/* Gives every chain the geometric mean of their scales. */
static void pool_scales(const warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    for (size_t k = 0; k < dimension_of(warmup); k++) {
        double log_sum = 0;
        for (size_t c = 0; c < ensemble->count; c++)
            log_sum += log(ensemble->members[c].own_metric.scales[k]);
        for (size_t c = 0; c < ensemble->count; c++)
            ensemble->members[c].own_metric.scales[k] = exp(log_sum / (double)ensemble->count);
    }
}

static void plan(warmup *warmup, warmup_stage stage, long length, double gain) {
    warmup->round_gain = gain;
    warmup_plan_round(warmup, stage, length,
                      MAX(warmup->ensemble->options->warmup, warmup->iterations + length));
}

static long closing_length(const warmup *warmup) {
    long given = warmup->ensemble->options->warmup;
    return given == SAMPLING_AUTOMATIC ? CLOSING_LENGTH : given / 4;
}

/* What a given length leaves before the closing round, or else SAMPLING_AUTOMATIC. */
static long iterations_left(const warmup *warmup) {
    long given = warmup->ensemble->options->warmup;
    return given == SAMPLING_AUTOMATIC
               ? given
               : MAX(given - closing_length(warmup) - warmup->iterations, 0);
}

/* The windows double. Given a length, they fill it; otherwise they go on while the widths change.
 */
static void plan_window(warmup *warmup, long length, bool has_settled) {
    long left = iterations_left(warmup);
    if (left == 0 || (left < 0 && warmup->round >= (has_settled ? LEAST_WINDOWS : MOST_WINDOWS))) {
        plan(warmup, STAGE_WALK_CLOSE, closing_length(warmup), 1);
        return;
    }
    warmup->round++;
    plan(warmup, STAGE_WALK_WINDOW, left > 0 && 3 * length > left ? left : length, 1.5);
}

static void after_sweeps(warmup *warmup) {
    if (warmup->ensemble->options->avoids_blocks) {
        long left = iterations_left(warmup);
        plan(warmup, STAGE_WALK_MORE_SWEEPS, left < 0 ? CLOSING_LENGTH : left, 2);
        return;
    }
    size_t dimension = dimension_of(warmup);
    pool_scales(warmup);
    share_kernel(warmup, warmup->shared.metric, BEST_STEP / sqrt((double)dimension));
    plan_window(warmup, MIN(50 + 25 * (long)dimension, FIRST_WINDOW_LIMIT), false);
}

static round_steps steps_of(warmup_stage stage) {
    if (stage == STAGE_WALK_BURN_IN)
        return (round_steps){.after_move = warmup_save};
    if (stage == STAGE_WALK_WINDOW || stage == STAGE_WALK_CLOSE)
        return (round_steps){begin_jointly, tune_jointly, warmup_end_tuning};
    return (round_steps){begin_scales, tune_scales, end_scales};
}

static void finish(warmup *warmup) {
    if (warmup->stage == STAGE_WALK_LAST_SWEEPS)
        pool_scales(warmup);
    for (size_t c = 0; c < warmup->ensemble->count; c++)
        warmup->ensemble->members[c].chain->kernel.transfer_context = NULL;
    warmup->stage = STAGE_TUNED;
}

bool walk_warmup_advance(warmup *warmup) {
    long length = warmup->ensemble->round.length;
    round_steps steps = steps_of(warmup->stage);
    if (length > 0 && !warmup_round(warmup, &steps))
        return false;
    if (warmup->stage == STAGE_WALK_SWEEPS)
        after_sweeps(warmup);
    else if (warmup->stage == STAGE_WALK_MORE_SWEEPS)
        plan(warmup, STAGE_WALK_LAST_SWEEPS, closing_length(warmup), 1);
    else if (warmup->stage == STAGE_WALK_WINDOW)
        plan_window(warmup, MAX(2 * length, 1),
                    refit(warmup)); /* A damaged checkpoint may give a length of 0. */
    else
        finish(warmup);
    return true;
}

void walk_warmup_equip(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    job *job = ensemble->job;
    size_t dimension = dimension_of(warmup), stride = vector_stride(dimension);
    const walk_element *elements = walk_elements(job, ensemble->model, ensemble->options->proposal);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        double *vectors = vectors_new(job, 4 + product_rows(dimension), stride);
        walk_statistics made = {
            .walk = {elements, sampler_of(ensemble->options)->uses_barker, vectors},
            .tuners = JOB_ARRAY(job, step_tuner, dimension),
            .origin = vectors + stride,
            .deviation = vectors + 2 * stride,
            .sums = vectors + 3 * stride,
            .products = vectors + 4 * stride};
        m->chain->kernel =
            (kernel){.context = JOB_KEEP(job, made),
                     .transfer_context = warmup->stage == STAGE_TUNED ? NULL : transfer_tally};
    }
}

/* The climb leaves widths of the position, which the walk may not step in. */
static void prepare(const sampling_options *options, member *member) {
    const walk_element *elements = tally_of(member)->walk.elements;
    bool is_fixed = options->step_size > 0;
    for (size_t k = 0; k < member->own_metric.dimension; k++) {
        double position = member->chain->here->position[k], *scale = &member->own_metric.scales[k];
        double width = fabs(walk_coordinate(&elements[k], position + fmin(*scale, 1)) -
                            walk_coordinate(&elements[k], position)) *
                       fmax(*scale, 1);
        *scale = is_fixed || !isnormal(width) ? 1 : width;
    }
    kernel *kernel = &member->chain->kernel;
    kernel->move = is_fixed && !options->avoids_blocks ? walk_move : walk_sweep;
    kernel->metric = &member->own_metric;
    kernel->step = is_fixed ? options->step_size : BEST_STEP;
}

void walk_warmup_plan(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    const sampling_options *options = ensemble->options;
    bool is_given = options->warmup != SAMPLING_AUTOMATIC;
    walk_warmup_equip(warmup);
    for (size_t c = 0; c < ensemble->count; c++)
        prepare(options, &ensemble->members[c]);
    if (options->step_size > 0)
        plan(warmup, STAGE_WALK_BURN_IN, is_given ? options->warmup : CLOSING_LENGTH, 0);
    else
        plan(warmup, STAGE_WALK_SWEEPS, is_given ? MIN(options->warmup / 8, SWEEPS) : SWEEPS, 4);
}
