/* Poisson and binomial log masses in saddle-point form, whose terms stay small however large the
 * counts are (Loader, "Fast and accurate computation of binomial probabilities", 2000). */
#include "compiler/backend/special/special.h"
#include "compiler/backend/special/stepped.h"

#include <gsl/gsl_sf_log.h>

/* lgamma(n + 1) - n log(n) + n */
static stepped factorial_remainder(stepped count) {
    double n = creal(count);
    if (n < STIRLING_START)
        return gamma_log_stepped(count + 1) - count * (stepped_log(count) - 1);
    return stepped_make(0.5 * (log(2 * M_PI) + log(n)) + stirling_remainder(0, n),
                        cimag(count) == 0 ? 0
                                          : cimag(count) * (0.5 / n + stirling_remainder(1, n)));
}

/* The Poisson log mass of a positive count. The mean is count - gap, and carries no complex
 * step. */
static stepped saddle_point(stepped count, double gap, double log_mean) {
    double n = creal(count);
    bool near = fabs(gap) < 0.5 * n;
    double log_ratio = near ? log1p(-gap / n) : log_mean - log(n);
    double value = near ? n * gsl_sf_log_1plusx_mx(-gap / n) : n * log_ratio + gap;
    return stepped_make(value, stepped_change(count, log_ratio)) - factorial_remainder(count);
}

stepped mass_poisson(stepped n, stepped rate) {
    double mean = creal(rate), gap = creal(n) - mean;
    if (creal(n) == 0)
        return -rate;
    if (mean == 0 || mean == INFINITY)
        return -INFINITY;
    return saddle_point(n, gap, log(mean)) + stepped_make(0, cimag(rate) / mean * gap);
}

stepped mass_binomial(stepped successes, stepped failures, stepped log_odds) {
    double n = creal(successes), m = creal(failures), u = creal(log_odds);
    double log_success = log_inv_logit(u), log_failure = log_inv_logit(-u);
    double gap = creal(binomial_gap(n, m, u));
    stepped by_odds = stepped_make(0, stepped_change(log_odds, gap));
    if (n == 0 || m == 0)
        return (n == 0 ? 0 : successes * log_success) + (m == 0 ? 0 : failures * log_failure) +
               by_odds;
    if (isinf(u))
        return -INFINITY;
    double log_trials = log(n + m);
    return saddle_point(successes, gap, log_trials + log_success) +
           saddle_point(failures, -gap, log_trials + log_failure) +
           factorial_remainder(successes + failures) + by_odds;
}

double special_log_poisson_mass(const double *x) {
    return stepped_part(mass_poisson(stepped_argument(x, 0, 2), stepped_argument(x, 1, 2)), x, 2);
}

double special_log_binomial_mass(const double *x) {
    stepped value = mass_binomial(stepped_argument(x, 0, 3), stepped_argument(x, 1, 3),
                                  stepped_argument(x, 2, 3));
    return stepped_part(value, x, 3);
}

/* The slope of a negative binomial's log mass by its precision, which is large enough for two terms
 * of Stirling's series. The slope falls as the square of the precision, and so does each term. */
double special_precision_slope(const double *x) {
    double n = x[0], mean = x[1], precision = x[2], total = precision + n;
    double d = (n - mean) / (precision + mean);
    double curve = d > -0.5 ? gsl_sf_log_1plusx_mx(d) : log(total / (precision + mean)) - d;
    return curve + 0.5 * n / precision / total * (1 + (1 / precision + 1 / total) / 6);
}
