#include "runtime/sampling/walk_warmup.h"

#include "runtime/sampling/metric_matrix.h"
#include "runtime/sampling/step_size.h"
#include "runtime/sampling/walk.h"

#include <math.h>
#include <string.h>

/* Iterations of each chain. */
enum { SWEEPS = 60, FIRST_WINDOW_LIMIT = 1000, CLOSING_LENGTH = 400 };
enum { LEAST_WINDOWS = 3, MOST_WINDOWS = 8 };
/* The best step for a standard normal, times the root of its dimension. */
#define BEST_STEP 2.38
/* The windows end once no width changes by more than this factor. */
#define SETTLED_CHANGE 1.25

/* What one chain learns in a round. */
typedef struct {
    step_tuner *tuners; /* One for each element, in sweeps. */
    double count, *origin, *deviation, *sums;
    double *products; /* A padded row for each element or, past the limit, only the diagonal. */
} tally;

typedef struct {
    warmup *warmup;
    size_t dimension, stride, product_rows;
    tally *tallies;
    long length; /* Of the present round. */
    double gain;
} tuning;

/* Gelman, Roberts and Gilks (1996) for Metropolis; Agrawal and others (2023) for Barker. */
static double target_accept(const sampling_options *options, size_t moved) {
    if (options->target_accept > 0)
        return options->target_accept;
    bool uses_barker = options->sampler == SAMPLER_BARKER;
    if (moved == 1)
        return uses_barker ? 0.27 : 0.44;
    return uses_barker ? 0.158 : 0.234;
}

/* Unlike a leapfrog step, a walk's step has no length at which it must fail. */
static step_tuner unlimited_tuner(const tuning *tuning, double step, size_t moved) {
    double target = target_accept(tuning->warmup->ensemble->options, moved);
    step_tuner tuner = step_tuner_new(&(kernel){.step = step}, target, tuning->gain);
    tuner.log_limit = tuner.log_anchor + 20;
    return tuner;
}

static void burn_in(member *member, const void *context) {
    const tuning *tuning = context;
    for (long i = 0; i < tuning->length && member_move(member); i++)
        warmup_save(tuning->warmup, member, i);
}

static void tune_scales(member *member, const void *context) {
    const tuning *tuning = context;
    const walk *walk = member->chain->kernel.context;
    step_tuner *tuners = tuning->tallies[member->index].tuners;
    double *scales = member->own_metric.scales;
    for (size_t k = 0; k < tuning->dimension; k++)
        tuners[k] = unlimited_tuner(tuning, scales[k], 1);
    for (long i = 0; i < tuning->length && member_move(member); i++) {
        warmup_save(tuning->warmup, member, i);
        for (size_t k = 0; k < tuning->dimension; k++)
            scales[k] = step_tuner_update(&tuners[k], walk->accepts[k]);
    }
    for (size_t k = 0; k < tuning->dimension; k++)
        scales[k] = step_tuner_result(&tuners[k]);
}

/* Measuring from the first draw keeps the sums from cancelling. */
static void tally_add(const tuning *tuning, tally *tally, const chain *chain) {
    const walk *walk = chain->kernel.context;
    double *deviation = tally->deviation;
    for (size_t k = 0; k < tuning->dimension; k++) {
        double coordinate = walk_coordinate(&walk->elements[k], chain->here->position[k]);
        tally->origin[k] = tally->count == 0 ? coordinate : tally->origin[k];
        tally->sums[k] += deviation[k] = coordinate - tally->origin[k];
    }
    for (size_t k = 0; k < tuning->dimension; k++)
        if (tuning->product_rows == tuning->dimension)
            vector_add_scaled(tally->products + k * tuning->stride, deviation[k], deviation,
                              tuning->stride);
        else
            tally->products[k] += deviation[k] * deviation[k];
    tally->count++;
}

static void tune_jointly(member *member, const void *context) {
    const tuning *tuning = context;
    chain *chain = member->chain;
    tally *tally = &tuning->tallies[member->index];
    tally->count = 0;
    memset(tally->sums, 0, (1 + tuning->product_rows) * tuning->stride * sizeof(double));
    step_tuner tuner = unlimited_tuner(tuning, chain->kernel.step, tuning->dimension);
    for (long i = 0; i < tuning->length && member_move(member); i++) {
        warmup_save(tuning->warmup, member, i);
        chain->kernel.step = step_tuner_update(&tuner, chain->stats[STAT_ACCEPT]);
        /* Draws that are closer together than this are nearly the same. */
        if (i % (long)(tuning->dimension / 2 + 1) == 0)
            tally_add(tuning, tally, chain);
    }
    chain->kernel.step = step_tuner_result(&tuner);
}

