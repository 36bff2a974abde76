/* Rank-normalised split R-hat, bulk and tail ESS, and Monte Carlo errors, as defined by Vehtari et
 * al. (2021). One ranking serves the quantiles, the histogram and the bulk and tail ESS. */
#include "runtime/diagnostics/column_summary.h"

#include "base/vector.h"
#include "runtime/diagnostics/ranks.h"
#include "runtime/diagnostics/series.h"
#include "runtime/diagnostics/tails.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define TAIL_PROBABILITY 0.05
#define HISTOGRAM_TAIL 0.005
#define RARE_FRACTION 0.02
#define ROUNDING_RANGE (16 * DBL_EPSILON)
/* Within this power of two either way, the fourth powers of draws are safe as they are. */
enum { SAFE_EXPONENT = 100 };

struct column_workspace {
    size_t chain_count, length;
    size_t count, split_count; /* Splitting a chain of odd length leaves out its middle draw. */
    const double *scores;
    series *series; /* NULL when the chains are too short to split. */
    ranks *ranks;
    const double *values; /* Half after half, then the middle draws. */
    value_range range;
    double *arranged, *derived, *distances;
};

static size_t split_count(size_t chain_count, size_t length) {
    return chain_count * (length - length % 2);
}

const double *column_scores(job *job, size_t chain_count, size_t length) {
    return ranks_score_table(job, split_count(chain_count, length));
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
        .ranks = ranks_new(job, count),
        .arranged = JOB_BLOCK(job, double, count),
        .derived = vectors_new(job, 1, count),
        .distances = vectors_new(job, 1, count),
    };
    return work;
}

static void copy_scaled(const double *values, size_t count, double scale, double *to) {
    for (size_t i = 0; i < count; i++)
        to[i] = values[i] * scale;
}

/* The power of two at or below the greatest size. */
static int exponent_of(value_range range) {
    return ilogb(fmax(fmax(-range.least, range.most), DBL_MIN));
}

/* Dividing by a power of two is exact, and keeps fourth powers of any draws within range. Returns
 * that unit, or NaN if some draw is not finite. */
static double load_scaled(column_workspace *work, const double *values) {
    work->values = values;
    work->range = order_range(values, work->count);
    if (isnan(work->range.least))
        return NAN;
    int exponent = exponent_of(work->range);
    if (work->length % 2 == 0 && abs(exponent) < SAFE_EXPONENT)
        return 1;
    double unit = ldexp(1, exponent), scale = 1 / unit;
    size_t half = work->length / 2;
    double *first = work->arranged, *middle = first + work->split_count;
    for (size_t c = 0; c < work->chain_count; c++, values += work->length, first += 2 * half) {
        copy_scaled(values, half, scale, first);
        copy_scaled(values + work->length - half, half, scale, first + half);
        if (work->length % 2)
            *middle++ = values[half] * scale;
    }
    work->values = work->arranged;
    work->range = (value_range){work->range.least * scale, work->range.most * scale};
    return unit;
}

static size_t count_at_most(const ranks *ranks, double limit) {
    return ranks_count_below(ranks, nextafter(limit, INFINITY));
}

static column_kind kind_of(const column_workspace *work, double unit) {
    value_range range = work->range;
    if (range.most - range.least <= ldexp(ROUNDING_RANGE, unit == 1 ? exponent_of(range) : 0))
        return COLUMN_FIXED;
    double usual = ranks_value(work->ranks, work->count / 2);
    if (usual * unit != rint(usual * unit))
        return COLUMN_VARIES;
    size_t unusual =
        work->count - count_at_most(work->ranks, usual) + ranks_count_below(work->ranks, usual);
    return (double)unusual < RARE_FRACTION * (double)work->count ? COLUMN_RARE : COLUMN_VARIES;
}

static bool looks_whole(const column_workspace *work, double unit) {
    for (size_t i = 0; i < work->count; i += work->count / 16 + 1)
        if (work->values[i] * unit != rint(work->values[i] * unit))
            return false;
    return true;
}

