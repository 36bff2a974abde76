/* Tests each shared column's mean and standard deviation, with z-scores from Monte Carlo standard
 * errors. Heavy-tailed columns are compared by normal scores. A Bonferroni limit bounds false
 * alarms. */
#include "runtime/comparison/comparison.h"

#include "base/parallel.h"
#include "runtime/comparison/relabelled.h"
#include "runtime/diagnostics/ranks.h"
#include "runtime/diagnostics/series.h"

#include <gsl/gsl_cdf.h>
#include <math.h>
#include <string.h>

enum { SHORTEST_CHAIN = 4 };
/* The chance that two correct runs are called different. */
#define FALSE_ALARM_RATE 0.005
/* A normal has 3. Beyond this, a few draws decide the moments, and a test of them sees little. */
#define HEAVY_KURTOSIS 6.0
/* CmdStan may write only six digits. */
#define WRITTEN_PRECISION 1e-5
#define ROUNDING_ERROR 1e-12
/* A standard error depends on an estimated ESS. We give it one degree of freedom per this many
 * effective draws. */
#define DRAWS_A_DEGREE 8.0
#define LEAST_FREEDOM 20.0

typedef struct {
    double *values; /* The first fit's draws, then the second's. */
    double *halves;
    ranks *ranks;
    series *series[2];
} comparison_workspace;

typedef struct {
    comparison *comparison;
    size_t counts[2], total;
    const double *scores;
    comparison_workspace *workspaces;
} testing;

typedef struct {
    double mean, variance, ess;
} mean_estimate;

static mean_estimate estimate_mean(const comparison_workspace *work, const draws *draws,
                                   size_t side, const double *values) {
    size_t count = draws->chain_count * draws->length, half = draws->length / 2;
    mean_estimate made = {0};
    for (size_t i = 0; i < count; i++)
        made.mean += values[i];
    made.mean /= (double)count;
    for (size_t i = 0; i < count; i++)
        made.variance += (values[i] - made.mean) * (values[i] - made.mean);
    made.variance /= (double)count;
    for (size_t h = 0; h < 2 * draws->chain_count; h++)
        memcpy(work->halves + h * half,
               values + h / 2 * draws->length + h % 2 * (draws->length - half),
               half * sizeof *values);
    series_load(work->series[side], work->halves);
    made.ess = series_ess(work->series[side]);
    return made;
}

/* A run that has missed a tail understates its own error, so the error is at least what the two
 * runs' common variance would give. */
static double test_means(const testing *task, const comparison_workspace *work, double means[2],
                         double *least_ess) {
    mean_estimate sides[2];
    double separate = 0, pooled = 0;
    for (size_t side = 0; side < 2; side++) {
        sides[side] = estimate_mean(work, task->comparison->fits[side]->draws, side,
                                    work->values + side * task->counts[0]);
        means[side] = sides[side].mean;
        separate += sides[side].variance / sides[side].ess;
        pooled += sides[side].variance * (double)task->counts[side] / (double)task->total;
        *least_ess = fmin(*least_ess, sides[side].ess);
    }
    double variance = fmax(separate, pooled * (1 / sides[0].ess + 1 / sides[1].ess));
    return (means[0] - means[1]) / fmax(sqrt(variance), ROUNDING_ERROR);
}

/* Brings the values to a mean of 0 and a variance of 1, and returns their kurtosis. */
static double standardise(double *values, size_t count) {
    double largest = 0, mean = 0, second = 0, fourth = 0;
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, fabs(values[i]));
    for (size_t i = 0; i < count; i++) {
        values[i] /= largest;
        mean += values[i];
    }
    mean /= (double)count;
    for (size_t i = 0; i < count; i++) {
        values[i] -= mean;
        second += values[i] * values[i];
        fourth += values[i] * values[i] * values[i] * values[i];
    }
    double scale = 1 / sqrt(second / (double)count);
    for (size_t i = 0; i < count; i++)
        values[i] *= scale;
    return (double)count * fourth / (second * second);
}

static void replace_by_scores(const testing *task, const comparison_workspace *work) {
    ranks_find(work->ranks, work->values, task->total, order_range(work->values, task->total));
    ranks_score(work->ranks, task->scores, work->values);
}

/* Settles a quantity that is constant on one side, and at most rounding error on the other. */
static bool test_constant(const column_summary *a, const column_summary *b,
                          compared_column *column) {
    double size = fmax(fabs(a->mean), fabs(b->mean)), spread = fmax(a->sd, b->sd);
    if ((a->kind != COLUMN_FIXED && b->kind != COLUMN_FIXED) ||
        spread > ROUNDING_ERROR * fmax(size, a->mean * b->mean == 0))
        return false;
    double difference = a->mean - b->mean;
    bool is_equal = fabs(difference) <= fmax(WRITTEN_PRECISION * size, spread);
    column->mean_z = is_equal ? 0 : copysign(INFINITY, difference);
    column->sd_z = 0;
    return true;
}

