#include "runtime/diagnostics/diagnostics.h"

#include "base/parallel.h"
#include "base/scratch.h"
#include "runtime/diagnostics/column_summary.h"

#include <gsl/gsl_cdf.h>
#include <math.h>
#include <xxhash.h>

/* More threads than this share the memory of that many blocks of columns. */
enum { MOST_BLOCKS = 8, COLUMNS_AT_PLAIN_LIMIT = 10, OPERATIONS_PER_VALUE = 50 };
enum { MOST_REMEMBERED = 1 << 14 };
/* The ESS that a rare event needs: this much, and this share of the slowest other column's. */
#define RARE_LEAST_ESS 150.0
#define RARE_LEAST_SHARE 0.125
/* Above this, the chains disagree on how often it happens. */
#define RARE_MOST_R_HAT 1.025

struct diagnostics {
    const draws *draws;
    double interval;
    size_t threads;
    const atomic_bool *stop;
    double kept_limit; /* Of R-hat, or zero. */
    bool is_assessed;
    size_t revision;
    column_summary *columns;
    assessment assessment;
};

/* Saved values often repeat, as the fitted values of one group do. Each thread remembers some
 * columns that it has summarised, by a digest too long for two to share by chance. */
typedef struct {
    XXH128_hash_t digest;
    const column_summary *summary;
} summarised;

typedef struct {
    diagnostics *diagnostics;
    size_t block, remembered_count;
    summarised *remembered;
    column_workspace **workspaces;
    double **gathered;
} summary_task;

diagnostics *diagnostics_new(job *job, const draws *draws, double interval, size_t threads) {
    diagnostics *made = JOB_NEW(job, diagnostics);
    *made = (diagnostics){.draws = draws, .interval = interval, .threads = MAX(threads, 1)};
    made->columns = JOB_ARRAY(job, column_summary, draws->column_count);
    return made;
}

void diagnostics_stop_at(diagnostics *diagnostics, const atomic_bool *stop) {
    diagnostics->stop = stop;
}

void diagnostics_keep_limit(diagnostics *diagnostics, double r_hat_limit) {
    diagnostics->kept_limit = r_hat_limit;
}

double diagnostics_least_ess(const column_summary *summary) {
    return isnan(summary->ess_bulk) ? 0 : fmin(summary->ess_bulk, summary->ess_tail);
}

static void summarise_once(const summary_task *task, size_t worker, const double *values,
                           column_summary *summary) {
    const draws *draws = task->diagnostics->draws;
    XXH128_hash_t digest =
        XXH3_128bits(values, draws->chain_count * draws->length * sizeof *values);
    summarised *seen =
        &task->remembered[worker * task->remembered_count + digest.low64 % task->remembered_count];
    *summary =
        seen->summary && XXH128_isEqual(seen->digest, digest)
            ? *seen->summary
            : column_summarise(task->workspaces[worker], values, task->diagnostics->interval);
    *seen = (summarised){digest, summary};
}

static void summarise_block(void *context, size_t index, size_t worker) {
    const summary_task *task = context;
    const draws *draws = task->diagnostics->draws;
    size_t first = MAX(index * task->block, STAT_COUNT);
    size_t end = MIN((index + 1) * task->block, draws_width(draws));
    size_t count = draws->chain_count * draws->length;
    double *gathered = task->gathered[worker];
    if (end <= first || (task->diagnostics->stop && *task->diagnostics->stop))
        return;
    draws_gather_block(draws, (draws_range){first, end - first}, gathered);
    for (size_t k = 0; k < end - first; k++)
        summarise_once(task, worker, gathered + k * count,
                       &task->diagnostics->columns[first - STAT_COUNT + k]);
}

