/* The gamma function, its derivatives, and ratios of it. The recurrence gamma(x + 1) = x gamma(x)
 * shifts an argument up to where Stirling's series is accurate to rounding. Ratios subtract the
 * series term by term, so that large values never cancel. */
#include "compiler/backend/special/special.h"
#include "compiler/backend/special/stepped.h"

/* The coefficients of 1 / x, 1 / x^3, ... in Stirling's series (DLMF 5.11.1). */
static const double stirling[] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                  1.0 / 1188, -691.0 / 360360, 1.0 / 156,  -3617.0 / 122400};
enum { STIRLING_TERMS = sizeof stirling / sizeof *stirling };

double stirling_remainder(int order, double x) {
    double inverse = 1 / x, total = 0;
    for (int k = STIRLING_TERMS - 1; k >= 0; k--) {
        double coefficient = stirling[k];
        for (int i = 0; i < order; i++)
            coefficient *= 2 * k + 1 + i;
        total = total * (inverse * inverse) + coefficient;
    }
    for (int i = 0; i < order; i++)
        total *= -inverse;
    return total * inverse;
}

double gamma_log(double x) {
    int sign;
    return lgamma_r(x, &sign);
}

/* The derivative of 1 / x of an order up to 2. */
static double inverse_derivative(int order, double x) {
    return order == 0 ? 1 / x : order == 1 ? -1 / (x * x) : 2 / (x * x * x);
}

/* The reflection formula (DLMF 5.15.6). */
static double polygamma_reflected(int order, double x) {
    if (x == floor(x))
        return order == 1 ? INFINITY : NAN;
    double cotangent = M_PI / tan(M_PI * (x - round(x)));
    double square = M_PI * M_PI + cotangent * cotangent;
    double mirror = gamma_polygamma(order, 1 - x);
    return order == 0   ? mirror - cotangent
           : order == 1 ? square - mirror
                        : mirror - 2 * cotangent * square;
}

double gamma_polygamma(int order, double x) {
    if (x <= 0)
        return polygamma_reflected(order, x);
    double total = 0;
    while (x < STIRLING_START) {
        total -= inverse_derivative(order, x);
        x += 1;
    }
    return total + (order == 0 ? log(x) : inverse_derivative(order - 1, x)) -
           0.5 * inverse_derivative(order, x) + stirling_remainder(order + 1, x);
}

stepped gamma_log_stepped(stepped x) {
    double change = cimag(x) == 0 ? 0 : cimag(x) * gamma_polygamma(0, creal(x));
    return stepped_make(gamma_log(creal(x)), change);
}

/* The remainder at x + n less that at x, with no cancellation when n is small. */
static stepped remainder_change(stepped x, stepped n) {
    stepped inverse = stepped_inverse(x), power = inverse, total = 0;
    stepped change = -n * stepped_inverse(x + n), square_change = change * (2 + change);
    for (int k = 0; k < STIRLING_TERMS; k++) {
        total += stirling[k] * power * change;
        power *= inverse * inverse;
        change += square_change * (1 + change);
    }
    return total;
}

/* lgamma(x + n) - lgamma(x) - n log(x), for positive x and x + n. */
static stepped rising_excess(stepped x, stepped n) {
    stepped z = x, total = 0;
    /* The product of the factors 1 + n / z, less one, so that several share a logarithm. */
    stepped growth = 0;
    while (fmin(creal(z), creal(z + n)) < STIRLING_START) {
        growth += n * stepped_inverse(z) * (1 + growth);
        z += 1;
        if (creal(growth) > 1e10 || creal(growth) < -0.5) {
            total -= stepped_log1p(growth);
            growth = 0;
        }
    }
    if (z != x)
        total += n * stepped_log(z * stepped_inverse(x)) - stepped_log1p(growth);
    return total + ((z + n - 0.5) * stepped_log1p(n * stepped_inverse(z)) - n) +
           remainder_change(z, n);
}

stepped gamma_log_rising(stepped x, stepped n) {
    if (!(fabs(creal(n)) < 0.5 * creal(x) && isfinite(creal(x))))
        return gamma_log_stepped(x + n) - gamma_log_stepped(x);
    return rising_excess(x, n) + n * stepped_log(x);
}

double special_lgamma(const double *x) {
    return gamma_log(x[0]);
}

double special_tgamma(const double *x) {
    return tgamma(x[0]);
}

double special_polygamma(const double *x) {
    return gamma_polygamma(x[0] == 0 ? 0 : x[0] == 1 ? 1 : 2, x[1]);
}

double special_log_rising(const double *x) {
    stepped value = gamma_log_rising(stepped_argument(x, 0, 2), stepped_argument(x, 1, 2));
    return stepped_part(value, x, 2);
}

double special_log_rising_excess(const double *x) {
    if (x[1] == 0)
        return 0;
    if (x[0] > STIRLING_START && x[0] + x[1] > STIRLING_START)
        return creal(rising_excess(x[0], x[1]));
    return gamma_log(x[0] + x[1]) - gamma_log(x[0]) - x[1] * log(x[0]);
}
