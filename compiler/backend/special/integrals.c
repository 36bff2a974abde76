/* Tail probabilities with no better formula, by Gauss-Legendre quadrature on panels that double in
 * width. Each integrand is decreasing and is scaled to 1 at its start, so it cannot underflow there
 * and the sum can stop once a panel is negligible. */
#include "compiler/backend/special/special.h"
#include "compiler/backend/special/stepped.h"

/* The positive half of the 16-point Gauss-Legendre rule. */
static const double nodes[] = {0.09501250983763744, 0.2816035507792589, 0.45801677765722737,
                               0.6178762444026438,  0.755404408355003,  0.8656312023878318,
                               0.9445750230732326,  0.9894009349916499};
static const double weights[] = {0.1894506104550685,  0.18260341504492358, 0.16915651939500254,
                                 0.14959598881657674, 0.12462897125553388, 0.09515851168249279,
                                 0.06225352393864789, 0.027152459411754096};

/* This many panels suffice even for a tail that decays as 1 / x^2. */
enum { MOST_PANELS = 64 };

stepped integral_falling(falling_function height, const stepped *context, double scale,
                         double length) {
    stepped total = 0;
    double start = 0;
    for (int i = 0; i < MOST_PANELS && start < length; i++) {
        double end = fmin(2 * start + scale, length), half = 0.5 * (end - start);
        for (int k = 0; k < 8; k++)
            total += half * weights[k] *
                     (height(start + half * (1 - nodes[k]), context) +
                      height(start + half * (1 + nodes[k]), context));
        start = end;
        if (!(creal(height(end, context)) * end > 1e-17 * creal(total)))
            break;
    }
    return total;
}

/* Owen's integrand, exp(-h^2 (1 + t^2) / 2) / (1 + t^2), at a + distance over its value at a. */
static stepped owen_height(double distance, const stepped *context) {
    double h = creal(context[0]), a = creal(context[1]);
    double growth = distance * (2 * a + distance);
    return exp(-0.5 * h * h * growth) / (1 + growth / (1 + a * a));
}

static double owen_integral(double h, double a, double length) {
    double scale = fmin(1 + a, 2 / fmax(h, h * h * a));
    return creal(integral_falling(owen_height, (stepped[]){h, a}, scale, length));
}

double special_owens_t(const double *x) {
    if (isnan(x[0]) || isnan(x[1]))
        return NAN;
    double height = exp(-0.5 * x[0] * x[0]) / (2 * M_PI);
    return height == 0 ? 0 : copysign(height * owen_integral(fabs(x[0]), 0, fabs(x[1])), x[1]);
}

/* log(Phi(-h) - 2 T(h, a)) for h >= 0, as the integral from a to infinity, so nothing cancels. */
static double owen_log_beyond(double h, double a) {
    if (a < 0)
        return -0.5 * h * h + log((owen_integral(h, 0, -a) + owen_integral(h, 0, INFINITY)) / M_PI);
    return -0.5 * h * h * (1 + a * a) - log1p(a * a) + log(owen_integral(h, a, INFINITY) / M_PI);
}

double special_log_skew_normal_below(const double *x) {
    double h = fabs(x[0]), shape = x[0] < 0 ? x[1] : -x[1];
    double outer = owen_log_beyond(h, shape);
    if (outer < -M_LN2)
        return x[0] < 0 ? outer : creal(stepped_log_complement(outer));
    double inner = erf(h * M_SQRT1_2) + exp(owen_log_beyond(h, -shape));
    return x[0] < 0 ? log1p(-inner) : log(inner);
}

static stepped von_mises_height(double distance, const stepped *context) {
    double angle = creal(context[1]);
    return stepped_exp(context[0] * (-2 * sin(angle + 0.5 * distance) * sin(0.5 * distance)));
}

/* The log integral of exp(kappa (cos(t) - 1)) from an angle in [0, pi] away from the mode. */
static stepped von_mises_piece(stepped kappa, double angle, double length) {
    double scale = 2 / fmax(1, fmax(sqrt(creal(kappa)), creal(kappa) * sin(angle)));
    stepped integral = integral_falling(von_mises_height, (stepped[]){kappa, angle}, scale, length);
    return kappa * (-2 * sin(0.5 * angle) * sin(0.5 * angle)) + stepped_log(integral);
}

/* The density is monotone between multiples of pi, and an arc meets at most four such pieces. */
double special_log_von_mises_arc(const double *x) {
    stepped kappa = stepped_argument(x, 2, 3), total = -INFINITY;
    for (int i = 0; i < 4; i++) {
        double turn = floor(x[0] / M_PI) + i;
        double start = fmax(x[0], turn * M_PI), end = fmin(x[1], (turn + 1) * M_PI);
        if (!(end > start))
            continue;
        double angle = fmod(turn, 2) == 0 ? start - turn * M_PI : (turn + 1) * M_PI - end;
        stepped piece = von_mises_piece(kappa, angle, end - start);
        stepped larger = creal(piece) > creal(total) ? piece : total;
        stepped smaller = creal(piece) > creal(total) ? total : piece;
        total = larger + stepped_log1p(stepped_exp(smaller - larger));
    }
    return stepped_part(total, x, 3);
}
