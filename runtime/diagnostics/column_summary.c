/* Rank-normalised split R-hat, bulk and tail ESS, and Monte Carlo errors, as defined by Vehtari et
 * al. (2021). One sort serves the quantiles, the ranks and the folded ranks. */
#include "runtime/diagnostics/column_summary.h"

#include "base/vector.h"
#include "runtime/diagnostics/ranking.h"
#include "runtime/diagnostics/series.h"
#include "runtime/diagnostics/tails.h"

#include <float.h>
#include <gsl/gsl_cdf.h>
#include <math.h>
#include <string.h>

#define TAIL_PROBABILITY 0.05
#define HISTOGRAM_TAIL 0.005
#define RARE_FRACTION 0.02
#define ROUNDING_RANGE (16 * DBL_EPSILON)

struct column_workspace {
    size_t chain_count, length;
    size_t count, split_count; /* Splitting a chain of odd length leaves out its middle draw. */
    const double *scores;
    series *series; /* NULL when the chains are too short to split. */
    double *values; /* Half after half, then the middle draws. */
    double *sorted, *folded, *derived;
    order_entry *order, *other_order;
};

static size_t split_count(size_t chain_count, size_t length) {
    return chain_count * (length - length % 2);
}

const double *column_scores(job *job, size_t chain_count, size_t length) {
    size_t count = split_count(chain_count, length);
    double *scores = JOB_ARRAY(job, double, 2 * count);
    for (size_t i = 0; i + 1 < count; i++) {
        double rank = 1 + (double)i / 2;
        scores[i] = gsl_cdf_ugaussian_Pinv((rank - 0.375) / ((double)count + 0.25));
        scores[2 * count - 2 - i] = -scores[i];
    }
    return scores;
}

column_workspace *column_workspace_new(job *job, size_t chain_count, size_t length,
                                       const double *scores) {
    size_t count = chain_count * length;
    column_workspace *work = JOB_NEW(job, column_workspace);
    *work = (column_workspace){
        .chain_count = chain_count,
        .length = length,
        .count = count,
        .split_count = split_count(chain_count, length),
        .scores = scores,
        .series = length >= 4 ? series_new(job, 2 * chain_count, length / 2) : NULL,
        .values = JOB_BLOCK(job, double, count),
        .sorted = JOB_BLOCK(job, double, count),
        .folded = JOB_BLOCK(job, double, count),
        .derived = JOB_BLOCK(job, double, count),
        .order = JOB_BLOCK(job, order_entry, count),
        .other_order = JOB_BLOCK(job, order_entry, count),
    };
    return work;
}

VECTORISED static void copy_scaled(const double *values, size_t count, double scale, double *to) {
    size_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES)
        LANES(to, i) = LANES(values, i) * scale;
    for (; i < count; i++)
        to[i] = values[i] * scale;
}

/* Dividing by a power of two is exact, and keeps fourth powers of any draws within range. Returns
 * that unit, or NaN if some draw is not finite. */
static double load_scaled(column_workspace *work, const double *values) {
    value_range range = order_range(values, work->count);
    if (isnan(range.least))
        return NAN;
    double unit = ldexp(1, ilogb(fmax(fmax(-range.least, range.most), DBL_MIN))), scale = 1 / unit;
    size_t half = work->length / 2;
    double *first = work->values, *middle = work->values + work->split_count;
    for (size_t c = 0; c < work->chain_count; c++, values += work->length, first += 2 * half) {
        copy_scaled(values, half, scale, first);
        copy_scaled(values + work->length - half, half, scale, first + half);
        if (work->length % 2)
            *middle++ = values[half] * scale;
    }
    return unit;
}

static column_kind kind_of(const column_workspace *work, double unit) {
    const double *sorted = work->sorted;
    size_t count = work->count;
    if (sorted[count - 1] - sorted[0] <= ROUNDING_RANGE)
        return COLUMN_FIXED;
    double usual = sorted[count / 2];
    if (usual * unit != rint(usual * unit))
        return COLUMN_VARIES;
    size_t unusual = 0;
    for (size_t i = 0; i < count; i++)
        unusual += sorted[i] != usual;
    return (double)unusual < RARE_FRACTION * (double)count ? COLUMN_RARE : COLUMN_VARIES;
}

