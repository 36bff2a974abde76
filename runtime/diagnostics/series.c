/* Autocorrelations combine the variances within and between halves (Vehtari et al., 2021). Geyer
 * (1992) showed that sums of adjacent pairs are positive and decreasing for a reversible chain, so
 * the sum stops at the first pair that is not positive, where noise has taken over. */
#include "runtime/diagnostics/series.h"

#include "base/vector.h"

#include <gsl/gsl_fft_halfcomplex.h>
#include <gsl/gsl_fft_real.h>
#include <math.h>
#include <string.h>

/* Well-mixed draws need a block of lags or two. Past DIRECT_LAGS, one transform for all is cheaper.
 */
enum { LAG_BLOCK = 4, DIRECT_LAGS = 512, PADDING = LAG_BLOCK + WIDE_LANES };
enum { WORD_BITS = 64, TWO_VECTORS = 2 * WIDE_LANES };

struct series {
    size_t count, length, stride;
    double *centred; /* Each half less its mean, then zeros for the longer lags to read. */
    double *means;
    double within,
        between;      /* The mean of the halves' variances, and the variance of their means. */
    double *products; /* By lag, summed over the halves. */
    size_t known_lags;
    double *transform;
    size_t transform_length;
    /* An indicator is held as bits, and not in `centred`, until it needs a lag of a whole word. */
    bool is_in_bits;
    uint64_t *bits, *joined_bits; /* The latter has no gaps between the halves. */
    size_t words;                 /* For each half, with zeros after it. */
    size_t *ones;                 /* In each half. */
    size_t *edges; /* How many of those a pair at the latest lag lacks, at its two ends. */
};

series *series_new(job *job, size_t count, size_t length) {
    series *made = JOB_KEEP(job, (series){.count = count, .length = length, .transform_length = 1});
    while (length > DIRECT_LAGS && made->transform_length < 2 * length)
        made->transform_length *= 2;
    made->stride = (length + PADDING + WIDE_LANES - 1) / WIDE_LANES * WIDE_LANES;
    made->centred = vectors_new(job, count, made->stride);
    made->means = JOB_ARRAY(job, double, count);
    made->products = JOB_ARRAY(job, double, MAX(length + LAG_BLOCK, made->transform_length));
    made->transform = JOB_ARRAY(job, double, made->transform_length);
    made->words = length / WORD_BITS + 2;
    made->bits = JOB_ARRAY(job, uint64_t, count * made->words);
    made->joined_bits = JOB_ARRAY(job, uint64_t, count * made->words);
    made->ones = JOB_ARRAY(job, size_t, count);
    made->edges = JOB_ARRAY(job, size_t, count);
    return made;
}

static double *half_of(const series *series, size_t half) {
    return series->centred + half * series->stride;
}

WIDELY_VECTORISED double series_sum_about(const double *values, size_t count, double centre) {
    double sums[WIDE_LANES] = {0}, others[WIDE_LANES] = {0};
    size_t i = 0;
    for (; i + TWO_VECTORS <= count; i += TWO_VECTORS)
        FOR_WIDE_LANES (lane) {
            sums[lane] += values[i + lane] - centre;
            others[lane] += values[i + WIDE_LANES + lane] - centre;
        }
    double sum = vector_sum_wide(sums) + vector_sum_wide(others);
    for (; i < count; i++)
        sum += values[i] - centre;
    return sum;
}

static double mean_of(const double *values, size_t count) {
    return series_sum_about(values, count, 0) / (double)count;
}

/* Returns the sum of the squares of what it wrote. */
WIDELY_VECTORISED static double subtract(const double *restrict values, size_t count, double mean,
                                         double *restrict centred) {
    double squares[WIDE_LANES] = {0};
    size_t i = 0;
    for (; i + WIDE_LANES <= count; i += WIDE_LANES)
        FOR_WIDE_LANES (lane) {
            double distance = values[i + lane] - mean;
            centred[i + lane] = distance;
            squares[lane] += distance * distance;
        }
    double sum = vector_sum_wide(squares);
    for (; i < count; i++) {
        centred[i] = values[i] - mean;
        sum += centred[i] * centred[i];
    }
    return sum;
}

/* Given the halves' means, and the sum of the squares about them. */
static void find_variances(series *series, double squares) {
    size_t count = series->count;
    series->within = squares / (double)(count * (series->length - 1));
    double mean = mean_of(series->means, count), spread = 0;
    for (size_t half = 0; half < count; half++)
        spread += (series->means[half] - mean) * (series->means[half] - mean);
    series->between = spread / (double)(count - 1);
}

void series_load(series *series, const double *values) {
    size_t length = series->length;
    double squares = 0;
    for (size_t half = 0; half < series->count; half++, values += length) {
        series->means[half] = mean_of(values, length);
        squares += subtract(values, length, series->means[half], half_of(series, half));
    }
    find_variances(series, squares);
    series->known_lags = 0;
    series->is_in_bits = false;
}

/* Takes one half's bits from among them all, and returns how many are set. */
static size_t part_bits(series *series, size_t half) {
    uint64_t *bits = series->bits + half * series->words;
    size_t start = half * series->length, shift = start % WORD_BITS, ones = 0;
    const uint64_t *joined = series->joined_bits + start / WORD_BITS;
    for (size_t w = 0; w * WORD_BITS < series->length; w++) {
        size_t left = series->length - w * WORD_BITS;
        bits[w] = joined[w] >> shift | joined[w + 1] << 1 << (WORD_BITS - 1 - shift);
        if (left < WORD_BITS)
            bits[w] &= (1ULL << left) - 1;
        ones += (size_t)__builtin_popcountll(bits[w]);
    }
    return ones;
}

