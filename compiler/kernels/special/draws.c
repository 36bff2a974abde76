/* The draws from which the library makes all others. */
#include "compiler/kernels/special/special.h"
#include "compiler/kernels/special/stepped.h"

#include <gsl/gsl_randist.h>

/* GSL counts in unsigned ints, so a larger problem is first cut down to this size. */
static const double gsl_count = 1e9;
static const double largest_count = 0x1p63;

static bool is_count(double x) {
    return x >= 0 && x <= largest_count && x == floor(x);
}

double special_uniform_draw(random_stream *stream, const double *x) {
    (void)x;
    return random_uniform(stream);
}

double special_normal_draw(random_stream *stream, const double *x) {
    (void)x;
    return random_normal(stream);
}

double special_log_gamma_draw(random_stream *stream, const double *x) {
    return is_positive_finite(x[0]) ? random_log_gamma(stream, x[0]) : NAN;
}

double special_poisson_draw(random_stream *stream, const double *x) {
    gsl_rng view = random_as_gsl(stream);
    double rate = x[0], count = 0;
    if (!(rate >= 0 && rate <= largest_count))
        return NAN;
    while (rate > gsl_count) {
        /* The time of this arrival falls short of the rate by 100 standard deviations. */
        double arrivals = floor(rate - 100 * sqrt(rate));
        count += arrivals;
        rate -= gsl_ran_gamma(&view, arrivals, 1);
    }
    return count + gsl_ran_poisson(&view, rate);
}

static double binomial(random_stream *stream, double trials, double p) {
    gsl_rng view = random_as_gsl(stream);
    double count = 0;
    while (trials > gsl_count) {
        /* The median of the trials' uniform draws settles half of them. */
        double rank = floor(trials / 2), median = gsl_ran_beta(&view, rank, trials + 1 - rank);
        if (median < p) {
            count += rank;
            trials -= rank;
            p = (p - median) / (1 - median);
        } else {
            trials = rank - 1;
            p /= median;
        }
    }
    return count + gsl_ran_binomial(&view, p, (unsigned)trials);
}

double special_binomial_draw(random_stream *stream, const double *x) {
    return is_count(x[0]) && x[1] >= 0 && x[1] <= 1 ? binomial(stream, x[0], x[1]) : NAN;
}

/* Takes each item with the expected probability. Too few are kept and topped up from the rest; too
 * many become the new urn. Either way the error falls to about its square root. */
double special_hypergeometric_draw(random_stream *stream, const double *x) {
    double draws = x[0], successes = x[1], failures = x[2], count = 0;
    if (!is_count(draws) || !is_count(successes) || !is_count(failures) ||
        draws > successes + failures || successes + failures > 0x1p53)
        return NAN;
    while (draws > 0) {
        double p = draws / (successes + failures);
        double good = binomial(stream, successes, p), bad = binomial(stream, failures, p);
        bool keep = good + bad <= draws;
        count += keep ? good : 0;
        draws -= keep ? good + bad : 0;
        successes = keep ? successes - good : good;
        failures = keep ? failures - bad : bad;
    }
    return count;
}

/* Rejection from a wrapped Cauchy (Best and Fisher, 1979), written in half angles so that it keeps
 * its precision at any concentration. */
double special_von_mises_draw(random_stream *stream, const double *x) {
    double kappa = x[0];
    if (!(kappa >= 0 && kappa <= 1e300))
        return kappa > 0 ? 0 : NAN;
    double at_mode = 0.5 + 0.5 / (hypot(1, 2 * kappa) + 2 * kappa);
    double width = sqrt(at_mode / (at_mode + 2 * kappa));
    for (;;) {
        double half = atan(width * tan(M_PI * (random_uniform(stream) - 0.5)));
        double ratio = at_mode + 2 * kappa * sin(half) * sin(half);
        if (random_uniform(stream) <= ratio * exp(1 - ratio))
            return 2 * half;
    }
}
