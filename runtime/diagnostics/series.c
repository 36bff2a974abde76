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
};

series *series_new(job *job, size_t count, size_t length) {
    series *made = JOB_KEEP(job, (series){.count = count, .length = length, .transform_length = 1});
    while (length > DIRECT_LAGS && made->transform_length < 2 * length)
        made->transform_length *= 2;
    made->centred = JOB_ARRAY(job, double, count *(length + PADDING));
    made->means = JOB_ARRAY(job, double, count);
    made->products = JOB_ARRAY(job, double, MAX(length + LAG_BLOCK, made->transform_length));
    made->transform = JOB_ARRAY(job, double, made->transform_length);
    return made;
}

static double *half_of(const series *series, size_t half) {
    return series->centred + half * (series->length + PADDING);
}

static double mean_of(const double *values, size_t count) {
    lanes sums = {0};
    size_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES)
        sums += LANES(values, i);
    double sum = LANES_SUM(sums);
    for (; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

/* Returns the sum of the squares of what it wrote. */
static double subtract(const double *values, size_t count, double mean, double *centred) {
    lanes squares = {0};
    size_t i = 0;
    for (; i + VECTOR_LANES <= count; i += VECTOR_LANES) {
        lanes difference = LANES(values, i) - mean;
        LANES(centred, i) = difference;
        squares += difference * difference;
    }
    double sum = LANES_SUM(squares);
    for (; i < count; i++) {
        centred[i] = values[i] - mean;
        sum += centred[i] * centred[i];
    }
    return sum;
}

VECTORISED void series_load(series *series, const double *values) {
    size_t count = series->count, length = series->length;
    double squares = 0;
    for (size_t half = 0; half < count; half++, values += length) {
        series->means[half] = mean_of(values, length);
        squares += subtract(values, length, series->means[half], half_of(series, half));
    }
    series->within = squares / (double)(count * (length - 1));
    double mean = mean_of(series->means, count);
    series->between = subtract(series->means, count, mean, series->means) / (double)(count - 1);
    series->known_lags = 0;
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

/* Lags are asked for in order. */
static double correlation(series *series, size_t lag) {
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
