/* Diagnoses chains that are stuck at a vanishing scale.
 *
 * If n free values can match their locations, the density grows as scale^-n without bound, while
 * their volume shrinks as fast. A chain there has a far higher density than the others, and barely
 * moves. That is not a better mode, since density is not mass. A growing precision does the
 * same. */
#include "runtime/verdict/advice.h"

#include "base/text.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

enum { SCALES_EXAMINED = 50, LEAST_SQUEEZED = 5 };
/* Ratios of scales: the least fall that counts, and the fall beyond which it is more than a
 * funnel. */
#define SUNK 20.0
#define VANISHED 1e3
/* The ratio of values to their scale beyond which real data are seldom so exact. */
#define NEGLIGIBLE 1e5
/* Correlations: of the log density with the log of the scale, and of one draw with the next. */
#define TIED_TO_DENSITY 0.8
#define CRAWLING 0.9

typedef struct {
    size_t column;
    double sign; /* 1 for a scale, which falls, and -1 for a precision. */
    double strength, depth;
    double lowest; /* The value at which the deepest chain ends. */
    name_list chains;
    bool others_crawl;
} collapse;

/* Files do not give bounds. */
static bool may_be_scale(const diagnosis *diagnosis, size_t column) {
    return diagnosis_is_slow(diagnosis, column) &&
           (diagnosis->draws->has_model ? diagnosis_variable(diagnosis, column)->lower == 0
                                        : diagnosis->assessment->columns[column].eti_lower > 0);
}

/* Summarises a chain's second half, after any transient. */
typedef struct {
    double level;
    bool crawls;
} ending;

static ending ending_of(const double *logs, size_t length, size_t chain) {
    size_t half = length / 2;
    const double *last = logs + (chain + 1) * length - half;
    double level = gsl_stats_mean(last, 1, half);
    return (ending){level, !(gsl_stats_lag1_autocorrelation_m(last, 1, half, level) < CRAWLING)};
}

/* Lists the chains that crawl below a level of the signed logs, by at least a ratio. */
static void list_sunk(const diagnosis *diagnosis, const double *logs, double surface, double ratio,
                      collapse *found) {
    for (size_t c = 0; c < diagnosis->draws->chain_count; c++) {
        ending end = ending_of(logs, diagnosis->draws->length, c);
        bool is_sunk = surface - end.level > log(ratio);
        found->others_crawl |= end.crawls && !is_sunk;
        if (!end.crawls || !is_sunk)
            continue;
        diagnosis_name(diagnosis, &found->chains, job_format(diagnosis->job, "%zu", c + 1));
        if (surface - end.level > found->depth) {
            found->depth = surface - end.level;
            found->lowest = exp(found->sign * end.level);
        }
    }
}

/* How far apart the elements lie of some vector that shares a term with the scale, or zero. */
static double spread_beside(const diagnosis *diagnosis, const char *scale) {
    const model *model = diagnosis->origin.model;
    const column_summary *columns = diagnosis->assessment->columns;
    double least = INFINITY;
    for (size_t v = 0; model && v < diagnosis->draws->variable_count; v++) {
        const draws_variable *other = &diagnosis->draws->variables[v];
        if (other->role != ROLE_PARAMETER || other->column_count < LEAST_SQUEEZED)
            continue;
        bool is_shared = false;
        for (const model_term *t = model->terms; t < model->terms + model->term_count; t++)
            is_shared |= advice_term_reads(diagnosis, t, scale) &&
                         advice_term_reads(diagnosis, t, other->name);
        double low = INFINITY, high = -INFINITY;
        for (size_t i = 0; is_shared && i < other->column_count; i++) {
            low = fmin(low, columns[other->first_column + i].mean);
            high = fmax(high, columns[other->first_column + i].mean);
        }
        least = is_shared ? fmin(least, high - low) : least;
    }
    return isinf(least) ? 0 : least;
}

/* If every chain has the same small scale, only the spread of related values shows that it is
 * tiny. */
