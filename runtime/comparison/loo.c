/* Weighting each draw by 1 / p(y_i | draw) turns the full posterior into the one without row i, so
 * no refit is needed. The weights are Pareto smoothed, and k flags the rows where that is
 * unreliable.
 *
 * An effect that only row i informs makes those weights very uneven. Their mean over the effect's
 * full conditional is 1 / p(y_i | all the other parameters), and weighting by that instead has the
 * same limit and less variance (Li, Qiu, Zhang and Feng, 2016; Vehtari, Mononen, Tolvanen, Sivula
 * and Winther, 2016). */
#include "runtime/comparison/loo.h"

#include "base/parallel.h"
#include "base/platform/platform.h"
#include "base/printable.h"
#include "base/scratch.h"
#include "runtime/comparison/stacking.h"
#include "runtime/diagnostics/psis.h"
#include "runtime/diagnostics/ranking.h"

#include <math.h>

enum { LEAST_DRAWS = 25, MOST_INTEGRALS = 100 * 1000 * 1000 };
/* Above this k the weights have no variance. The estimate of k is noisy, so a row's share of p_loo
 * counts too: that is at least 0.12 where a normal effect alone gives such a k. */
#define UNEVEN_K 0.5
#define UNEVEN_P_LOO 0.1

typedef struct {
    const likelihoods *source;
    size_t draw_count, first;
    double *values;
    psis **workspaces;
    psis_row *rows; /* For each unit. */
} smoothing;

static bool is_observation(const likelihoods *source, size_t unit) {
    return !source->is_empty || !source->is_empty[unit];
}

static size_t count_rows(const likelihoods *source) {
    size_t count = 0;
    for (size_t unit = 0; unit < source->unit_count; unit++)
        count += is_observation(source, unit);
    return count;
}

static size_t count_draws(const loo_fit *subject) {
    const draws *draws = subject->fit->draws;
    return subject->source.thinned_count ? subject->source.thinned_count
                                         : draws->chain_count * draws->length;
}

/* The mean over the columns of the ESS for a mean, over the number of draws, as ArviZ takes it. */
static double efficiency_of(const fit *fit) {
    const draws *draws = fit->draws;
    double total = (double)(draws->chain_count * draws->length), sum = 0, count = 0;
    for (size_t k = 0; draws->chain_count > 1 && k < draws->column_count; k++) {
        const column_summary *summary = &fit->assessment->columns[k];
        double ess =
            summary->kind == COLUMN_FIXED ? total : pow(summary->sd / summary->mcse_mean, 2);
        if (draws->variables[draws->columns[k].variable].is_saved && isfinite(ess)) {
            sum += ess;
            count++;
        }
    }
    return count > 0 ? sum / count / total : 1;
}

static void smooth_unit(void *context, size_t index, size_t worker) {
    const smoothing *task = context;
    if (is_observation(task->source, task->first + index))
        task->rows[task->first + index] =
            psis_leave_out(task->workspaces[worker], task->values + index * task->draw_count);
}

/* The block is written once and across its rows, so small pages would cost more than the work. */
static double *new_block(job *job, size_t count) {
    double *values = JOB_BLOCK(job, double, count);
    platform_prefer_large_pages(values, count * sizeof *values);
    return values;
}

static psis_row *smooth_units(job *job, const loo_fit *subject, const likelihoods *source,
                              size_t threads) {
    size_t block = MIN(source->block, source->unit_count);
    smoothing task = {source, count_draws(subject), .workspaces = JOB_ARRAY(job, psis *, threads),
                      .rows = JOB_ARRAY(job, psis_row, source->unit_count)};
    double efficiency = efficiency_of(subject->fit);
    for (size_t w = 0; w < MIN(threads, block); w++)
        task.workspaces[w] = psis_new(job, task.draw_count, efficiency);
    task.values = new_block(job, block * task.draw_count);
    for (; task.first < source->unit_count; task.first += block) {
        size_t count = MIN(block, source->unit_count - task.first);
        source->fill(job, source, task.first, count, task.values);
        parallel_run(count, threads, smooth_unit, &task);
        job_poll(job);
    }
    job_block_free(job, task.values);
    return task.rows;
}

static double p_loo_of(psis_row row) {
    return row.within - row.left_out;
}

