/* Bessel functions. J, Y and K come from libm and GSL. I is computed as a logarithm, so that it
 * cannot overflow: by its power series near the origin, and by Debye's expansion elsewhere. */
#include "compiler/backend/special/special.h"
#include "compiler/backend/special/stepped.h"

#include <gsl/gsl_sf_bessel.h>

/* The recurrences take a step for each order, so a larger one gives NaN. The library
 * refuses orders above 100,000, and a second derivative reaches two further. */
enum { LARGEST_ORDER = 100002, DEBYE_RADIUS = 500 };

double special_bessel_j(const double *x) {
    return fabs(x[0]) <= LARGEST_ORDER ? jn((int)x[0], x[1]) : NAN;
}

double special_bessel_y(const double *x) {
    return fabs(x[0]) <= LARGEST_ORDER ? yn((int)x[0], x[1]) : NAN;
}

/* The upward recurrence (DLMF 10.29.1), which is stable for K. The values are kept as a fraction
 * and a power of 2, since K exp(x) can overflow, and exp(-x) underflow, where K does neither. */
double special_bessel_k(const double *x) {
    double order = fabs(x[0]), z = x[1];
    if (!(order <= LARGEST_ORDER && z > 0))
        return NAN;
    if (isinf(z))
        return 0;
    /* GSL refuses K1 where it is about to overflow; its first term is exact there. */
    double value = gsl_sf_bessel_K0_scaled(z),
           next = z < 1e-100 ? 1 / z : gsl_sf_bessel_K1_scaled(z);
    double twos = 0;
    for (int n = 1; n <= order; n++) {
        if (isinf(next))
            return next;
        int power;
        double fraction = frexp(next, &power);
        next = ldexp(value, -power) + 2 * n / z * fraction;
        value = fraction;
        twos += power;
    }
    double whole = fmin(floor(z / M_LN2), 1e8);
    return ldexp(value * exp(whole * M_LN2 - z), (int)(twos - whole));
}

/* log(I) - x by Debye's expansion (DLMF 10.41.3), in powers of 1 / hypot(order, x). */
static stepped debye_scaled(stepped order, stepped x) {
    double length = hypot(creal(order), creal(x));
    stepped r =
        stepped_make(length, creal(order) / length * cimag(order) + creal(x) / length * cimag(x));
    stepped t = stepped_inverse(r), q = (order * t) * (order * t);
    stepped first = (3 - 5 * q) / 24;
    stepped second = (81 + q * (-462 + q * 385)) / 1152;
    stepped third = (30375 + q * (-369603 + q * (765765 - q * 425425))) / 414720;
    stepped fourth =
        (4465125 + q * (-94121676 + q * (349922430 + q * (-446185740 + q * 185910725)))) / 39813120;
    stepped excess = order * (order * stepped_inverse(r + x));
    return excess - order * stepped_log1p((order + excess) * stepped_inverse(x)) -
           0.5 * (log(2 * M_PI) + stepped_log(r)) +
           stepped_log1p(t * (first + t * (second + t * (third + t * fourth))));
}

/* log(I) by its power series (DLMF 10.25.2), whose terms are all positive. */
static stepped series_log(stepped order, stepped x) {
    stepped term = 1, total = 0;
    for (int k = 1; creal(term) > 1e-18 * creal(total); k++) {
        term *= 0.25 * x * x * stepped_inverse(k * (order + k));
        total += term;
    }
    return order * stepped_log(0.5 * x) - gamma_log_stepped(order + 1) + stepped_log1p(total);
}

static double log_bessel_i(const double *x, bool scaled) {
    /* The order -1 has the same function as 1, whose series has no pole. */
    stepped order = x[0] == -1 ? 1 : stepped_argument(x, 0, 2), z = stepped_argument(x, 1, 2);
    stepped value;
    if (!(x[0] >= -1 && x[1] >= 0))
        return NAN;
    if (x[1] == 0)
        value = x[0] != 0 ? -creal(order) * INFINITY : scaled ? -z : 0;
    else if (isinf(x[1]))
        value = scaled ? -INFINITY : INFINITY;
    else if (hypot(x[0], x[1]) < DEBYE_RADIUS)
        value = series_log(order, z) - (scaled ? z : 0);
    else
        value = debye_scaled(order, z) + (scaled ? 0 : z);
    return stepped_part(value, x, 2);
}

double special_log_bessel_i(const double *x) {
    return log_bessel_i(x, false);
}

double special_log_scaled_bessel_i(const double *x) {
    return log_bessel_i(x, true);
}

double special_bessel_i(const double *x) {
    double size = exp(log_bessel_i((double[]){fabs(x[0]), fabs(x[1]), 0}, false));
    return x[1] < 0 && fmod(x[0], 2) != 0 ? -size : size;
}