static bool run_round(tuning *tuning, void (*round)(member *, const void *), long length,
                      double gain) {
    warmup *warmup = tuning->warmup;
    long planned = MAX(warmup->ensemble->options->warmup, warmup->iterations + length);
    tuning->length = length;
    tuning->gain = gain;
    return length == 0 || warmup_round(warmup, length, planned, round, tuning);
}

/* Each chain is measured from its own mean, so that chains in different modes do not inflate it. */
static double covariance_of(const tuning *tuning, size_t i, size_t j) {
    size_t entry = tuning->product_rows == tuning->dimension ? i * tuning->stride + j : i;
    double scatter = 0, count = 0;
    for (size_t c = 0; c < tuning->warmup->ensemble->count; c++) {
        const tally *tally = &tuning->tallies[c];
        scatter += tally->products[entry] - tally->sums[i] * tally->sums[j] / tally->count;
        count += tally->count;
    }
    return scatter / count;
}

/* Blends the window's covariance with the old one, which counts for as many independent draws as
 * there are elements. NULL if the result is singular. */
static const metric *fit_metric(const tuning *tuning, const metric *old) {
    const ensemble *ensemble = tuning->warmup->ensemble;
    size_t dimension = tuning->dimension, stride = tuning->stride;
    double independent = 0.3 * (double)tuning->length * (double)ensemble->count / (double)dimension;
    double share = independent / (independent + (double)dimension);
    if (tuning->product_rows < dimension) {
        metric fitted = metric_new(ensemble->job, dimension, 0);
        share = independent / (independent + 5);
        for (size_t i = 0; i < dimension; i++)
            fitted.scales[i] = sqrt(share * covariance_of(tuning, i, i) +
                                    (1 - share) * old->scales[i] * old->scales[i]);
        return job_copy(ensemble->job, &fitted, 1, sizeof fitted);
    }
    double *rows = vectors_new(ensemble->job, dimension + 2, stride);
    double *unit = rows + dimension * stride, *column = unit + stride;
    for (size_t k = 0; k < dimension; k++) {
        unit[k] = 1;
        metric_colour(old, unit, column);
        unit[k] = 0;
        for (size_t i = 0; i < dimension; i++) {
            vector_add_scaled(rows + i * stride, (1 - share) * column[i], column, stride);
            rows[i * stride + k] += share * covariance_of(tuning, i, k);
        }
    }
    return metric_of_covariance(ensemble->job, rows, dimension);
}

static void share_kernel(const tuning *tuning, const metric *metric, double step) {
    ensemble *ensemble = tuning->warmup->ensemble;
    tuning->warmup->shared.metric = metric;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->is_pooled = true;
        m->chain->kernel.move = walk_move;
        m->chain->kernel.metric = metric;
        m->chain->kernel.step = step;
    }
}

/* Returns whether the widths have settled. */
static bool refit(const tuning *tuning) {
    const metric *old = tuning->warmup->shared.metric, *fitted = fit_metric(tuning, old);
    if (!fitted)
        return false;
    const chain *first = tuning->warmup->ensemble->members[0].chain;
    /* Keeping the volume of the proposal keeps its acceptance, roughly. */
    double growth =
        (metric_log_volume(fitted) - metric_log_volume(old)) / (double)tuning->dimension;
    share_kernel(tuning, fitted, first->kernel.step * exp(-growth));
    bool has_settled = true;
    for (size_t i = 0; i < tuning->dimension; i++)
        has_settled &= fabs(log(fitted->scales[i] / old->scales[i])) < log(SETTLED_CHANGE);
    return has_settled;
}

/* The windows double. Given a length, they fill it; otherwise they go on while the widths change.
 */
static bool learn_covariance(tuning *tuning, long given) {
    long length = MIN(50 + 25 * (long)tuning->dimension, FIRST_WINDOW_LIMIT);
    for (int count = 1; given != 0; count++, length *= 2) {
        if (given > 0) {
            length = 3 * length > given ? given : length;
            given -= length;
        }
        if (!run_round(tuning, tune_jointly, length, 1.5))
            return false;
        bool has_settled = refit(tuning);
        if (given < 0 && count >= (has_settled ? LEAST_WINDOWS : MOST_WINDOWS))
            break;
    }
    return true;
}