static void test_column(void *context, size_t index, size_t worker) {
    const testing *task = context;
    const comparison_workspace *work = &task->workspaces[worker];
    const fit *const *fits = task->comparison->fits;
    compared_column *column = &task->comparison->columns[index];
    const column_summary *a = &fits[0]->assessment->columns[column->columns[0]];
    const column_summary *b = &fits[1]->assessment->columns[column->columns[1]];
    if (a->kind == COLUMN_NOT_FINITE || b->kind == COLUMN_NOT_FINITE || test_constant(a, b, column))
        return;
    for (size_t side = 0; side < 2; side++)
        draws_gather(fits[side]->draws, STAT_COUNT + column->columns[side],
                     work->values + side * task->counts[0]);
    column->is_by_rank = standardise(work->values, task->total) > HEAVY_KURTOSIS;
    if (column->is_by_rank)
        replace_by_scores(task, work);
    double means[2];
    column->mean_z = test_means(task, work, means, &column->least_ess);
    for (size_t i = 0; i < task->total; i++) {
        double deviation = work->values[i] - means[i >= task->counts[0]];
        work->values[i] = column->is_by_rank ? fabs(work->values[i]) : deviation * deviation;
    }
    column->sd_z = test_means(task, work, means, &column->least_ess);
}

static void test_columns(job *job, comparison *made, size_t threads) {
    testing task = {.comparison = made};
    for (size_t side = 0; side < 2; side++) {
        const draws *draws = made->fits[side]->draws;
        if (draws->length < SHORTEST_CHAIN)
            job_fail(job, "%s: error: a comparison needs at least %d draws in each chain",
                     made->names[side], SHORTEST_CHAIN);
        task.counts[side] = draws->chain_count * draws->length;
        task.total += task.counts[side];
    }
    task.scores = ranks_score_table(job, task.total);
    size_t workers = MAX(MIN(threads, made->column_count), 1);
    task.workspaces = JOB_ARRAY(job, comparison_workspace, workers);
    for (comparison_workspace *each = task.workspaces; each < task.workspaces + workers; each++) {
        *each = (comparison_workspace){.values = JOB_BLOCK(job, double, task.total),
                                       .halves = JOB_BLOCK(job, double, task.total),
                                       .ranks = ranks_new(job, task.total)};
        for (size_t side = 0; side < 2; side++) {
            const draws *draws = made->fits[side]->draws;
            each->series[side] = series_new(job, 2 * draws->chain_count, draws->length / 2);
        }
    }
    parallel_run(made->column_count, workers, test_column, &task);
}

/* Bonferroni's bound holds however the tests depend on each other. */
static void judge(job *job, comparison *made) {
    compared_column *end = made->columns + made->column_count;
    double tests = 0, least_ess = 1e6;
    for (const compared_column *column = made->columns; column < end; column++) {
        tests += isnan(column->mean_z) ? 0 : 2;
        least_ess = fmin(least_ess, column->least_ess);
    }
    if (tests == 0)
        job_fail(job, "error: every variable that %s and %s share has draws that are not finite",
                 made->names[0], made->names[1]);
    made->limit = gsl_cdf_tdist_Qinv(FALSE_ALARM_RATE / (2 * tests),
                                     fmax(least_ess / DRAWS_A_DEGREE, LEAST_FREEDOM));
    for (compared_column *column = made->columns; column < end; column++) {
        double size = fmax(fabs(column->mean_z), fabs(column->sd_z));
        column->differs = size > made->limit;
        made->differing_count += column->differs;
        made->largest = fmax(made->largest, size);
    }
}

static name_list without(job *job, name_list names, name_list unwanted) {
    name_list rest = {0};
    for (size_t i = 0; i < names.count; i++)
        if (!text_is_among(names.items[i], unwanted))
            LIST_PUSH(job, rest, names.items[i]);
    return rest;
}

const comparison *comparison_make(job *job, const fit *const given[2], const char *const names[2],
                                  size_t threads) {
    relabelled_pair relabelled = relabelled_make(job, given, names, threads);
    const fit *const *fits = relabelled.fits;
    matching matched = matching_find(job, fits[0]->draws, fits[1]->draws);
    if (matched.pairs.count == 0)
        job_fail(job,
                 "error: %s and %s have no variable with the same name, size and labels\n"
                 "To see which of two different models predicts better, use 'mcmcc loo'.",
                 names[0], names[1]);
    comparison *made = JOB_NEW(job, comparison);
    *made = (comparison){.fits = {fits[0], fits[1]},
                         .names = {names[0], names[1]},
                         .columns = JOB_ARRAY(job, compared_column, matched.pairs.count),
                         .column_count = matched.pairs.count,
                         .rule = relabelled.rule,
                         .left_out = relabelled.left_out};
    for (size_t side = 0; side < 2; side++)
        made->unmatched[side] = without(job, matched.unmatched[side], made->left_out);
    for (size_t i = 0; i < made->column_count; i++) {
        const size_t *columns = matched.pairs.items[i].columns;
        made->columns[i] = (compared_column){
            .columns = {columns[0], columns[1]}, .mean_z = NAN, .sd_z = NAN, .least_ess = INFINITY};
    }
    test_columns(job, made, threads);
    draws_check_in(job, fits[0]->draws);
    draws_check_in(job, fits[1]->draws);
    judge(job, made);
    return made;
}

bool comparison_is_trusted(const comparison *comparison) {
    return comparison->differing_count == 0 && comparison->fits[0]->verdict.problems.count == 0 &&
           comparison->fits[1]->verdict.problems.count == 0;
}

/* Stan CSV files have no labels, so the other side's are the better ones. */
const char *comparison_label(const comparison *comparison, const compared_column *column) {
    const draws *first = comparison->fits[0]->draws;
    const shape *shape = &draws_variable_of(first, column->columns[0])->shape;
    bool has_labels = false;
    for (int d = 0; d < shape->rank; d++)
        has_labels |= shape->labels[d] != NULL;
    size_t side = !has_labels;
    return comparison->fits[side]->draws->columns[column->columns[side]].label;
}
