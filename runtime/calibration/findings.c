/* If the ranks are uniform, the number below any cut is binomial. So is the number within any
 * distance of the two ends, which shows a posterior of the wrong width sooner. Each count gets an
 * exact test, and Bonferroni's bound allows for the cuts and the columns. */
#include "runtime/calibration/calibration.h"

#include "base/printable.h"
#include "runtime/page/spread.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

/* The chance that a right sampler fails any test. */
#define FALSE_ALARM_RATE 0.01
/* Of the fits, the share that must be trusted. */
#define LEAST_TRUSTED_SHARE 0.9
/* An interval that keeps this share of the prior's width has learnt little. */
#define UNLEARNT_WIDTH 0.9

/* The ranks under `low` and the `high` greatest ones, and what too many or too few there show. */
typedef struct {
    int low, high;
    const char *if_many, *if_few;
} rank_test;

#define BELOW(n)                                                                                   \
    { n, 0, "too high", "too low" }
#define ABOVE(n)                                                                                   \
    { 0, n, "too low", "too high" }
#define OUTSIDE(n)                                                                                 \
    { n, n, "too narrow", "too wide" }
static const rank_test tests[] = {BELOW(2),   BELOW(5),    BELOW(15),   BELOW(30),  BELOW(50),
                                  ABOVE(30),  ABOVE(15),   ABOVE(5),    ABOVE(2),   OUTSIDE(1),
                                  OUTSIDE(5), OUTSIDE(10), OUTSIDE(20), OUTSIDE(35)};

static void test_ranks(const recovery *recoveries, size_t trials, double limit,
                       recovery_summary *summary) {
    summary->p_value = 1;
    for (const rank_test *test = tests; test < tests + COUNT_OF(tests); test++) {
        unsigned seen = 0, count = (unsigned)summary->count;
        for (const recovery *r = recoveries; r < recoveries + trials; r++)
            seen += r->is_set && (r->rank < test->low || r->rank >= CALIBRATION_RANKS - test->high);
        double chance = (double)(test->low + test->high) / CALIBRATION_RANKS;
        bool is_many = seen > chance * count;
        double tail = is_many ? gsl_cdf_binomial_Q(seen - 1, chance, count)
                              : gsl_cdf_binomial_P(seen, chance, count);
        size_t tail_count = 2 * COUNT_OF(tests);
        double p_value = tail * (double)tail_count;
        if (p_value < summary->p_value && p_value < limit)
            summary->fault = is_many ? test->if_many : test->if_few;
        summary->p_value = fmin(summary->p_value, p_value);
    }
}

static double quantile_range(job *job, const double *values, size_t count, double interval) {
    spread sorted = spread_new(job, values, count);
    double range =
        spread_quantile(&sorted, (1 + interval) / 2) - spread_quantile(&sorted, (1 - interval) / 2);
    spread_free(job, &sorted);
    return range;
}

/* Widths of intervals serve where a prior has no variance. The prior's is that of the true values
 * as they were recorded, so it follows any relabelling. */
static recovery_summary summarise(job *job, const calibration *all,
                                  const calibrated_column *columns, size_t column_count) {
    size_t trials = all->truths->length, covered = 0;
    recovery_summary made = {.p_value = NAN};
    double *truths = JOB_BLOCK(job, double, trials);
    double *widths = JOB_BLOCK(job, double, trials *column_count);
    for (const calibrated_column *each = columns; each < columns + column_count; each++) {
        size_t first = made.count;
        for (const recovery *r = each->recoveries; r < each->recoveries + trials; r++) {
            if (!r->is_set)
                continue;
            made.bins[r->rank * CALIBRATION_BINS / CALIBRATION_RANKS]++;
            covered += r->lower <= r->truth && r->truth <= r->upper;
            truths[made.count - first] = r->truth;
            widths[made.count++] = r->upper - r->lower;
        }
        double prior = quantile_range(job, truths, made.count - first, all->interval);
        for (size_t i = first; i < made.count; i++)
            widths[i] /= prior;
    }
    spread sorted = spread_new(job, widths, made.count);
    made.width = spread_quantile(&sorted, 0.5);
    made.coverage = (double)covered / (double)made.count;
    spread_free(job, &sorted);
    job_block_free(job, widths);
    job_block_free(job, truths);
    return made;
}