static collapse weigh_common_depth(const diagnosis *diagnosis, size_t column, const double *logs) {
    collapse found = {.column = column, .sign = 1, .strength = TIED_TO_DENSITY};
    double spread = spread_beside(diagnosis, diagnosis_variable(diagnosis, column)->name);
    list_sunk(diagnosis, logs, log(spread), NEGLIGIBLE, &found);
    return found;
}

static collapse weigh_scale(const diagnosis *diagnosis, size_t column, const double *lps,
                            double *logs) {
    size_t count = diagnosis->count;
    draws_gather(diagnosis->draws, STAT_COUNT + column, logs);
    for (size_t i = 0; i < count; i++)
        logs[i] = log(logs[i]);
    collapse common = weigh_common_depth(diagnosis, column, logs);
    double correlation = gsl_stats_correlation(logs, 1, lps, 1, count);
    double power = fabs(correlation) * gsl_stats_sd(lps, 1, count) / gsl_stats_sd(logs, 1, count);
    /* A power above the number of free values comes from a better fit, and one of 1 from the
     * Jacobian. */
    if (!(fabs(correlation) > TIED_TO_DENSITY && power > 1.2 &&
          power < 1.2 * (double)diagnosis->suspects.count))
        return common;
    collapse found = {
        .column = column, .sign = correlation < 0 ? 1 : -1, .strength = fabs(correlation)};
    for (size_t i = 0; i < count; i++)
        logs[i] *= found.sign;
    list_sunk(diagnosis, logs, gsl_stats_max(logs, 1, count), SUNK, &found);
    return found.chains.count >= common.chains.count ? found : common;
}

static const char *describe_collapse(const diagnosis *diagnosis, collapse found) {
    bool is_one = found.chains.count == 1;
    const char *who = job_format(diagnosis->job, is_one ? "Chain %s has" : "Chains %s have",
                                 diagnosis_listed(diagnosis, found.chains));
    return job_format(
        diagnosis->job,
        "%s collapsed: %s %s as far as %.2g, where a chain can barely move. The density "
        "is high in so narrow a place, but that does not make it probable.%s",
        who, diagnosis->draws->columns[found.column].label, found.sign > 0 ? "sinks" : "climbs",
        found.lowest, found.others_crawl ? " The other chains may be no better." : "");
}

static void report_collapse(diagnosis *diagnosis, collapse found) {
    /* If it is the neck of a funnel, the funnel has the better remedy. */
    if (find_funnel_of(diagnosis, found.column, found.sign)) {
        problem *funnel = &diagnosis->problems.items[diagnosis->problems.count - 1];
        if (found.depth > log(VANISHED))
            funnel->message = job_format(diagnosis->job, "%s %s", funnel->message,
                                         describe_collapse(diagnosis, found));
        return;
    }
    const char *label = diagnosis->draws->columns[found.column].label;
    name_list names = text_list_of(diagnosis->job, label);
    advice_leave_out(diagnosis, CHOICE_OF_TUNING | CHOICE_OF_START | CHOICE_OF_SAMPLER);
    advice_add(diagnosis, "give %s a prior that keeps it %s", label,
               found.sign > 0 ? "away from 0" : "from growing so large");
    diagnosis_report(diagnosis, "collapsed", names, "%s", describe_collapse(diagnosis, found));
}

bool find_collapse(diagnosis *diagnosis) {
    double *lps = JOB_BLOCK(diagnosis->job, double, diagnosis->count);
    double *logs = JOB_BLOCK(diagnosis->job, double, diagnosis->count);
    draws_gather(diagnosis->draws, STAT_LP, lps);
    collapse best = {0};
    for (size_t s = 0, examined = 0; s < diagnosis->suspects.count && examined < SCALES_EXAMINED;
         s++) {
        if (!may_be_scale(diagnosis, diagnosis->suspects.items[s]))
            continue;
        examined++;
        collapse here = weigh_scale(diagnosis, diagnosis->suspects.items[s], lps, logs);
        if (here.chains.count && here.strength > best.strength)
            best = here;
    }
    job_block_free(diagnosis->job, logs);
    job_block_free(diagnosis->job, lps);
    if (best.chains.count)
        report_collapse(diagnosis, best);
    return best.chains.count > 0;
}
