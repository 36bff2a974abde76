/* The largest importance ratios are replaced by quantiles of a generalised Pareto distribution
 * fitted to them, which reduces the variance. The fitted shape k says whether the estimate is
 * reliable. */
#include "runtime/diagnostics/psis.h"

#include "base/vector.h"
#include "runtime/diagnostics/pareto.h"
#include "runtime/diagnostics/ranking.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { SHORTEST_TAIL = 5, SAMPLE_STEP = 16 };
/* The weak prior that regularises k: this many pseudo-observations of 0.5. */
#define PRIOR_COUNT 10.0
/* Below this span of log ratios, no ratio or sum of reciprocals leaves the range of a double. */
#define SAFE_SPAN 600.0

struct psis {
    size_t count, tail_length;
    double *logs, *weights; /* The raw ratios over the largest. */
    double *candidates;     /* The larger logs, and where each came from. */
    uint32_t *places;
    order_entry *order, *scratch;
    double *excesses, *smoothed;
    double *quantiles; /* Of the unit exponential, for a tail of quantile_count draws. */
    size_t quantile_count;
};

/* The draws above the cutoff, from the least. The excesses are in the workspace. */
typedef struct {
    size_t count;
    const order_entry *order;
    double cutoff, k;
    bool is_smoothed;
} weight_tail;

psis *psis_new(job *job, size_t count, double efficiency) {
    double draws = (double)count;
    size_t length = (size_t)ceil(fmin(draws / 5, 3 * sqrt(draws / efficiency)));
    length = MIN(length, count - 1);
    psis *work = JOB_NEW(job, psis);
    *work = (psis){
        .count = count,
        .tail_length = length,
        .logs = vectors_new(job, 1, count + VECTOR_LANES),
        .weights = vectors_new(job, 1, count + VECTOR_LANES),
        .candidates = JOB_ARRAY(job, double, count + 1),
        .places = JOB_ARRAY(job, uint32_t, count + 1),
        .order = JOB_ARRAY(job, order_entry, count),
        .scratch = JOB_ARRAY(job, order_entry, count),
        .excesses = vectors_new(job, 1, length + VECTOR_LANES),
        .smoothed = vectors_new(job, 1, length + VECTOR_LANES),
        .quantiles = JOB_ARRAY(job, double, length + 1),
    };
    return work;
}

double psis_k_limit(size_t count) {
    return fmin(1 - 1 / log10((double)count), 0.7);
}

/* Makes the raw weights from sign * values. Returns the greatest log ratio. */
VECTORISED static double load(psis *work, const double *values, double sign, double *span) {
    enum { WAYS = 16 };
    size_t count = work->count, whole = count / WAYS * WAYS;
    double highs[WAYS], lows[WAYS], high = -INFINITY, low = INFINITY;
    for (size_t way = 0; way < WAYS; way++)
        highs[way] = lows[way] = values[MIN(whole + way, count - 1)];
    for (size_t i = 0; i < whole; i += WAYS)
        for (size_t way = 0; way < WAYS; way++) {
            highs[way] = MAX(highs[way], values[i + way]);
            lows[way] = MIN(lows[way], values[i + way]);
        }
    for (size_t way = 0; way < WAYS; way++) {
        high = MAX(high, highs[way]);
        low = MIN(low, lows[way]);
    }
    double greatest = sign > 0 ? high : -low, *logs = work->logs;
    size_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES)
        LANES(logs, i) = sign * LANES(values, i) - greatest;
    for (; i < count; i++)
        logs[i] = sign * values[i] - greatest;
    vector_exp(work->weights, logs, count);
    memset(work->weights + count, 0, VECTOR_LANES * sizeof *work->weights);
    *span = high - low;
    return greatest;
}

/* Sorts those of every `step`th log ratio that reach the threshold. Returns their count. */
static size_t sort_from(psis *work, double threshold, size_t step) {
    size_t found = 0;
    for (size_t i = 0; i < work->count; i += step) {
        work->places[found] = (uint32_t)i;
        found += work->logs[i] >= threshold;
    }
    for (size_t i = 0; i < found; i++)
        work->candidates[i] = work->logs[work->places[i]];
    order_values(work->candidates, found, work->order, work->scratch);
    return found;
}

