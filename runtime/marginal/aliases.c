/* A periodic likelihood has many peaks, each about as narrow in frequency as any other, and a scan
 * steps over them. The sweep keeps no knots and holds the other hyperparameters, so it can afford
 * thousands of points. */
#include "runtime/marginal/aliases.h"

#include "runtime/model/bounds.h"

#include <string.h>

enum { MOST_POINTS_A_SIDE = 4000, MOST_CANDIDATES = 10 };
/* An angle has a basin at each end of its interval. */
enum { MOST_PLAIN_BASINS = 2 };
/* In the peak's standard deviations. A peak stands out over several times this. */
#define STEP 4.0
/* Far from the peak, a step is at least this share of the distance. */
#define LEAST_RESOLUTION 0.001
/* A scan sees a peak that is wider than this share of its gaps. */
#define VISIBLE_SHARE 0.25
/* In log density: how far a basin's top stands above its neighbours, and below the whole mass. */
#define LEAST_RISE 0.01
#define LEAST_LOOSE_RISE 1.0
#define MOST_LOOSE_DROP 30.0

typedef struct {
    double at, level;
} alias_candidate;

typedef struct {
    peak_search *search;
    peak origin;
    size_t hyper;
    interval bounds, range; /* Of the value. */
    double value, sd;       /* The peak's. */
    alias_candidate best[MOST_CANDIDATES];
} alias_sweep;

static bool enter(const alias_sweep *s, double value) {
    hyper_vector hypers;
    memcpy(hypers, s->origin.hypers, sizeof hypers);
    hypers[s->hyper] = bounds_position(s->bounds, value);
    return marginal_enter(s->search->marginal, hypers, s->origin.mode);
}

static void consider(alias_sweep *s, alias_candidate found) {
    for (size_t k = 0; k < MOST_CANDIDATES; k++)
        if (found.level > s->best[k].level) {
            alias_candidate displaced = s->best[k];
            s->best[k] = found;
            found = displaced;
        }
}

/* A positive value may be a period, whose peaks narrow as its square. */
static double step_at(const alias_sweep *s, double value) {
    double ratio = s->bounds.low >= 0 ? fmin(value / s->value, 1) : 1;
    return ratio * fmax(STEP * s->sd * ratio, LEAST_RESOLUTION * fabs(value - s->value));
}

static void sweep_side(alias_sweep *s, int side) {
    alias_candidate last = {s->value, INFINITY};
    bool is_rising = false;
    for (int k = 0; k < MOST_POINTS_A_SIDE && peak_search_has_time(s->search); k++) {
        alias_candidate next = {last.at + side * step_at(s, last.at), -INFINITY};
        if (!(next.at > s->range.low && next.at < s->range.high))
            return;
        if (enter(s, next.at))
            next.level = marginal_level(s->search->marginal);
        if (is_rising && next.level <= last.level)
            consider(s, last);
        is_rising = next.level > last.level;
        last = next;
    }
}

static double widest_gap(const scan *scan, interval bounds, interval within) {
    double widest = 0;
    for (const knot *k = scan->knots.items + 1; k < scan->knots.items + scan->knots.count; k++) {
        double low = bounds_value(bounds, k[-1].at), high = bounds_value(bounds, k->at);
        if (low < within.high && high > within.low)
            widest = fmax(widest, fabs(high - low));
    }
    return widest;
}

/* A scan of a whole partition or a log-concave model follows the other hyperparameters loosely,
 * which leaves small bumps near its top and large ones far below. An angle's are all counted. */
static size_t count_basins(const scan *scan, const partition *partition) {
    bool is_angle = partition->kinds[partition->hypers[scan->hyper]] == ELEMENT_ANGLE;
    bool is_loose = partition->is_whole || (partition->is_log_concave && scan->axes && !is_angle);
    double rise = is_loose ? LEAST_LOOSE_RISE : LEAST_RISE;
    double least = is_loose ? scan->density.log_total - MOST_LOOSE_DROP : -INFINITY;
    size_t count = 0;
    for (const knot *k = scan->knots.items + 1; k + 1 < scan->knots.items + scan->knots.count; k++)
        count += k->log_density > fmax(fmax(k[-1].log_density, k[1].log_density) + rise, least);
    return count;
}

bool aliases_search(peak_search *search, const scan *scan) {
    marginal *m = search->marginal;
    const model_variable *variable =
        variable_holding(m->chain->model->variables, m->partition->hypers[scan->hyper]);
    alias_sweep s = {search, search->peaks.items[scan->peak], scan->hyper,
                     .bounds = {variable->lower, variable->upper}};
    double at = s.origin.hypers[s.hyper];
    double first = bounds_value(s.bounds, scan->knots.items[0].at);
    double last = bounds_value(s.bounds, scan->knots.items[scan->knots.count - 1].at);
    s.value = bounds_value(s.bounds, at);
    s.sd = fabs(bounds_value(s.bounds, at + s.origin.widths[s.hyper]) - s.value);
    s.range = isfinite(s.bounds.high - s.bounds.low)
                  ? s.bounds
                  : (interval){fmin(first, last), fmax(first, last)};
    interval near = {s.value - 3 * fabs(s.value), s.value + 3 * fabs(s.value)};
    /* Among many basins, the one that the scan began on may be a broad one that fits only noise. */
    if (count_basins(scan, m->partition) > MOST_PLAIN_BASINS)
        s.sd = fmin(s.sd, LEAST_RESOLUTION / 2 * fmax(fabs(s.value), s.sd));
    else if (m->partition->kinds[m->partition->hypers[s.hyper]] != ELEMENT_ANGLE ||
             s.sd > VISIBLE_SHARE * widest_gap(scan, s.bounds, near))
        return false;
    size_t known = search->peaks.count;
    for (size_t k = 0; k < MOST_CANDIDATES; k++)
        s.best[k].level = -INFINITY;
    sweep_side(&s, 1);
    sweep_side(&s, -1);
    for (size_t k = 0; k < MOST_CANDIDATES && isfinite(s.best[k].level); k++)
        if (enter(&s, s.best[k].at))
            peak_search_from_here(search);
    return search->peaks.count > known;
}