/* For integers, every bin spans the same number of values, or the heights would alternate. */
static void summarise_shape(const column_workspace *work, double unit, column_summary *summary) {
    size_t next = (size_t)(HISTOGRAM_TAIL * (double)work->count), end = work->count - next;
    double low = ranks_value(work->ranks, next), range = ranks_value(work->ranks, end - 1) - low;
    double width = range / HISTOGRAM_BINS;
    if (looks_whole(work, unit) && range * unit < UINT32_MAX)
        width = ceil((range * unit + 1) / HISTOGRAM_BINS) / unit;
    size_t counts[HISTOGRAM_BINS] = {0}, most = 1, bin = 0;
    for (; bin < HISTOGRAM_BINS && next < end; bin++) {
        double limit = bin + 1 < HISTOGRAM_BINS ? low + (double)(bin + 1) * width : INFINITY;
        size_t below = ranks_count_below(work->ranks, limit);
        counts[bin] = MIN(MAX(below, next), end) - next;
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
static double mean_about(const double *values, size_t count, double median) {
    return median + series_sum_about(values, count, median) / (double)count;
}

/* It also writes each squared distance from the mean. */
WIDELY_VECTORISED static central_moments moments_about(const double *restrict values, size_t count,
                                                       double mean, double *restrict squares) {
    double seconds[WIDE_LANES] = {0}, fourths[WIDE_LANES] = {0};
    size_t i = 0;
    for (; i + WIDE_LANES <= count; i += WIDE_LANES)
        FOR_WIDE_LANES (lane) {
            double distance = values[i + lane] - mean, square = distance * distance;
            squares[i + lane] = square;
            seconds[lane] += square;
            fourths[lane] += square * square;
        }
    double second = vector_sum_wide(seconds), fourth = vector_sum_wide(fourths);
    for (; i < count; i++) {
        squares[i] = (values[i] - mean) * (values[i] - mean);
        second += squares[i];
        fourth += squares[i] * squares[i];
    }
    return (central_moments){mean, second / (double)count, fourth / (double)count};
}

static void summarise_moments(column_workspace *work, double unit, column_summary *summary) {
    double count = (double)work->count;
    double mean = mean_about(work->values, work->count, ranks_value(work->ranks, work->count / 2));
    central_moments found = moments_about(work->values, work->count, mean, work->derived);
    summary->mean = mean * unit;
    summary->sd = sqrt(found.second * count / (count - 1)) * unit;
    if (!work->series)
        return;
    double variance = found.second, spread = MAX(found.fourth - variance * variance, 0);
    summary->mcse_mean = summary->sd / sqrt(ess_of(work, work->values));
    summary->mcse_sd = sqrt(spread / ess_of(work, work->derived) / variance / 4) * unit;
    summary->mcse_sd *= tails_widening(work->ranks, found, work->distances);
}

/* Of the indicator that a draw is at most the limit. Its opposite has the same ESS, so the rarer of
 * the two is taken. */
static double quantile_ess(column_workspace *work, double limit) {
    size_t count = work->split_count;
    size_t below = count_at_most(work->ranks, limit);
    if (below <= count / 2)
        series_load_indicator(work->series, work->ranks->order, below);
    else
        series_load_indicator(work->series, work->ranks->order + below, count - below);
    return series_ess(work->series);
}

static void load_scores(column_workspace *work) {
    ranks_score(work->ranks, work->scores, work->derived);
    series_load(work->series, work->derived);
}

static void summarise_ranks(column_workspace *work, column_summary *summary) {
    ranks *ranks = work->ranks;
    double lower = ranks_quantile(ranks, TAIL_PROBABILITY);
    double upper = ranks_quantile(ranks, 1 - TAIL_PROBABILITY);
    ranks_keep_first(ranks, work->split_count);
    summary->ess_tail = fmin(quantile_ess(work, lower), quantile_ess(work, upper));
    load_scores(work);
    summary->ess_bulk = series_ess(work->series);
    summary->r_hat = series_r_hat(work->series);
    ranks_fold(ranks, work->distances);
    if (ranks->tie_count + 1 == ranks->count)
        return;
    load_scores(work);
    summary->r_hat = fmax(summary->r_hat, series_r_hat(work->series));
}

column_summary column_summarise(column_workspace *work, const double *values, double interval) {
    column_summary summary = {
        COLUMN_NOT_FINITE, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, false, false, 0, {0}};
    double unit = load_scaled(work, values);
    if (isnan(unit))
        return summary;
    ranks_find(work->ranks, work->values, work->count, work->range);
    summary.eti_lower = ranks_quantile(work->ranks, (1 - interval) / 2) * unit;
    summary.eti_upper = ranks_quantile(work->ranks, (1 + interval) / 2) * unit;
    summary.kind = work->count > 1 ? kind_of(work, unit) : COLUMN_VARIES;
    if (summary.kind == COLUMN_FIXED) {
        summary.mean = ranks_value(work->ranks, work->count / 2) * unit;
        summary.sd = 0;
        return summary;
    }
    summarise_shape(work, unit, &summary);
    summarise_moments(work, unit, &summary);
    if (work->series)
        summarise_ranks(work, &summary);
    return summary;
}
