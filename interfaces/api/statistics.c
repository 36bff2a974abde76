/* A fit's summary as numbers, with any quantiles, and with the sampler's own columns. */
#include "base/vector.h"
#include "interfaces/api/fit.h"
#include "runtime/diagnostics/column_summary.h"
#include "runtime/diagnostics/ranking.h"

#include <gsl/gsl_statistics_double.h>

typedef struct {
    mc_fit *handle;
    const double *probabilities;
    size_t probability_count;
    LIST(mc_statistics) found;
} statistics_call;

typedef struct {
    size_t count;
    double *values, *sorted;
    order_entry *entries;
} column_room;

static mc_statistics describe(job *job, const statistics_call *call, const char *name,
                              const column_summary *summary, column_room room) {
    double *quantiles = JOB_ARRAY(job, double, call->probability_count + 1);
    mc_statistics made = {name,     summary->mean,     summary->mcse_mean, summary->sd,
                          NAN,      summary->ess_bulk, summary->ess_tail,  summary->r_hat,
                          quantiles};
    vector_fill(quantiles, call->probability_count, NAN);
    value_range range = order_range(room.values, room.count);
    if (!isfinite(range.most - range.least))
        return made;
    order_values(room.values, room.count, room.entries, room.entries + room.count);
    for (size_t i = 0; i < room.count; i++)
        room.sorted[i] = room.values[room.entries[i].index];
    for (size_t q = 0; q < call->probability_count; q++)
        quantiles[q] = order_quantile(room.sorted, room.count, call->probabilities[q]);
    made.mad = gsl_stats_mad(room.values, 1, room.count, room.sorted);
    return made;
}

static bool is_recorded(column_room room) {
    for (size_t i = 0; i < room.count; i++)
        if (!isnan(room.values[i]))
            return true;
    return false;
}

static void find_statistics(void *argument) {
    statistics_call *call = argument;
    job *job = call->handle->session.job;
    const fit *fit = &call->handle->fit;
    const draws *draws = fit->draws;
    for (size_t q = 0; q < call->probability_count; q++)
        if (!(call->probabilities[q] >= 0 && call->probabilities[q] <= 1))
            job_fail(job, "error: a quantile needs a probability between 0 and 1");
    size_t count = draws->chain_count * draws->length;
    column_room room = {count, JOB_BLOCK(job, double, count), JOB_BLOCK(job, double, count),
                        JOB_BLOCK(job, order_entry, 2 * count)};
    column_workspace *work =
        column_workspace_new(job, draws->chain_count, draws->length,
                             column_scores(job, draws->chain_count, draws->length));
    for (size_t f = 0; f < draws_width(draws); f++) {
        job_poll(job);
        draws_gather(draws, f, room.values);
        if (f >= STAT_COUNT) {
            LIST_PUSH(job, call->found,
                      describe(job, call, draws->columns[f - STAT_COUNT].name,
                               &fit->assessment->columns[f - STAT_COUNT], room));
        } else if (is_recorded(room) || f == STAT_LP) {
            column_summary summary = column_summarise(work, room.values, fit->interval);
            LIST_PUSH(job, call->found, describe(job, call, draws_stat_names[f], &summary, room));
        }
    }
    draws_check(draws);
}

const mc_statistics *mc_fit_statistics(mc_fit *fit, const double *probabilities,
                                       size_t probability_count, size_t *count,
                                       mc_failure **error) {
    statistics_call call = {fit, probabilities, .probability_count = probability_count};
    bool is_done = call_run_interruptibly(&fit->session, find_statistics, &call, error);
    *count = call.found.count;
    return is_done ? call.found.items : NULL;
}
