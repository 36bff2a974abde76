#include "runtime/marginal/profile.h"

#include <gsl/gsl_interp.h>
#include <math.h>

enum { POINTS_A_PIECE = 8 };

static double slope_of(const profile *p, size_t piece) {
    return (p->log_heights[piece + 1] - p->log_heights[piece]) /
           (p->places[piece + 1] - p->places[piece]);
}

/* Of the start of a piece. Working from the higher end keeps a steep piece from overflowing. */
static double mass_of(const profile *p, size_t piece, double length) {
    double rise = slope_of(p, piece) * length, drop = fabs(rise);
    double height = exp(p->log_heights[piece] + fmax(rise, 0) - p->log_total);
    return height * length * (drop > 0 ? -expm1(-drop) / drop : 1);
}

profile profile_new(job *job, const double *places, const double *log_heights, size_t count) {
    profile made = {count, places, log_heights, JOB_ARRAY(job, double, count), -INFINITY};
    for (size_t k = 0; k < count; k++)
        made.log_total = fmax(made.log_total, log_heights[k]);
    for (size_t k = 0; k + 1 < count; k++)
        made.below[k + 1] = made.below[k] + mass_of(&made, k, places[k + 1] - places[k]);
    made.log_total += log(made.below[count - 1]);
    for (size_t k = 0; k < count; k++)
        made.below[k] /= made.below[count - 1];
    return made;
}

size_t profile_piece(const profile *profile, double at) {
    return gsl_interp_bsearch(profile->places, at, 0, profile->count - 1);
}

double profile_log_density(const profile *p, double at) {
    if (!(at >= p->places[0] && at <= p->places[p->count - 1]))
        return -INFINITY;
    size_t piece = profile_piece(p, at);
    return p->log_heights[piece] + slope_of(p, piece) * (at - p->places[piece]) - p->log_total;
}

double profile_share_below(const profile *p, double at) {
    at = fmin(fmax(at, p->places[0]), p->places[p->count - 1]);
    size_t piece = profile_piece(p, at);
    return p->below[piece] + mass_of(p, piece, at - p->places[piece]);
}

double profile_quantile(const profile *p, double share) {
    size_t piece = gsl_interp_bsearch(p->below, share, 0, p->count - 1);
    double part = (share - p->below[piece]) / (p->below[piece + 1] - p->below[piece]);
    double rise = p->log_heights[piece + 1] - p->log_heights[piece];
    if (rise != 0)
        part = rise < 0 ? log1p(part * expm1(rise)) / rise
                        : 1 + log1p((1 - part) * expm1(-rise)) / rise;
    part = fmin(fmax(part, 0), 1);
    return p->places[piece] + part * (p->places[piece + 1] - p->places[piece]);
}

double profile_moment(const profile *p, double low, double high, double centre, int power) {
    double total = 0;
    for (size_t piece = 0; piece + 1 < p->count; piece++) {
        double from = fmax(p->places[piece], low), to = fmin(p->places[piece + 1], high);
        if (!(to > from && p->below[piece + 1] > p->below[piece]))
            continue;
        double length = (to - from) / POINTS_A_PIECE, before = profile_share_below(p, from);
        for (int k = 1; k <= POINTS_A_PIECE; k++) {
            double after = profile_share_below(p, from + k * length);
            double distance = from + (k - 0.5) * length - centre;
            total += (after - before) * (power == 1 ? distance : distance * distance);
            before = after;
        }
    }
    return total;
}