/* A sample suggests where the tail starts, so that usually little more than the tail is sorted. */
static weight_tail find_tail(psis *work) {
    double least = log(DBL_MIN), expected = (double)work->tail_length / SAMPLE_STEP;
    size_t rank = (size_t)(expected + 2 * sqrt(expected)) + 1, found = 0;
    size_t sampled = sort_from(work, least, SAMPLE_STEP);
    if (rank < sampled)
        found = sort_from(work, work->candidates[work->order[sampled - rank].index], 1);
    if (found <= work->tail_length)
        found = sort_from(work, least, 1);
    size_t first = found > work->tail_length ? found - work->tail_length : 0;
    double cutoff = first ? work->candidates[work->order[first - 1].index] : least;
    while (first < found && work->candidates[work->order[first].index] == cutoff)
        first++;
    weight_tail found_tail = {found - first, work->order + first, exp(cutoff), INFINITY, false};
    for (size_t i = 0; i < found_tail.count; i++)
        work->excesses[i] =
            work->weights[work->places[found_tail.order[i].index]] - found_tail.cutoff;
    memset(work->excesses + found_tail.count, 0, VECTOR_LANES * sizeof *work->excesses);
    return found_tail;
}

/* Leaves in the workspace the fitted distribution's quantiles, none above the greatest weight. */
static weight_tail smooth_tail(psis *work) {
    weight_tail made = find_tail(work);
    size_t count = made.count;
    /* Ties at the cutoff, as among the few values of a discrete model, leave nothing extreme. */
    bool is_level = made.cutoff > 1 - 16 * DBL_EPSILON;
    if (is_level || (count < work->tail_length && count > 0 && made.cutoff > 0.01 &&
                     work->excesses[(count + 2) / 4] >= work->excesses[count - 1])) {
        made.k = NAN;
        return made;
    }
    pareto fitted = count >= SHORTEST_TAIL ? pareto_fit(work->excesses, count) : (pareto){NAN, NAN};
    double scale = fitted.scale;
    double k = ((double)count * fitted.k + PRIOR_COUNT / 2) / ((double)count + PRIOR_COUNT);
    if (!isfinite(k) || !(scale > 0))
        return made;
    for (size_t i = 0; work->quantile_count != count && i < count; i++)
        work->quantiles[i] = -log1p(-((double)i + 0.5) / (double)count);
    work->quantile_count = count;
    double shape = k == 0 ? DBL_EPSILON : k;
    for (size_t i = 0; i < count; i++)
        work->smoothed[i] = shape * work->quantiles[i];
    vector_expm1(work->smoothed, work->smoothed, count);
    for (size_t i = 0; i < count; i++)
        work->smoothed[i] = MIN(made.cutoff + scale / shape * work->smoothed[i], 1);
    made.k = k;
    made.is_smoothed = true;
    return made;
}

/* Puts the smoothed weights in place, and returns the sum of each over its raw weight. */
static double replace_tail(psis *work, weight_tail tail) {
    size_t count = tail.is_smoothed ? tail.count : 0;
    double gains = (double)(work->count - count);
    for (size_t i = 0; i < count; i++) {
        double *weight = &work->weights[work->places[tail.order[i].index]];
        gains += work->smoothed[i] / *weight;
        *weight = work->smoothed[i];
    }
    return gains;
}

VECTORISED static double sum_of(const double *values, size_t count, bool takes_reciprocals) {
    lanes sums = {0};
    size_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES)
        sums += takes_reciprocals ? 1 / LANES(values, i) : LANES(values, i);
    double sum = LANES_SUM(sums);
    for (; i < count; i++)
        sum += takes_reciprocals ? 1 / values[i] : values[i];
    return sum;
}

psis_weights psis_smooth(psis *work, const double *log_ratios) {
    double span;
    load(work, log_ratios, 1, &span);
    weight_tail tail = smooth_tail(work);
    replace_tail(work, tail);
    double total = sum_of(work->weights, work->count, false);
    for (size_t i = 0; i < work->count; i++)
        work->weights[i] /= total;
    return (psis_weights){tail.k, work->weights};
}

/* A raw weight is the reciprocal of the likelihood, so their product is the same in every draw. */
psis_row psis_leave_out(psis *work, const double *log_likelihoods) {
    size_t count = work->count;
    double span, least = -load(work, log_likelihoods, -1, &span);
    double within = least + log(sum_of(work->weights, count, true) / (double)count);
    weight_tail tail = smooth_tail(work);
    double gains = replace_tail(work, tail);
    double left_out = least + log(gains) - log(sum_of(work->weights, count, false));
    if (span > SAFE_SPAN) {
        within = load(work, log_likelihoods, 1, &span);
        within += log(sum_of(work->weights, count, false) / (double)count);
    }
    return (psis_row){within, left_out, tail.k};
}
