/* Autocorrelations combine the variances within and between halves (Vehtari et al., 2021). Geyer
 * (1992) showed that sums of adjacent pairs are positive and decreasing for a reversible chain, so
 * the sum stops at the first pair that is not positive, where noise has taken over. */
#include "runtime/diagnostics/series.h"

#include "base/vector.h"

#include <gsl/gsl_fft_halfcomplex.h>
#include <gsl/gsl_fft_real.h>
#include <math.h>
#include <string.h>

/* Well-mixed draws need one block of lags. Past DIRECT_LAGS, one transform for all is cheaper. */
enum { LAG_BLOCK = 8, DIRECT_LAGS = 512, PADDING = LAG_BLOCK + VECTOR_LANES };
enum { WORD_BITS = 64, TWO_VECTORS = 2 * VECTOR_LANES };

struct series {
    size_t count, length;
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
    uint64_t *bits;
    size_t words;  /* For each half, with zeros after it. */
    size_t *ones;  /* In each half. */
    size_t *edges; /* How many of those a pair at the latest lag lacks, at its two ends. */
};

series *series_new(job *job, size_t count, size_t length) {
    series *made = JOB_KEEP(job, (series){.count = count, .length = length, .transform_length = 1});
    while (length > DIRECT_LAGS && made->transform_length < 2 * length)
        made->transform_length *= 2;
    made->centred = JOB_ARRAY(job, double, count *(length + PADDING));
    made->means = JOB_ARRAY(job, double, count);
    made->products = JOB_ARRAY(job, double, MAX(length + LAG_BLOCK, made->transform_length));
    made->transform = JOB_ARRAY(job, double, made->transform_length);
    made->words = length / WORD_BITS + 2;
    made->bits = JOB_ARRAY(job, uint64_t, count * made->words);
    made->ones = JOB_ARRAY(job, size_t, count);
    made->edges = JOB_ARRAY(job, size_t, count);
    return made;
}

static double *half_of(const series *series, size_t half) {
    return series->centred + half * (series->length + PADDING);
}

static double mean_of(const double *values, size_t count) {
    lanes sums = {0}, others = {0};
    size_t i = 0;
    for (; i + TWO_VECTORS <= count; i += TWO_VECTORS) {
        sums += LANES(values, i);
        others += LANES(values, i + VECTOR_LANES);
    }
    double sum = LANES_SUM(sums + others);
    for (; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

/* Returns the sum of the squares of what it wrote. */
static double subtract(const double *values, size_t count, double mean, double *centred) {
    lanes squares = {0}, others = {0};
    size_t i = 0;
    for (; i + TWO_VECTORS <= count; i += TWO_VECTORS) {
        lanes first = LANES(values, i) - mean, second = LANES(values, i + VECTOR_LANES) - mean;
        LANES(centred, i) = first;
        LANES(centred, i + VECTOR_LANES) = second;
        squares += first * first;
        others += second * second;
    }
    double sum = LANES_SUM(squares + others);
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
    double mean = mean_of(series->means, count);
    series->between = subtract(series->means, count, mean, series->means) / (double)(count - 1);
}

VECTORISED void series_load(series *series, const double *values) {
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

static double share_of_ones(const series *series, size_t half) {
    return (double)series->ones[half] / (double)series->length;
}

void series_load_indicator(series *series, const order_entry *ones, size_t count) {
    memset(series->bits, 0, series->count * series->words * sizeof *series->bits);
    memset(series->ones, 0, series->count * sizeof *series->ones);
    memset(series->edges, 0, series->count * sizeof *series->edges);
    uint32_t length = (uint32_t)series->length;
    for (size_t i = 0; i < count; i++) {
        uint32_t half = ones[i].index / length, place = ones[i].index % length;
        series->bits[half * series->words + place / WORD_BITS] |= 1ULL << place % WORD_BITS;
        series->ones[half]++;
    }
    double squares = 0;
    for (size_t half = 0; half < series->count; half++) {
        series->means[half] = share_of_ones(series, half);
        squares += series->means[half] * (double)(length - series->ones[half]);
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
        double mean = share_of_ones(series, half);
        double singles = (double)(2 * series->ones[half] - series->edges[half]);
        sum += (double)both - mean * (singles - mean * (double)(length - lag));
    }
    series->products[lag] = sum;
}

static void unpack_bits(series *series) {
    for (size_t half = 0; half < series->count; half++) {
        double mean = share_of_ones(series, half), *centred = half_of(series, half);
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

VECTORISED static void add_block_of_lags(series *series) {
    size_t first = series->known_lags;
    lanes sums[LAG_BLOCK] = {{0}};
    for (size_t half = 0; half < series->count; half++) {
        const double *values = half_of(series, half);
        for (size_t i = 0; i + first < series->length; i += VECTOR_LANES) {
#pragma GCC unroll 8
            for (size_t lag = 0; lag < LAG_BLOCK; lag++)
                sums[lag] += LANES(values, i) * LANES(values, i + first + lag);
        }
    }
#pragma GCC unroll 8
    for (size_t lag = 0; lag < LAG_BLOCK; lag++)
        series->products[first + lag] = LANES_SUM(sums[lag]);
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