static bool looks_whole(const column_workspace *work, double unit) {
    for (size_t i = 0; i < work->count; i += work->count / 16 + 1)
        if (work->values[i] * unit != rint(work->values[i] * unit))
            return false;
    return true;
}

/* For integers, every bin spans the same number of values, or the heights would alternate. */
static void summarise_shape(const column_workspace *work, double unit, column_summary *summary) {
    const double *sorted = work->sorted;
    size_t next = (size_t)(HISTOGRAM_TAIL * (double)work->count), end = work->count - next;
    double low = sorted[next], range = sorted[end - 1] - low, width = range / HISTOGRAM_BINS;
    if (looks_whole(work, unit) && range * unit < UINT32_MAX)
        width = ceil((range * unit + 1) / HISTOGRAM_BINS) / unit;
    size_t counts[HISTOGRAM_BINS] = {0}, most = 1, bin = 0;
    for (; bin < HISTOGRAM_BINS && next < end; bin++) {
        double limit = bin + 1 < HISTOGRAM_BINS ? low + (double)(bin + 1) * width : INFINITY;
        counts[bin] = order_count_below(sorted + next, end - next, limit);
        next += counts[bin];
        most = MAX(most, counts[bin]);
    }
    summary->bin_count = (uint8_t)bin;
    for (bin = 0; bin < HISTOGRAM_BINS; bin++)
        summary->bins[bin] = (uint8_t)((counts[bin] * HISTOGRAM_TALLEST + most - 1) / most);
}

static double ess_of(column_workspace *work, const double *values) {
    series_load(work->series, values);
    return series_ess(work->series);
}

/* Summing about the median keeps the digits of draws that are far from zero. */
VECTORISED static double mean_about(const double *values, size_t count, double median) {
    lanes sums = {0};
    size_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES)
        sums += LANES(values, i) - median;
    double sum = LANES_SUM(sums);
    for (; i < count; i++)
        sum += values[i] - median;
    return median + sum / (double)count;
}

/* It also writes each squared distance from the mean. */
VECTORISED static central_moments moments_about(const double *values, size_t count, double mean,
                                                double *squares) {
    lanes seconds = {0}, fourths = {0};
    size_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES) {
        lanes distance = LANES(values, i) - mean, square = distance * distance;
        LANES(squares, i) = square;
        seconds += square;
        fourths += square * square;
    }
    double second = LANES_SUM(seconds), fourth = LANES_SUM(fourths);
    for (; i < count; i++) {
        squares[i] = (values[i] - mean) * (values[i] - mean);
        second += squares[i];
        fourth += squares[i] * squares[i];
    }
    return (central_moments){mean, second / (double)count, fourth / (double)count};
}

static void summarise_moments(column_workspace *work, double unit, column_summary *summary) {
    double count = (double)work->count;
    double mean = mean_about(work->values, work->count, work->sorted[work->count / 2]);
    central_moments found = moments_about(work->values, work->count, mean, work->derived);
    summary->mean = mean * unit;
    summary->sd = sqrt(found.second * count / (count - 1)) * unit;
    if (!work->series)
        return;
    double variance = found.second, spread = MAX(found.fourth - variance * variance, 0);
    summary->mcse_mean = summary->sd / sqrt(ess_of(work, work->values));
    summary->mcse_sd = sqrt(spread / ess_of(work, work->derived) / variance / 4) * unit;
    summary->mcse_sd *= tails_widening(work->sorted, work->count, found, work->folded);
}

/* Of the indicator that a draw is at most the limit. Its opposite has the same ESS, so the rarer of
 * the two is taken. */
static double quantile_ess(column_workspace *work, double limit) {
    size_t count = work->split_count;
    size_t below = order_count_below(work->sorted, count, nextafter(limit, INFINITY));
    if (below <= count / 2)
        series_load_indicator(work->series, work->order, below);
    else
        series_load_indicator(work->series, work->order + below, count - below);
    return series_ess(work->series);
}