static void summarise_in_scratch(job *scratch, void *context) {
    summary_task *task = context;
    const draws *draws = task->diagnostics->draws;
    size_t values = draws->column_count * draws->chain_count * draws->length;
    size_t threads =
        parallel_workers(task->diagnostics->threads, (double)values * OPERATIONS_PER_VALUE);
    size_t widest = draws_block_width(draws);
    task->block = MIN(MIN(widest, widest * MOST_BLOCKS / threads + 1),
                      draws->column_count / (4 * threads) + 1);
    size_t blocks = (draws_width(draws) + task->block - 1) / task->block;
    size_t workers = MIN(threads, blocks - STAT_COUNT / task->block),
           count = draws->chain_count * draws->length;
    const double *scores = column_scores(scratch, draws->chain_count, draws->length);
    task->remembered_count = MIN(2 * draws->column_count + 1, MOST_REMEMBERED);
    task->remembered = JOB_ARRAY(scratch, summarised, workers * task->remembered_count);
    task->workspaces = JOB_ARRAY(scratch, column_workspace *, workers);
    task->gathered = JOB_ARRAY(scratch, double *, workers);
    for (size_t w = 0; w < workers; w++) {
        task->workspaces[w] =
            column_workspace_new(scratch, draws->chain_count, draws->length, scores);
        task->gathered[w] = JOB_BLOCK(scratch, double, task->block *count);
    }
    parallel_run(blocks, workers, summarise_block, task);
}

/* The workspaces have a job of their own, so that repeated assessments do not pile them up. */
static void summarise_columns(diagnostics *diagnostics) {
    const draws *draws = diagnostics->draws;
    if (draws->length == 0 || draws->length > UINT32_MAX / draws->chain_count)
        job_fail(draws->job, "error: a summary needs between 1 and %u draws in all", UINT32_MAX);
    scratch_run(draws->job, summarise_in_scratch, &(summary_task){.diagnostics = diagnostics});
    if (diagnostics->stop && *diagnostics->stop)
        job_fail(draws->job, "interrupted");
}

static double chain_bfmi(const double *energies, size_t length) {
    double mean = 0, steps = 0, spread = 0;
    for (size_t i = 0; i < length; i++)
        mean += energies[i] / (double)length;
    for (size_t i = 0; i < length; i++) {
        double step = i ? energies[i] - energies[i - 1] : 0;
        steps += step * step;
        spread += (energies[i] - mean) * (energies[i] - mean);
    }
    return steps > 0 ? steps / spread : NAN;
}

static void assess_sampler(const draws *draws, assessment *result) {
    double *values = JOB_BLOCK(draws->job, double, draws->length);
    draws_range all = {0, draws->length};
    for (size_t c = 0; c < draws->chain_count; c++) {
        draws_read(draws, c, all, (draws_range){STAT_ENERGY, 1}, values);
        result->least_bfmi = fmin(result->least_bfmi, chain_bfmi(values, draws->length));
        draws_read(draws, c, all, (draws_range){STAT_DIVERGENT, 1}, values);
        for (size_t i = 0; i < draws->length; i++)
            result->divergences += values[i] > 0;
        result->records_divergences |=
            !isnan(values[0]) && !isnan(draws_value(draws, c, 0, STAT_ACCEPT));
        draws_read(draws, c, all, (draws_range){STAT_TREE_DEPTH, 1}, values);
        for (size_t i = 0; i < draws->length; i++)
            result->max_depth_hits += draws_hit_limit(draws, c * draws->length + i, values[i]);
    }
    job_block_free(draws->job, values);
    draws_check(draws);
}

/* For chains that agree, R-hat - 1 is roughly a scaled chi-squared variable. The limit grows as the
 * maximum of that many such variables does, which holds the rate of false alarms steady. */
static double r_hat_limit(size_t chain_count, size_t column_count) {
    if (column_count <= COLUMNS_AT_PLAIN_LIMIT)
        return DIAGNOSTICS_MOST_R_HAT;
    double freedom = 2 * (double)chain_count - 1, chance = 0.05;
    /* The Wilson-Hilferty approximation, which unlike an iterative quantile cannot fail. */
    double variance = 2 / (9 * freedom), centre = 1 - variance, sd = sqrt(variance);
    double many = centre + sd * gsl_cdf_ugaussian_Qinv(chance / (double)column_count);
    double few = centre + sd * gsl_cdf_ugaussian_Qinv(chance / COLUMNS_AT_PLAIN_LIMIT);
    /* Whole thousandths, so that the limit is exactly as it is shown. */
    return round(1000 + 10 * pow(many / few, 3)) / 1000;
}

