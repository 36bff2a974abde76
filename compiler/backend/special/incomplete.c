/* Log tails of the gamma and beta distributions, with slopes by every argument. The smaller tail
 * is found directly, as a density times a ratio that cannot underflow; the other is its
 * complement. */
#include "compiler/backend/special/special.h"
#include "compiler/backend/special/stepped.h"

#include <float.h>
#include <gsl/gsl_sf_log.h>

/* Series and fractions need more terms as the shapes grow; quadrature does not. */
enum { QUADRATURE_SHAPE = 500, MOST_TERMS = 2000, MOST_PRODUCT_TERMS = 300000 };

typedef struct {
    stepped log_mass;
    /* The density over the mass, where the variable is log(x) or the log odds. */
    double log_hazard;
} tail_mass;

static tail_mass tail_from_ratio(stepped log_density, stepped ratio) {
    return (tail_mass){log_density + stepped_log(ratio), -log(creal(ratio))};
}

static tail_mass tail_from_mass(stepped log_density, stepped log_mass) {
    return (tail_mass){log_mass, creal(log_density - log_mass)};
}

static tail_mass tail_complement(tail_mass small) {
    return tail_from_mass(small.log_mass + small.log_hazard,
                          stepped_log_complement(small.log_mass));
}

/* The derivative must converge too: at an integer shape, the value's series may terminate first. */
static bool is_negligible(stepped change, stepped total) {
    double size = fabs(creal(total));
    return !(fabs(creal(change)) > DBL_EPSILON * size ||
             fabs(cimag(change)) > 100 * DBL_EPSILON * STEP * size);
}

/* A continued fraction, summed by Steed's method. */
typedef struct {
    stepped value, change, inverse;
} fraction;

static fraction fraction_start(stepped whole, stepped numerator, stepped denominator) {
    stepped inverse = stepped_inverse(denominator);
    return (fraction){whole + numerator * inverse, numerator * inverse, inverse};
}

static bool fraction_extend(fraction *sum, stepped numerator, stepped denominator) {
    stepped carried = numerator * sum->inverse;
    sum->inverse = stepped_inverse(denominator + carried);
    sum->change *= -carried * sum->inverse;
    sum->value += sum->change;
    return !is_negligible(sum->change, sum->value);
}

/* The sum from k = 1 of (1 - b)_k x^k / (k! (a + k)), with `scaled` = b x so that b may be
 * infinite. Both lower tails are a power of x times 1 + a times this (DLMF 8.7.1, 8.17.7). */
static stepped small_shape_series(stepped a, double x, stepped scaled) {
    stepped power = 1, total = 0;
    for (int k = 1; k < MOST_TERMS; k++) {
        power *= x - scaled / k;
        stepped term = power * stepped_inverse(a + k);
        total += term;
        if (is_negligible(term, 1))
            break;
    }
    return total;
}

/* exp(v) - 1 - v */
static double exp_curve(double v) {
    return fabs(v) < 1e-3 ? v * v * (0.5 + v * (1.0 / 6 + v * (1.0 / 24 + v / 120))) : expm1(v) - v;
}

/* The gamma density of log(x) + direction * distance, over that of log(x). */
static stepped gamma_height(double distance, const stepped *context) {
    stepped a = context[0];
    double x = creal(context[1]), v = creal(context[2]) * distance;
    return stepped_exp((a - x) * v - x * exp_curve(v));
}