VECTORISED void series_load_indicator(series *series, const uint32_t *ones, size_t count) {
    uint64_t *joined = series->joined_bits;
    memset(joined, 0, series->count * series->words * sizeof *joined);
    for (size_t i = 0; i < count; i++)
        joined[ones[i] / WORD_BITS] |= 1ULL << ones[i] % WORD_BITS;
    double squares = 0;
    for (size_t half = 0; half < series->count; half++) {
        series->ones[half] = part_bits(series, half);
        series->edges[half] = 0;
        series->means[half] = (double)series->ones[half] / (double)series->length;
        squares += series->means[half] * (double)(series->length - series->ones[half]);
    }
    find_variances(series, squares);
    series->known_lags = 1;
    series->is_in_bits = true;
}

static unsigned bit_at(const series *series, size_t half, size_t place) {
    return series->bits[half * series->words + place / WORD_BITS] >> place % WORD_BITS & 1;
}

/* The sum of (x - m)(y - m) over the pairs needs only the counts of x y, of x and of y. */
VECTORISED static void add_lag_from_bits(series *series) {
    size_t lag = series->known_lags++, length = series->length;
    double sum = 0;
    for (size_t half = 0; half < series->count; half++) {
        const uint64_t *bits = series->bits + half * series->words;
        size_t both = 0;
        for (size_t w = 0; w + 1 < series->words; w++)
            both += (size_t)__builtin_popcountll(
                bits[w] & (bits[w] >> lag | bits[w + 1] << (WORD_BITS - lag)));
        series->edges[half] += bit_at(series, half, lag - 1) + bit_at(series, half, length - lag);
        double mean = series->means[half];
        double singles = (double)(2 * series->ones[half] - series->edges[half]);
        sum += (double)both - mean * (singles - mean * (double)(length - lag));
    }
    series->products[lag] = sum;
}

static void unpack_bits(series *series) {
    for (size_t half = 0; half < series->count; half++) {
        double mean = series->means[half], *centred = half_of(series, half);
        for (size_t i = 0; i < series->length; i++)
            centred[i] = bit_at(series, half, i) - mean;
    }
    series->is_in_bits = false;
}

static double pooled_variance(const series *series) {
    return series->within * (1 - 1 / (double)series->length) + series->between;
}

double series_r_hat(const series *series) {
    return sqrt(pooled_variance(series) / series->within);
}

WIDELY_VECTORISED static void add_block_of_lags(series *series) {
    size_t first = series->known_lags;
    double sums[LAG_BLOCK][WIDE_LANES] = {{0}};
    for (size_t half = 0; half < series->count; half++) {
        const double *values = half_of(series, half), *later = values + first;
        for (size_t i = 0; i + first < series->length; i += WIDE_LANES)
            FOR_WIDE_LANES (lane) {
#pragma GCC unroll 4
                for (size_t lag = 0; lag < LAG_BLOCK; lag++)
                    sums[lag][lane] += values[i + lane] * later[i + lane + lag];
            }
    }
    for (size_t lag = 0; lag < LAG_BLOCK; lag++)
        series->products[first + lag] = vector_sum_wide(sums[lag]);
    series->known_lags += LAG_BLOCK;
}

/* Autocovariances by FFT. It cannot fail, since the length is a power of two. */
static void add_all_lags(series *series) {
    size_t size = series->transform_length;
    double *power = series->products, *transform = series->transform;
    memset(power, 0, size * sizeof *power);
    for (size_t half = 0; half < series->count; half++) {
        memcpy(transform, half_of(series, half), series->length * sizeof *transform);
        memset(transform + series->length, 0, (size - series->length) * sizeof *transform);
        gsl_fft_real_radix2_transform(transform, 1, size);
        for (size_t k = 0; k < size; k++)
            power[MIN(k, size - k)] += transform[k] * transform[k];
    }
    gsl_fft_halfcomplex_radix2_inverse(power, 1, size);
    series->known_lags = series->length;
}

/* Each lag from 1 is asked for once, in order. */
static double correlation(series *series, size_t lag) {
    if (series->is_in_bits)
        (lag < WORD_BITS ? add_lag_from_bits : unpack_bits)(series);
    if (lag >= series->known_lags)
        (lag < DIRECT_LAGS ? add_block_of_lags : add_all_lags)(series);
    double covariance = series->products[lag] / (double)(series->count * series->length);
    return 1 - (series->within - covariance) / pooled_variance(series);
}

double series_ess(series *series) {
    double draws = (double)(series->count * series->length);
    if (!(pooled_variance(series) > 0))
        return draws;
    double even = 1, sum = even + correlation(series, 1), least_sum = sum, time = -1;
    for (size_t lag = 2; lag + 2 < series->length && sum > 0; lag += 2) {
        least_sum = MIN(least_sum, sum);
        time += 2 * least_sum;
        even = correlation(series, lag);
        sum = even + correlation(series, lag + 1);
    }
    /* The last even lag steadies the estimate for antithetic chains. */
    if (even > 0 || sum >= 0)
        time += even;
    return draws / MAX(time, 1 / log10(draws));
}
