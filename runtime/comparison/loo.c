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
#include "base/scratch.h"
#include "runtime/comparison/stacking.h"
#include "runtime/diagnostics/psis.h"
#include "runtime/diagnostics/ranking.h"

#include <math.h>

enum { MOST_INTEGRALS = 100 * 1000 * 1000 };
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
    double *keys = JOB_ARRAY(job, double, subject->shared_count);
    double limit = fmin(UNEVEN_K, subject->estimate.k_limit);
    for (size_t i = 0; i < subject->shared_count; i++) {
        psis_row row = rows[subject->units[i]];
        keys[i] = row.k > limit || p_loo_of(row) > UNEVEN_P_LOO ? -fmax(row.k, 0) : NAN;
    }
    place_list found = order_by_keys(job, keys, subject->shared_count);
    for (size_t i = 0; i < found.count; i++)
        found.items[i] = subject->units[found.items[i]];
    return found;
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
static void take_integrals(job *job, loo_fit *subject, const integration *task, psis_row *rows,
                           bool *is_integrated) {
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
        is_integrated[unit] = true;
        const char *name = subject->model->variables[effects[best].variable].name;
        if (!text_is_among(name, subject->integrated_names))
            LIST_PUSH(job, subject->integrated_names, name);
    }
    subject->is_limited = task->effects.count >= task->most_effects;
}

