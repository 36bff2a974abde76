/* Numbers that carry one derivative, and the functions of them that the specials share.
 *
 * This is the complex step: one argument gets a tiny imaginary part, and ordinary arithmetic then
 * carries the derivative, times that step, in the imaginary part of every result. */
#pragma once

#include <complex.h>
#include <math.h>
#include <stdbool.h>

typedef double _Complex stepped;

/* The step, as a share of the argument that takes it. */
#define STEP 1e-20

static inline double stepped_size(double x) {
    return x == 0 ? STEP : STEP * fabs(x);
}

/* Argument i of a special, with the step if x[last] asks for the slope by it. */
static inline stepped stepped_argument(const double *x, int i, int last) {
    return x[i] + (x[last] == i + 1 ? stepped_size(x[i]) : 0) * I;
}

/* The value or the slope that x[last] asks for. An infinite value has no slope. */
static inline double stepped_part(stepped result, const double *x, int last) {
    for (int i = 0; i < last; i++)
        if (x[last] == i + 1)
            return isinf(creal(result)) ? 0 : cimag(result) / stepped_size(x[i]);
    return creal(result);
}

/* The change in a function with this slope; exactly zero when z has no step. */
static inline double stepped_change(stepped z, double slope) {
    return cimag(z) == 0 ? 0 : cimag(z) * slope;
}

static inline stepped stepped_make(double value, double change) {
    return __builtin_complex(value, change);
}

static inline stepped stepped_inverse(stepped z) {
    double inverse = 1 / creal(z);
    return stepped_make(inverse, -cimag(z) * inverse * inverse);
}

static inline stepped stepped_log(stepped z) {
    return stepped_make(log(creal(z)), cimag(z) / creal(z));
}

static inline stepped stepped_log1p(stepped z) {
    return stepped_make(log1p(creal(z)), cimag(z) / (1 + creal(z)));
}

static inline stepped stepped_exp(stepped z) {
    double value = exp(creal(z));
    return stepped_make(value, stepped_change(z, value));
}

/* log(1 - exp(z)) */
static inline stepped stepped_log_complement(stepped z) {
    double odds = 1 / expm1(fabs(creal(z)));
    return stepped_make(-log1p(odds), stepped_change(z, -odds));
}

static inline double log_inv_logit(double u) {
    return fmin(u, 0) - log1p(exp(-fabs(u)));
}

/* The successes less their expected number, at the log odds u. */
static inline stepped binomial_gap(stepped successes, stepped failures, double u) {
    double odds = exp(-fabs(u));
    return (u < 0 ? successes - failures * odds : successes * odds - failures) / (1 + odds);
}

static inline bool is_positive_finite(double x) {
    return x > 0 && x < INFINITY;
}

/* lgamma(x) less (x - 1/2) log(x) - x + log(2 pi) / 2, or a derivative of that. */
enum { STIRLING_START = 10 };
double stirling_remainder(int order, double x);
double gamma_log(double x);
double gamma_polygamma(int order, double x);
stepped gamma_log_stepped(stepped x);
/* lgamma(x + n) - lgamma(x), with relative accuracy however small n is. */
stepped gamma_log_rising(stepped x, stepped n);

/* Log masses for any real counts. */
stepped mass_poisson(stepped n, stepped rate);
stepped mass_binomial(stepped successes, stepped failures, stepped log_odds);

/* The integral from 0 to length, which may be infinite, of a smooth function that is decreasing,
 * and changes little over the given scale near 0. */
typedef stepped (*falling_function)(double distance, const stepped *context);
stepped integral_falling(falling_function height, const stepped *context, double scale,
                         double length);