static tail_mass gamma_small_tail(stepped a, double x, bool above) {
    stepped log_density = mass_poisson(a, x) + stepped_log(a);
    if (creal(a) > QUADRATURE_SHAPE) {
        double scale = 2 / fmax(sqrt(x), fabs(creal(a) - x));
        stepped context[] = {a, x, above ? 1 : -1};
        return tail_from_ratio(log_density,
                               integral_falling(gamma_height, context, scale, INFINITY));
    }
    if (above) {
        /* Legendre's fraction (DLMF 8.9.2), in its even form. */
        fraction sum = fraction_start(x + 1 - a, a - 1, x + 3 - a);
        for (int k = 2; k < MOST_TERMS; k++)
            if (!fraction_extend(&sum, k * (a - k), x + (2 * k + 1) - a))
                break;
        return tail_from_ratio(log_density, stepped_inverse(sum.value));
    }
    if (creal(a) < 1)
        return tail_from_mass(log_density, a * log(x) - gamma_log_rising(1, a) +
                                               stepped_log1p(a * small_shape_series(a, 0, x)));
    stepped term = stepped_inverse(a), total = term;
    for (int k = 1; k < MOST_TERMS && !is_negligible(term, total); k++) {
        term *= x * stepped_inverse(a + k);
        total += term;
    }
    return tail_from_ratio(log_density, total);
}

static double gamma_tail(const double *x, bool above) {
    if (!is_positive_finite(x[0]) || !(x[1] >= 0))
        return NAN;
    if (x[1] == 0 || isinf(x[1])) {
        /* At zero, the derivative is finite and nonzero only for a shape of 1. */
        if (x[2] != 0)
            return x[2] == 2 && above && x[0] == 1 && x[1] == 0 ? -1 : 0;
        return (x[1] == 0) == above ? 0 : -INFINITY;
    }
    bool small_above = x[1] >= x[0] + 1;
    tail_mass found = gamma_small_tail(stepped_argument(x, 0, 2), x[1], small_above);
    if (above != small_above)
        found = tail_complement(found);
    if (x[2] == 2)
        return (above ? -1 : 1) * exp(found.log_hazard - log(x[1]));
    return stepped_part(found.log_mass, x, 2);
}

double special_log_gamma_below(const double *x) {
    return gamma_tail(x, false);
}

double special_log_gamma_above(const double *x) {
    return gamma_tail(x, true);
}

static stepped logit_beta_density(stepped a, stepped b, double u) {
    return mass_binomial(a, b, u) - stepped_log(stepped_inverse(a) + stepped_inverse(b));
}

/* The density of the log odds u - distance, over that of u. The context holds the gap, the sum of
 * the shapes, the probability of the rarer outcome, and the direction in which its odds move. */
static stepped beta_height(double distance, const stepped *context) {
    double p = creal(context[2]), v = creal(context[3]) * distance;
    double curve = gsl_sf_log_1plusx_mx(p * expm1(v)) + p * exp_curve(v);
    return stepped_exp(-context[0] * distance - context[1] * curve);
}

/* The continued fraction of DiDonato and Morris (ACM TOMS 708). It is given the gap between a and
 * its mean, so that nothing cancels when one shape is far larger than the other. */
static stepped beta_fraction(stepped a, stepped b, double x, stepped gap) {
    stepped whole = a * stepped_inverse(a + 1) * (gap + 1);
    fraction sum = {0};
    for (int k = 1; k < MOST_TERMS; k++) {
        stepped inverse = stepped_inverse(a + (2 * k - 1)), shared = k * ((b - k) * x);
        stepped numerator = (a + (k - 1)) * inverse * ((a + b + (k - 1)) * x * inverse) * shared;
        stepped denominator = k + shared * inverse +
                              (a + k) * stepped_inverse(a + (2 * k + 1)) * (gap + 1 + k * (2 - x));
        if (k == 1)
            sum = fraction_start(whole, numerator, denominator);
        else if (!fraction_extend(&sum, numerator, denominator))
            break;
    }
    return sum.value;
}