/* The highest k first. */
static place_list uneven_units(job *job, const loo_fit *subject, const psis_row *rows) {
    double *keys = JOB_ARRAY(job, double, subject->source.unit_count);
    double limit = fmin(UNEVEN_K, subject->estimate.k_limit);
    for (size_t unit = 0; unit < subject->source.unit_count; unit++) {
        bool is_uneven = rows[unit].k > limit || p_loo_of(rows[unit]) > UNEVEN_P_LOO;
        keys[unit] = is_uneven ? -fmax(rows[unit].k, 0) : NAN;
    }
    return order_by_keys(job, keys, subject->source.unit_count);
}

typedef struct {
    job *job;
    const loo_fit *subject;
    place_list units;
    size_t most_effects, threads;
    own_effect_list effects;
    const psis_row *rows; /* For each effect. */
} integration;

static void smooth_integrals(void *argument) {
    integration *task = argument;
    const loo_fit *subject = task->subject;
    integrated_likelihoods found = subject->integrate(
        task->job, subject->context, task->units.items, task->units.count, task->most_effects);
    if (!found.table)
        return;
    likelihoods source =
        likelihoods_of_model(task->job, (pointwise){.table = found.table}, (outcome_list){0});
    task->rows = smooth_units(task->job, subject, &source, task->threads);
    task->effects = found.effects;
}

/* Of a row's several effects, the one that leaves the most even weights is taken. The density from
 * all the rows stays as it was, so p_loo still counts the effects. */
static void take_integrals(job *job, loo_fit *subject, const integration *task, psis_row *rows) {
    const own_effect *effects = task->effects.items;
    for (size_t first = 0, end; first < task->effects.count; first = end) {
        size_t unit = effects[first].unit, best = SIZE_MAX;
        for (end = first; end < task->effects.count && effects[end].unit == unit; end++)
            if (isfinite(p_loo_of(task->rows[end])) &&
                (best == SIZE_MAX || p_loo_of(task->rows[end]) < p_loo_of(task->rows[best])))
                best = end;
        if (best == SIZE_MAX)
            continue;
        rows[unit].left_out = task->rows[best].left_out;
        rows[unit].k = task->rows[best].k;
        subject->integrated_count++;
        subject->is_integrated[unit] = true;
        const char *name = subject->model->variables[effects[best].variable].name;
        if (!text_is_among(name, subject->integrated_names))
            LIST_PUSH(job, subject->integrated_names, name);
    }
    subject->is_limited = task->effects.count >= task->most_effects;
}

/* If the model cannot be analysed, the rows stay as they are. */
static void integrate_own_effects(job *job, loo_fit *subject, psis_row *rows, size_t threads) {
    integration task = {.subject = subject,
                        .units = uneven_units(job, subject, rows),
                        .most_effects = MOST_INTEGRALS / count_draws(subject),
                        .threads = threads};
    if (task.units.count == 0)
        return;
    task.job = scratch_new(job);
    job_watch(task.job, job_watched(job));
    if (scratch_try(job, task.job, smooth_integrals, &task))
        take_integrals(job, subject, &task, rows);
    job_release(job, task.job);
}

/* The standard error of the sum of the values less the baseline, which may be NULL. */
static double error_of_sum(const double *values, const double *baseline, size_t count) {
    double mean = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += (values[i] - (baseline ? baseline[i] : 0)) / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += pow(values[i] - (baseline ? baseline[i] : 0) - mean, 2);
    return sqrt(squares);
}

static void estimate_fit(job *job, loo_fit *subject, size_t threads) {
    const likelihoods *source = &subject->source;
    psis_row *smoothed = smooth_units(job, subject, source, threads);
    mc_loo_estimate *estimate = &subject->estimate;
    size_t count = estimate->row_count, *units = JOB_ARRAY(job, size_t, count);
    double *elpd = JOB_ARRAY(job, double, count), *k = JOB_ARRAY(job, double, count);
    estimate->k_limit = psis_k_limit(count_draws(subject));
    subject->is_integrated = JOB_ARRAY(job, bool, source->unit_count);
    if (subject->integrate)
        integrate_own_effects(job, subject, smoothed, threads);
    for (size_t unit = 0, row = 0; unit < source->unit_count; unit++) {
        if (!is_observation(source, unit))
            continue;
        if (!isfinite(smoothed[unit].left_out + smoothed[unit].within))
            job_fail(job, "%s: error: the log likelihood of %s is not finite in some draw",
                     estimate->name, source->locate(job, source, unit));
        units[row] = unit;
        estimate->elpd += elpd[row] = smoothed[unit].left_out;
        estimate->p_loo += p_loo_of(smoothed[unit]);
        k[row++] = smoothed[unit].k;
        subject->high_k_count += smoothed[unit].k > estimate->k_limit;
    }
    subject->units = units;
    estimate->row_elpd = elpd;
    estimate->pareto_k = k;
    estimate->elpd_se = error_of_sum(elpd, NULL, count);
}