/* A rare event's ESS is about the number of draws over the length of its visits, and is estimated
 * from few visits, so it can miss the limits by chance. It is excused if its visits are short, and
 * not far longer than the other columns' autocorrelation time. Longer visits mean that the chains
 * switch too seldom to estimate the event's probability, so that column is judged. Only saved
 * columns set the standard, so that a reopened fit gets the same verdict. */
static void excuse_rare_events(const draws *draws, column_summary *columns) {
    double slowest = INFINITY;
    for (size_t k = 0; k < draws->column_count; k++)
        if (columns[k].kind == COLUMN_VARIES &&
            draws->variables[draws->columns[k].variable].is_saved)
            slowest = fmin(slowest, diagnostics_least_ess(&columns[k]));
    for (column_summary *column = columns; column < columns + draws->column_count; column++) {
        if (column->kind != COLUMN_RARE)
            continue;
        double ess = diagnostics_least_ess(column);
        bool passes = ess >= DIAGNOSTICS_LEAST_ESS && column->r_hat <= DIAGNOSTICS_MOST_R_HAT;
        if (passes || ess < fmax(RARE_LEAST_ESS, RARE_LEAST_SHARE * slowest) ||
            column->r_hat > RARE_MOST_R_HAT)
            column->kind = COLUMN_VARIES;
        else
            column->ess_bulk = column->ess_tail = column->r_hat = NAN;
    }
}

static void assess_columns(const diagnostics *diagnostics, assessment *result) {
    const draws *draws = diagnostics->draws;
    excuse_rare_events(draws, diagnostics->columns);
    for (size_t k = 0; k < draws->column_count; k++)
        result->judged_count += diagnostics->columns[k].kind == COLUMN_VARIES;
    result->r_hat_limit = diagnostics->kept_limit >= DIAGNOSTICS_MOST_R_HAT
                              ? diagnostics->kept_limit
                              : r_hat_limit(draws->chain_count, result->judged_count);
    for (size_t k = 0; k < draws->column_count; k++) {
        column_summary *column = &diagnostics->columns[k];
        if (column->kind != COLUMN_VARIES)
            continue;
        double ess = diagnostics_least_ess(column);
        column->lacks_ess = ess < DIAGNOSTICS_LEAST_ESS;
        column->fails_r_hat = column->r_hat > result->r_hat_limit;
        if (ess < result->least_ess) {
            result->least_ess = ess;
            result->least_ess_column = k;
        }
        if (column->r_hat > result->worst_r_hat) {
            result->worst_r_hat = column->r_hat;
            result->worst_r_hat_column = k;
        }
    }
}

const assessment *diagnostics_assess(diagnostics *diagnostics) {
    const draws *draws = diagnostics->draws;
    assessment *result = &diagnostics->assessment;
    if (diagnostics->is_assessed && diagnostics->revision == draws->revision)
        return result;
    summarise_columns(diagnostics);
    *result = (assessment){.columns = diagnostics->columns,
                           .least_bfmi = NAN,
                           .least_ess = INFINITY,
                           .worst_r_hat = 1};
    assess_sampler(draws, result);
    assess_columns(diagnostics, result);
    result->has_mixed =
        result->least_ess >= DIAGNOSTICS_LEAST_ESS && result->worst_r_hat <= result->r_hat_limit;
    result->is_good = result->has_mixed && result->divergences == 0 &&
                      !(result->least_bfmi < DIAGNOSTICS_LEAST_BFMI);
    diagnostics->is_assessed = true;
    diagnostics->revision = draws->revision;
    return result;
}
