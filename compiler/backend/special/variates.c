/* The primitive random variates from which the library builds all others. Counts are drawn by
 * inversion when the mean is small, and otherwise by rejection. Both methods are exact. */
#include "compiler/backend/special/special.h"
#include "compiler/backend/special/stepped.h"

/* The envelope of count_by_rejection is valid from this mean upwards. */
enum { LEAST_MEAN_TO_REJECT = 10 };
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

/* A binomial with p up to a half or, with infinite trials and a p of zero, a Poisson. */
typedef struct {
    double mean, trials, p;
} count_distribution;

/* Inversion by sequential search. If rounding leaves some of the uniform over, it draws again. */
static double count_by_search(random_stream *stream, count_distribution dist) {
    double odds = dist.p / (1 - dist.p), first_ratio = dist.mean * (1 + odds);
    double none = exp(dist.p > 0 ? dist.trials * log1p(-dist.p) : -dist.mean);
    for (;;) {
        double left = random_uniform(stream), mass = none;
        for (int64_t count = 0; mass > 0 && (double)count <= dist.trials; count++) {
            if ((left -= mass) <= 0)
                return (double)count;
            mass *= (first_ratio - odds * (double)count) / (double)(count + 1);
        }
    }
}

/* The Poisson log mass of a count that exceeds its mean by gap, but for a term of -log(spread) / 2,
 * so that several can share that logarithm. No large terms cancel. */
static double partial_log_mass(double count, double gap, double *spread) {
    *spread = count < STIRLING_START ? 1 : 2 * M_PI * count;
    if (count < STIRLING_START)
        return count * log(count - gap) - (count - gap) - gamma_log(count + 1);
    return count * log1p(-gap / count) + gap - stirling_remainder(0, count);
}

/* A binomial's successes and failures are two Poisson counts, given their total. */
static bool is_under_mass(count_distribution dist, double count, double height) {
    double gap = count - dist.mean, spread, of_failures = 1, of_trials = 1;
    double log_mass = partial_log_mass(count, gap, &spread);
    if (dist.p > 0)
        log_mass += partial_log_mass(dist.trials - count, -gap, &of_failures) -
                    partial_log_mass(dist.trials, 0, &of_trials);
    return log(height * height * spread * of_failures / of_trials) <= 2 * log_mass;
}

/* Transformed rejection, with the hat of Hormann's BTRS (1993). Its height is a little greater here
 * and its squeeze a little lower, so that neither needs the mass at the mode. */
static double count_by_rejection(random_stream *stream, count_distribution dist) {
    double width = 1.15 + 2.53 * sqrt(dist.mean * (1 - dist.p));
    double tails = 0.0248 * width + 0.01 * dist.p - 0.0873, whole = floor(dist.mean);
    for (;;) {
        double u = random_uniform(stream) - 0.5, v = random_uniform(stream), edge = 0.5 - fabs(u);
        double count = whole + floor((2 * tails / edge + width) * u + (dist.mean - whole + 0.5));
        if (edge >= 0.07 && v * width <= 0.9 * width - 4.2)
            return count;
        double hat = (1.14 + 2.2 / width) / (tails / (edge * edge) + width);
        if (count >= 0 && count <= dist.trials && is_under_mass(dist, count, v * hat))
            return count;
    }
}

static double count_draw(random_stream *stream, count_distribution dist) {
    return (dist.mean < LEAST_MEAN_TO_REJECT ? count_by_search : count_by_rejection)(stream, dist);
}

double special_poisson_draw(random_stream *stream, const double *x) {
    bool is_valid = x[0] >= 0 && x[0] <= largest_count;
    return is_valid ? count_draw(stream, (count_distribution){x[0], INFINITY, 0}) : NAN;
}

static double binomial(random_stream *stream, double trials, double p) {
    double rarer = p > 0.5 ? 1 - p : p;
    double count = count_draw(stream, (count_distribution){trials * rarer, trials, rarer});
    return p > 0.5 ? trials - count : count;
}

double special_binomial_draw(random_stream *stream, const double *x) {
    return is_count(x[0]) && x[1] >= 0 && x[1] <= 1 ? binomial(stream, x[0], x[1]) : NAN;
}

/* Selects each item independently with the expected probability. If too few are selected, they are
 * kept and the rest are drawn from the remainder; if too many, they become the new urn. By symmetry
 * every subset is equally likely, and the excess falls to about its square root each round. */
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