/* If the model cannot be analysed, the rows stay as they are. */
static void integrate_own_effects(job *job, loo_fit *subject, psis_row *rows, bool *is_integrated,
                                  size_t threads) {
    integration task = {.subject = subject,
                        .units = uneven_units(job, subject, rows),
                        .most_effects = MOST_INTEGRALS / count_draws(subject),
                        .threads = threads};
    if (task.units.count == 0)
        return;
    task.job = scratch_new(job);
    job_watch(task.job, job_watched(job));
    if (scratch_try(job, task.job, smooth_integrals, &task))
        take_integrals(job, subject, &task, rows, is_integrated);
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

void loo_begin_cases(job *job, loo_fit *subject, const size_t *case_units, size_t count) {
    subject->estimate.row_count = count;
    subject->estimate.k_limit = psis_k_limit(count_draws(subject));
    subject->case_units = case_units;
    subject->cases = JOB_ARRAY(job, loo_case, count);
    for (size_t c = 0; c < count; c++)
        subject->cases[c] = (loo_case){NAN, NAN, NAN, NAN, NO_REFIT, false};
}

void loo_smooth(job *job, loo_fit *subject, size_t threads) {
    const likelihoods *source = &subject->source;
    loo_begin_cases(job, subject, subject->units, subject->shared_count);
    const screening *screened = &subject->screened;
    likelihoods rest = *source;
    rest.is_empty = screened->is_settled ? screened->is_settled : source->is_empty;
    psis_row *smoothed = smooth_units(job, subject, &rest, threads);
    bool *is_integrated = JOB_ARRAY(job, bool, source->unit_count);
    if (subject->integrate)
        integrate_own_effects(job, subject, smoothed, is_integrated, threads);
    for (size_t c = 0; c < subject->shared_count; c++) {
        size_t unit = subject->units[c];
        bool is_settled = screened->is_settled && screened->is_settled[unit];
        psis_row row = is_settled ? screened->rows[unit] : smoothed[unit];
        if (!isfinite(row.left_out + row.within))
            job_fail(job, "%s: error: the log likelihood of %s is not finite in some draw",
                     subject->estimate.name, source->locate(job, source, unit));
        double shift = source->shifts ? source->shifts[unit] : 0;
        subject->cases[c] = (loo_case){
            row.left_out + shift, row.within + shift, row.k, NAN, NO_REFIT, is_integrated[unit]};
    }
}

static bool has_high_k(const loo_fit *subject, const loo_case *own) {
    return own->k > subject->estimate.k_limit && own->refit == NO_REFIT;
}

size_t *loo_high_cases(job *job, const loo_fit *subject, size_t *count) {
    double *keys = JOB_ARRAY(job, double, subject->estimate.row_count);
    for (size_t c = 0; c < subject->estimate.row_count; c++)
        keys[c] = has_high_k(subject, &subject->cases[c]) ? -subject->cases[c].k : NAN;
    place_list high = order_by_keys(job, keys, subject->estimate.row_count);
    *count = high.count;
    return high.items;
}

const char *loo_case_label(job *job, const loo_fit *subject, size_t number) {
    return subject->labels
               ? subject->labels[number]
               : subject->source.locate(job, &subject->source, subject->case_units[number]);
}

const char **loo_refit_labels(job *job, const loo_fit *subject) {
    const char **labels = JOB_ARRAY(job, const char *, subject->refits.count + 1);
    size_t *counts = JOB_ARRAY(job, size_t, subject->refits.count + 1);
    for (size_t c = 0; c < subject->estimate.row_count; c++) {
        size_t r = subject->cases[c].refit;
        if (r != NO_REFIT && counts[r]++ < 2)
            labels[r] = counts[r] == 1 ? loo_case_label(job, subject, c)
                                       : job_format(job, "fold %zu", r + 1);
    }
    return labels;
}

static void add_up(job *job, loo_fit *subject) {
    mc_loo_estimate *estimate = &subject->estimate;
    size_t count = estimate->row_count, *places = JOB_ARRAY(job, size_t, count);
    double *elpd = JOB_ARRAY(job, double, 3 * count), *k = elpd + count, *errors = k + count;
    const row_identity *rows = subject->source.rows;
    for (size_t c = 0; c < count; c++) {
        const loo_case *own = &subject->cases[c];
        if (!isfinite(own->elpd))
            job_fail(job, "%s: error: without %s, the model gives it no density in any draw",
                     estimate->name, loo_case_label(job, subject, c));
        estimate->elpd += elpd[c] = own->elpd;
        estimate->p_loo += own->within - own->elpd;
        k[c] = own->k;
        errors[c] = own->error;
        places[c] = rows ? rows->places[subject->case_units[c]] : subject->case_units[c];
    }
    for (size_t r = 0; r < subject->refits.count; r++)
        estimate->mcse = hypot(r ? estimate->mcse : 0, subject->refits.items[r].error);
    if (subject->screened.row_count)
        estimate->mcse = hypot(subject->refits.count ? estimate->mcse : 0, subject->screened.error);
    estimate->row_elpd = elpd;
    estimate->pareto_k = k;
    estimate->row_mcse = errors;
    estimate->row_places = places;
    estimate->refit_count = subject->refits.count;
    estimate->elpd_se = error_of_sum(elpd, NULL, count);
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

loo_analysis loo_conclude(job *job, loo_method method, loo_fit *fits, size_t count) {
    for (size_t i = 0; i < count; i++)
        add_up(job, &fits[i]);
    return (loo_analysis){method, fits, count, rank_fits(job, fits, count)};
}

loo_faults loo_count_faults(const loo_fit *subject) {
    loo_faults found = {0};
    for (size_t c = 0; c < subject->estimate.row_count; c++) {
        found.high_k += has_high_k(subject, &subject->cases[c]);
        found.imprecise += subject->cases[c].error > LOO_MOST_ERROR;
    }
    for (size_t r = 0; r < subject->refits.count; r++)
        found.doubtful += subject->refits.items[r].doubt != NULL;
    return found;
}

bool loo_fit_is_trusted(const loo_fit *subject) {
    loo_faults faults = loo_count_faults(subject);
    return !faults.high_k && !faults.imprecise && !faults.doubtful &&
           !subject->fit->verdict.problems.count;
}

bool loo_is_trusted(const loo_analysis *analysis) {
    for (size_t i = 0; i < analysis->count; i++)
        if (!loo_fit_is_trusted(&analysis->fits[i]))
            return false;
    return true;
}