static void check_fit(job *job, loo_fit *subject) {
    subject->estimate.row_count = count_rows(&subject->source);
    if (subject->estimate.row_count == 0)
        job_fail(job, "%s: error: the model observes no rows, so there is none to leave out",
                 subject->estimate.name);
    if (count_draws(subject) < LEAST_DRAWS)
        job_fail(job, "%s: error: loo needs at least %d draws", subject->estimate.name,
                 LEAST_DRAWS);
}

static void check_alike(job *job, const loo_fit *a, const loo_fit *b) {
    const char *first = a->estimate.name, *second = b->estimate.name;
    if (a->estimate.row_count != b->estimate.row_count)
        job_fail(job,
                 "error: %s has %s and %s has %s, so they cannot be ranked\nFit both to the same "
                 "rows. Blank outcomes and --drop-missing leave rows out.",
                 first, printable_amount(job, a->estimate.row_count, "row"), second,
                 printable_count(job, b->estimate.row_count));
    const likelihoods *x = &a->source, *y = &b->source;
    bool has_models = x->fingerprint && y->fingerprint;
    if (!has_models && !(x->observed_hash && y->observed_hash))
        job_warn(
            job,
            "%s: warning: this has no observed data, so the ranking assumes that the fits have "
            "the same outcomes in the same order",
            x->observed_hash ? second : first);
    else if ((has_models ? x->fingerprint != y->fingerprint
                         : x->observed_hash != y->observed_hash) ||
             (x->is_of_left_sides && y->is_of_left_sides && x->transforms != y->transforms))
        job_fail(job,
                 "error: %s and %s observe different values, or the same in another order, so they "
                 "cannot be ranked\nFit both to the same rows and outcomes. To weigh y against "
                 "log(y), write y ~ lognormal(...).",
                 first, second);
    else if (x->transforms != y->transforms)
        job_warn(
            job,
            "%s: warning: this gives a distribution to a function of an outcome, such as log(y), "
            "so "
            "the ranking holds only if both log likelihoods are on one scale\nFor log(y), log_lik "
            "must subtract log(y).",
            x->transforms ? first : second);
}

static const size_t *rank_fits(job *job, loo_fit *fits, size_t count) {
    size_t *ranking = JOB_ARRAY(job, size_t, count), rows = fits[0].estimate.row_count;
    const double **densities = JOB_ARRAY(job, const double *, count);
    for (size_t i = 0; i < count; i++) {
        size_t place = i;
        for (; place > 0 && fits[ranking[place - 1]].estimate.elpd < fits[i].estimate.elpd; place--)
            ranking[place] = ranking[place - 1];
        ranking[place] = i;
        densities[i] = fits[i].estimate.row_elpd;
    }
    const double *weights =
        count > 1 ? stacking_weights(job, densities, count, rows) : &(double){1};
    const mc_loo_estimate *best = &fits[ranking[0]].estimate;
    for (size_t i = 0; i < count; i++) {
        mc_loo_estimate *estimate = &fits[i].estimate;
        estimate->elpd_difference = estimate->elpd - best->elpd;
        estimate->difference_se = error_of_sum(estimate->row_elpd, best->row_elpd, rows);
        estimate->weight = weights[i];
    }
    return ranking;
}

loo_analysis loo_analyse(job *job, loo_fit *fits, size_t count, size_t threads) {
    for (size_t i = 0; i < count; i++) {
        check_fit(job, &fits[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            check_alike(job, &fits[earlier], &fits[i]);
    }
    for (size_t i = 0; i < count; i++)
        estimate_fit(job, &fits[i], threads);
    return (loo_analysis){fits, count, rank_fits(job, fits, count)};
}

bool loo_is_trusted(const loo_analysis *analysis) {
    for (const loo_fit *each = analysis->fits; each < analysis->fits + analysis->count; each++)
        if (each->high_k_count || each->fit->verdict.problems.count)
            return false;
    return true;
}