static void summarise_variable(job *job, const calibration *all, calibrated_variable *variable,
                               double limit) {
    calibrated_column *columns = variable->columns.items;
    size_t count = variable->columns.count, whole = variable->variable->column_count;
    variable->pooled = summarise(job, all, columns, count);
    variable->pooled.label =
        job_format(job, "%s (%s%s)", variable->variable->name,
                   count < whole ? job_format(job, "%s of ", printable_count(job, count)) : "",
                   printable_count(job, whole));
    for (calibrated_column *each = columns; each < columns + count; each++) {
        each->summary = summarise(job, all, each, 1);
        each->summary.label = all->truths->columns[each->column].label;
        test_ranks(each->recoveries, all->truths->length, limit, &each->summary);
        if (each->summary.fault)
            variable->pooled.fault = "some fail";
    }
}

bool calibration_is_unlearnt(const recovery_summary *summary) {
    return summary->width > UNLEARNT_WIDTH;
}

static void judge_ranks(job *job, calibration *all) {
    problem failing = {.cause = "miscalibrated"}, unlearnt = {.cause = "unlearnt"};
    for (size_t v = 0; v < all->variables.count; v++) {
        const calibrated_variable *each = &all->variables.items[v];
        if (each->pooled.fault)
            LIST_PUSH(job, failing.variables, each->variable->name);
        if (calibration_is_unlearnt(&each->pooled) && each->variable->role == ROLE_PARAMETER)
            LIST_PUSH(job, unlearnt.variables, each->variable->name);
    }
    if (failing.variables.count) {
        all->verdict.line = job_format(job, "Not calibrated: the posteriors of %s are wrong.",
                                       text_join_few(job, failing.variables));
        failing.message = "The ranks of the true values are not uniform, in fits that were "
                          "trusted. Chance alone does this in under 1 run of 100.";
        failing.advice = "Run it again with another --seed. If it fails again, check that each "
                         "_rng of your own agrees with its density, and try another --sampler.";
        LIST_PUSH(job, all->verdict.problems, failing);
    }
    if (unlearnt.variables.count) {
        unlearnt.message = job_format(job,
                                      "Data like these say little about %s: the typical interval "
                                      "keeps over %g%% of the prior's width.",
                                      text_join_few(job, unlearnt.variables), 100 * UNLEARNT_WIDTH);
        unlearnt.advice = "If these matter, add rows or groups, or vary the predictors more.";
        LIST_PUSH(job, all->verdict.cautions, unlearnt);
    }
}

static void judge_trials(job *job, calibration *all) {
    size_t trials = all->truths->length, lost = trials - all->counts[TRIAL_TRUSTED];
    if ((double)all->counts[TRIAL_TRUSTED] >= LEAST_TRUSTED_SHARE * (double)trials)
        return;
    trial_kind usual =
        all->counts[TRIAL_FAILED] > all->counts[TRIAL_UNTRUSTED] ? TRIAL_FAILED : TRIAL_UNTRUSTED;
    const trial *first = all->trials;
    while (first->kind != usual)
        first++;
    if (!all->verdict.line)
        all->verdict.line =
            job_format(job, "Not calibrated: %s of %s failed or were not trusted.",
                       printable_count(job, lost), printable_amount(job, trials, "fit"));
    LIST_PUSH(
        job, all->verdict.problems,
        ((problem){.cause = "untrusted_fits",
                   .message = job_format(job,
                                         "Many data sets that the prior allows cannot be "
                                         "fitted. One gave: %s",
                                         first->reason),
                   .advice = "Look at the draws of simulate, and narrow any prior that allows "
                             "absurd data."}));
}

void calibration_conclude(job *job, calibration *all) {
    size_t columns = 0;
    for (size_t i = 0; i < all->truths->length; i++)
        all->counts[all->trials[i].kind]++;
    for (size_t v = 0; v < all->variables.count; v++)
        columns += all->variables.items[v].columns.count;
    for (size_t v = 0; v < all->variables.count; v++)
        summarise_variable(job, all, &all->variables.items[v], FALSE_ALARM_RATE / (double)columns);
    judge_ranks(job, all);
    judge_trials(job, all);
    if (!all->verdict.line)
        all->verdict.line = "Calibrated: the true values fall where the posteriors say.";
}