/* Gives every chain the geometric mean of their scales. */
static void pool_scales(const tuning *tuning) {
    ensemble *ensemble = tuning->warmup->ensemble;
    for (size_t k = 0; k < tuning->dimension; k++) {
        double log_sum = 0;
        for (size_t c = 0; c < ensemble->count; c++)
            log_sum += log(ensemble->members[c].own_metric.scales[k]);
        for (size_t c = 0; c < ensemble->count; c++)
            ensemble->members[c].own_metric.scales[k] = exp(log_sum / (double)ensemble->count);
    }
}

static bool adapt(tuning *tuning) {
    const sampling_options *options = tuning->warmup->ensemble->options;
    bool is_given = options->warmup != SAMPLING_AUTOMATIC;
    long sweeps = is_given ? MIN(options->warmup / 8, SWEEPS) : SWEEPS;
    long closing = is_given ? options->warmup / 4 : CLOSING_LENGTH;
    long rest = is_given ? options->warmup - sweeps - closing : SAMPLING_AUTOMATIC;
    if (!run_round(tuning, tune_scales, sweeps, 4))
        return false;
    if (options->avoids_blocks) {
        bool has_run = run_round(tuning, tune_scales, is_given ? rest : closing, 2) &&
                       run_round(tuning, tune_scales, closing, 1);
        pool_scales(tuning);
        return has_run;
    }
    pool_scales(tuning);
    share_kernel(tuning, tuning->warmup->shared.metric,
                 BEST_STEP / sqrt((double)tuning->dimension));
    return learn_covariance(tuning, rest) && run_round(tuning, tune_jointly, closing, 1);
}

/* The climb leaves widths of the position, which the walk may not step in. */
static void prepare(tuning *tuning, member *member, const walk_element *elements) {
    job *job = tuning->warmup->ensemble->job;
    const sampling_options *options = tuning->warmup->ensemble->options;
    bool is_fixed = options->step_size > 0;
    for (size_t k = 0; k < tuning->dimension; k++) {
        double position = member->chain->here->position[k], *scale = &member->own_metric.scales[k];
        double width = fabs(walk_coordinate(&elements[k], position + fmin(*scale, 1)) -
                            walk_coordinate(&elements[k], position)) *
                       fmax(*scale, 1);
        *scale = is_fixed || !isnormal(width) ? 1 : width;
    }
    walk walk = {elements, options->sampler == SAMPLER_BARKER, vectors_new(job, 1, tuning->stride)};
    member->chain->kernel =
        (kernel){.move = is_fixed && !options->avoids_blocks ? walk_move : walk_sweep,
                 .metric = &member->own_metric,
                 .step = is_fixed ? options->step_size : BEST_STEP,
                 .context = job_copy(job, &walk, 1, sizeof walk)};
    double *vectors = vectors_new(job, 3 + tuning->product_rows, tuning->stride);
    tuning->tallies[member->index] =
        (tally){.tuners = JOB_ARRAY(job, step_tuner, tuning->dimension),
                .origin = vectors,
                .deviation = vectors + tuning->stride,
                .sums = vectors + 2 * tuning->stride,
                .products = vectors + 3 * tuning->stride};
}

bool walk_warmup_run(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    const sampling_options *options = ensemble->options;
    size_t dimension = ensemble->model->dimension;
    if (!warmup_begin(warmup))
        return false;
    tuning tuning = {.warmup = warmup,
                     .dimension = dimension,
                     .stride = vector_stride(dimension),
                     .product_rows = dimension <= METRIC_MATRIX_LIMIT ? dimension : 1,
                     .tallies = JOB_ARRAY(ensemble->job, tally, ensemble->count)};
    const walk_element *elements = walk_elements(ensemble->job, ensemble->model, options->proposal);
    for (size_t c = 0; c < ensemble->count; c++)
        prepare(&tuning, &ensemble->members[c], elements);
    if (options->step_size == 0)
        return adapt(&tuning);
    bool is_given = options->warmup != SAMPLING_AUTOMATIC;
    return run_round(&tuning, burn_in, is_given ? options->warmup : CLOSING_LENGTH, 0);
}
