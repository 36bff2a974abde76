/* Parabolas through three points find the peak and its width, whatever their scale. The trapezoid
 * rule then runs outwards from the peak until the terms vanish, on nodes that a sinh spreads out
 * for the sake of heavy tails. For a smooth function its error is about squared each time that the
 * step is halved (Trefethen and Weideman, 2014), so the step is halved until the sums with and
 * without every other node agree. A kink or a jump converges too, but only to the tolerance. */
#include "runtime/predict/quadrature.h"

#include <math.h>

enum { MOST_CLIMBS = 100, MOST_HALVINGS = 10, MOST_NODES = 1 << 13, SCAN_POINTS = 48 };
/* Beyond its even span, a scan has so many points on each side, at growing distances. */
enum { FAR_POINTS = 40 };
#define FAR_GROWTH 1.2
/* In widths. The nodes are evenly spaced up to about the second. */
#define FIRST_STEP 0.65
#define EVEN_SPAN 5.0
#define SCAN_SPAN 7.0
/* As shares of the integral. */
#define TOLERANCE 2e-3
#define NEGLIGIBLE 1e-4
#define MISSED 0.02

static double value_at(const integrand *f, double x) {
    return f->log_value(f->context, x);
}

/* Tries ever shorter moves, and returns whether one of them rose. */
static bool move_uphill(const integrand *f, double *x, double *height, double move) {
    for (int tries = 0; tries < MOST_HALVINGS; tries++, move /= 4) {
        double there = value_at(f, *x + move);
        if (there > *height) {
            *x += move;
            *height = there;
            return true;
        }
    }
    return false;
}

/* Its integral is that of the last parabola, which is Laplace's approximation. */
static peak climb(const integrand *f, double x, double step) {
    double height = value_at(f, x);
    for (int round = 0; round < MOST_CLIMBS && isfinite(height); round++) {
        double below = value_at(f, x - step), above = value_at(f, x + step);
        double bend = 2 * height - below - above;
        if (!isfinite(bend)) {
            step /= 4;
        } else if (bend > (f->is_quadratic ? 1e6 : 4)) {
            step *= fmax(1 / sqrt(bend), f->is_quadratic ? 0 : 0.1);
        } else if (bend < 1e-4) {
            x += fmax(below, above) > height ? copysign(step, above - below) : 0;
            height = fmax(height, fmax(below, above));
            step *= 3;
        } else {
            double width = step / sqrt(bend), distance = (above - below) / (2 * sqrt(bend));
            double area = height + distance * distance / 2 + log(width * sqrt(2 * M_PI));
            if (f->is_quadratic || (fabs(distance) < 1.5 && width < 10 * step))
                return (peak){x + distance * width, width, .log_integral = area};
            if (!move_uphill(f, &x, &height, distance * width))
                return (peak){x, width, .log_integral = height + log(width)};
            step = fmin(width, 4 * step);
        }
    }
    return (peak){x, step, .log_integral = NAN};
}

typedef struct {
    const integrand *f;
    peak about;
    double reach[2]; /* How far the nodes have gone on each side. Finer ones go as far. */
    int node_count;
} trapezoid_rule;

/* Adds the nodes at first, first + step and so on, in widths, to the sums in turn. The terms are
 * relative to the peak's rough integral. */
static void add_side(trapezoid_rule *rule, int side, double first, double step, double sums[2],
                     double earlier) {
    double growth = exp(step / EVEN_SPAN), rising = exp(first / EVEN_SPAN), last = INFINITY;
    double shrinkage = 1 / growth, falling = 1 / rising;
    double span = (side ? 0.5 : -0.5) * EVEN_SPAN * rule->about.width;
    for (int k = 0; rule->node_count++ < MOST_NODES; k++, rising *= growth, falling *= shrinkage) {
        double x = rule->about.centre + span * (rising - falling);
        double term = exp(value_at(rule->f, x) - rule->about.log_integral) * rule->about.width *
                      (rising + falling) / 2;
        sums[k % 2] += term;
        double distance = first + k * step, total = earlier + sums[0] + sums[1];
        if (!(term > NEGLIGIBLE * total * step) && !(term > last) &&
            distance + step >= rule->reach[side]) {
            rule->reach[side] = fmax(rule->reach[side], distance);
            rule->about.ends[side] = x;
            return;
        }
        last = term;
    }
}

peak quadrature_integrate(const integrand *f, double start, double step) {
    peak found = climb(f, start, step);
    if (f->is_quadratic || isnan(found.log_integral))
        return found;
    trapezoid_rule rule = {f, found, {2, 2}, 0};
    double h = FIRST_STEP, sums[2] = {0, 0};
    sums[1] = exp(value_at(f, found.centre) - found.log_integral) * found.width;
    for (int side = 0; side < 2; side++)
        add_side(&rule, side, h, h, sums, 0);
    double coarse = sums[1], added = sums[0];
    for (int halvings = 0; halvings < MOST_HALVINGS && rule.node_count < MOST_NODES; halvings++) {
        double total = coarse + added;
        if (fabs(coarse - added) < TOLERANCE * total) {
            rule.about.log_integral += log(total * h);
            return rule.about;
        }
        sums[0] = sums[1] = 0;
        for (int side = 0; side < 2; side++)
            add_side(&rule, side, h / 2, h, sums, total);
        coarse = total;
        added = sums[0] + sums[1];
        h /= 2;
    }
    return (peak){found.centre, found.width, .log_integral = NAN};
}

/* Points 0 and SCAN_POINTS are the ends of the even span. */
static double scan_point(double low, double high, int k) {
    double middle = (low + high) / 2, half = (high - low) / 2;
    if (k < 0)
        return middle - half * pow(FAR_GROWTH, -k);
    if (k > SCAN_POINTS)
        return middle + half * pow(FAR_GROWTH, k - SCAN_POINTS);
    return low + k * (high - low) / SCAN_POINTS;
}

/* Even a narrow peak has a wide base on the log scale, so a coarse scan sees it as a local maximum.
 * The integral from there must be the same one, or else too small to matter. */
bool quadrature_misses_peak(const integrand *f, peak found, peak range) {
    if (f->is_quadratic)
        return false;
    double low = fmin(range.centre - SCAN_SPAN * range.width, found.centre);
    double high = fmax(range.centre + SCAN_SPAN * range.width, found.centre);
    double before = INFINITY, here = INFINITY;
    for (int k = -FAR_POINTS; k < SCAN_POINTS + FAR_POINTS; k++) {
        double x = scan_point(low, high, k), step = scan_point(low, high, k + 1) - x;
        double next = value_at(f, x + step);
        if (here > before && here >= next && fabs(x - found.centre) > step) {
            peak other = quadrature_integrate(f, x, step / 2);
            double log_ratio = other.log_integral - found.log_integral;
            bool is_covered = fabs(log_ratio) < MISSED && other.centre > found.ends[0] &&
                              other.centre < found.ends[1];
            if (!is_covered && !(log_ratio < log(MISSED)))
                return true;
        }
        before = here;
        here = next;
    }
    return false;
}