static tail_mass beta_small_tail(stepped a, stepped b, double u) {
    double x = 1 / (1 + exp(-u)), y = 1 / (1 + exp(u));
    stepped log_density = logit_beta_density(a, b, u), gap = binomial_gap(a, b, u);
    if (fmin(creal(a), creal(b)) > QUADRATURE_SHAPE) {
        double scale = 2 / fmax(sqrt(creal(a + b) * x * y), fabs(creal(gap)));
        stepped context[] = {gap, a + b, fmin(x, y), u < 0 ? -1 : 1};
        return tail_from_ratio(log_density,
                               integral_falling(beta_height, context, scale, INFINITY));
    }
    if (creal(a) < 1)
        return tail_from_mass(log_density, a * log_inv_logit(u) + gamma_log_rising(b, a) -
                                               gamma_log_rising(1, a) +
                                               stepped_log1p(a * small_shape_series(a, x, b * x)));
    return tail_from_ratio(log_density, stepped_inverse(beta_fraction(a, b, x, gap)));
}

static tail_mass beta_lower_tail(stepped a, stepped b, double u) {
    if (u < log((creal(a) + 1) / (creal(b) + 1)))
        return beta_small_tail(a, b, u);
    return tail_complement(beta_small_tail(b, a, -u));
}

double special_log_beta_below(const double *x) {
    if (!is_positive_finite(x[0]) || !is_positive_finite(x[1]) || isnan(x[2]))
        return NAN;
    if (isinf(x[2]))
        return x[3] != 0 || x[2] > 0 ? 0 : -INFINITY;
    tail_mass found = beta_lower_tail(stepped_argument(x, 0, 3), stepped_argument(x, 1, 3), x[2]);
    return x[3] == 3 ? exp(found.log_hazard) : stepped_part(found.log_mass, x, 3);
}

/* The log tail is concave in the log odds, so Newton's method cannot fail. */
double special_beta_quantile_log_odds(const double *x) {
    double a = x[0], b = x[1], p = x[2];
    if (!is_positive_finite(a) || !is_positive_finite(b) || !(p >= 0 && p <= 1))
        return NAN;
    if (p > 0.5)
        return -special_beta_quantile_log_odds((double[]){b, a, 1 - p});
    double u = p == 0 ? -INFINITY : log(a / b);
    for (int i = 0; i < 100 && isfinite(u); i++) {
        tail_mass found = beta_lower_tail(a, b, u);
        double miss = log(p) - creal(found.log_mass);
        u += miss * exp(-found.log_hazard);
        if (fabs(miss) < 1e-10)
            break;
    }
    return u;
}

/* log P(A B < C D) for gamma variables with these shapes. Raising a by one lowers the probability
 * by T / a, where T = B(a + c, b + d) / (B(a, d) B(c, b)) is symmetric in a and b. Raising the
 * smaller of the two each time makes these steps shrink geometrically. */
static stepped product_small_tail(stepped a, stepped b, stepped c, stepped d) {
    double u = log(creal(a + c) / creal(b + d));
    stepped log_first = logit_beta_density(a, d, u) + logit_beta_density(c, b, u) -
                        logit_beta_density(a + c, b + d, u);
    stepped weight = 1, total = 0;
    for (int k = 0; k < MOST_PRODUCT_TERMS; k++) {
        stepped *raised = creal(a) < creal(b) ? &a : &b;
        stepped term = weight * stepped_inverse(*raised);
        total += term;
        weight = term * (*raised + c) * stepped_inverse(a + b + c + d) * (*raised + d);
        *raised += 1;
        if (is_negligible(weight, total))
            return log_first + stepped_log(total);
    }
    return NAN;
}

double special_log_product_below(const double *x) {
    stepped shapes[4];
    double lead = 0;
    for (int i = 0; i < 4; i++) {
        if (!is_positive_finite(x[i]))
            return NAN;
        shapes[i] = stepped_argument(x, i, 4);
        lead += (i < 2 ? 1 : -1) * gamma_polygamma(0, x[i]);
    }
    int small = lead > 0 ? 0 : 2;
    stepped found =
        product_small_tail(shapes[small], shapes[small + 1], shapes[2 - small], shapes[3 - small]);
    return stepped_part(small == 0 ? found : stepped_log_complement(found), x, 4);
}