static void remove_middle_draws(column_workspace *work) {
    for (size_t i = 0, kept = 0; i < work->count; i++)
        if (work->order[i].index < work->split_count) {
            work->sorted[kept] = work->sorted[i];
            work->order[kept++] = work->order[i];
        }
}

/* Equal values share the score of their mean rank. */
static void load_scores(column_workspace *work, const double *sorted, const order_entry *order) {
    size_t count = work->split_count;
    const double *scores = work->scores;
    double *derived = work->derived;
    for (size_t i = 0; i < count; i++) {
        derived[order[i].index] = scores[2 * i];
        if (i + 1 == count || sorted[i] < sorted[i + 1])
            continue;
        size_t first = i;
        while (i + 1 < count && sorted[i + 1] == sorted[first])
            i++;
        for (size_t tied = first; tied <= i; tied++)
            derived[order[tied].index] = scores[first + i];
    }
    series_load(work->series, derived);
}

/* Distances have the order of their bits, and integers are quicker to compare. */
static uint64_t bits_of(const double *distance) {
    uint64_t bits;
    memcpy(&bits, distance, sizeof bits);
    return bits;
}

/* Distances from the median come in order by a merge, with no second sort. Each step waits for the
 * last, so two merges run together: outwards for the nearer half, and inwards for the rest. Neither
 * can run out of values on one side before it ends. */
static void fold(column_workspace *work) {
    size_t count = work->split_count, half = count / 2;
    const order_entry *order = work->order;
    order_entry *merged = work->other_order;
    double *distances = work->derived, *folded = work->folded;
    double median = (work->sorted[half - 1] + work->sorted[half]) / 2;
    for (size_t i = 0; i < count; i++)
        distances[i] = fabs(work->sorted[i] - median);
    for (size_t i = 0, above = half, low = 0; i < half; i++) {
        size_t below = above - i - 1, high = low + count - 1 - i;
        size_t goes_up = bits_of(distances + above) < bits_of(distances + below);
        size_t takes_low = bits_of(distances + high) < bits_of(distances + low);
        size_t near = below + (-goes_up & (i + 1)), far = high - (-takes_low & (count - 1 - i));
        folded[i] = distances[near];
        merged[i] = order[near];
        folded[count - 1 - i] = distances[far];
        merged[count - 1 - i] = order[far];
        above += goes_up;
        low += takes_low;
    }
}

static void summarise_ranks(column_workspace *work, column_summary *summary) {
    double lower = order_quantile(work->sorted, work->count, TAIL_PROBABILITY);
    double upper = order_quantile(work->sorted, work->count, 1 - TAIL_PROBABILITY);
    if (work->split_count < work->count)
        remove_middle_draws(work);
    summary->ess_tail = fmin(quantile_ess(work, lower), quantile_ess(work, upper));
    load_scores(work, work->sorted, work->order);
    summary->ess_bulk = series_ess(work->series);
    summary->r_hat = series_r_hat(work->series);
    fold(work);
    if (work->folded[0] == work->folded[work->split_count - 1])
        return;
    load_scores(work, work->folded, work->other_order);
    summary->r_hat = fmax(summary->r_hat, series_r_hat(work->series));
}

column_summary column_summarise(column_workspace *work, const double *values, double interval) {
    column_summary summary = {
        COLUMN_NOT_FINITE, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, false, false, 0, {0}};
    double unit = load_scaled(work, values);
    if (isnan(unit))
        return summary;
    order_values(work->values, work->count, work->order, work->other_order);
    for (size_t i = 0; i < work->count; i++)
        work->sorted[i] = work->values[work->order[i].index];
    summary.eti_lower = order_quantile(work->sorted, work->count, (1 - interval) / 2) * unit;
    summary.eti_upper = order_quantile(work->sorted, work->count, (1 + interval) / 2) * unit;
    summary.kind = work->count > 1 ? kind_of(work, unit) : COLUMN_VARIES;
    if (summary.kind == COLUMN_FIXED) {
        summary.mean = work->sorted[work->count / 2] * unit;
        summary.sd = 0;
        return summary;
    }
    summarise_shape(work, unit, &summary);
    summarise_moments(work, unit, &summary);
    if (work->series)
        summarise_ranks(work, &summary);
    return summary;
}
