/* A scan steps out from a peak to both sides, following the other hyperparameters' mode from knot
 * to knot. It goes on through any valley, since a prior on another scale than the data puts a
 * second basin beyond a very deep one. It then halves each gap that may hide mass or misplace
 * it. */
#include "runtime/marginal/scan.h"

#include "runtime/chain/metric_matrix.h"

#include <string.h>

enum { MOST_KNOTS = 500, MOST_REFINEMENTS = 80, MOST_SHORTENINGS = 2, MOST_PASSES = 3 };
/* With more hyperparameters, or costlier fits, the others are followed only where that may matter.
 */
enum { MOST_FOLLOWED_ALWAYS = 3 };
/* In log density below the top: where mass is negligible, and where another mode may still be. */
#define NEGLIGIBLE_DROP 13.0
#define RIVAL_REACH 200.0
/* In the logarithm of a scale, beyond the last knot that matters. */
#define SCALE_REACH 16.0
/* Behind a solver it is less, since an explicit one takes steps in proportion to a rate. */
#define SOLVED_SCALE_REACH 7.0
/* The points of a grid over a bounded range. */
#define THRESHOLD_GRID 100.0
#define ANGLE_GRID 40.0
/* A scale whose own density is level near zero has a slope of 1 in its logarithm. */
#define PLATEAU_SLOPE 0.7
/* The proposal adds this much of this power of the density, so that it often tries the tails. */
#define TAIL_WEIGHT 0.12
#define TAIL_POWER 0.4

typedef struct {
    marginal *marginal;
    const peak *peak;
    scan scan;
    element_kind kind;
    double top;
    hyper_vector ridge; /* How the others move with this one, at the peak. */
} marginal_scanner;

static size_t hyper_count(const marginal_scanner *s) {
    return s->marginal->partition->hyper_count;
}

static void condition_on_hyper(marginal_scanner *s) {
    size_t count = hyper_count(s), stride = vector_stride(count), own = s->scan.hyper;
    const double *covariance = s->peak->covariance, *row = covariance + own * stride;
    double rows[MOST_HYPERPARAMETERS * MOST_HYPERPARAMETERS] = {0};
    for (size_t i = 0; i < count; i++) {
        s->ridge[i] = row[i] / row[own];
        for (size_t j = 0; j < count; j++)
            rows[i * stride + j] =
                i == own || j == own ? i == j : covariance[i * stride + j] - s->ridge[i] * row[j];
    }
    s->scan.axes = count > 1 ? metric_of_covariance(s->marginal->job, rows, count) : NULL;
}

/* Of the climber, with the knot's widths. */
static double drop_at(const marginal_scanner *s, const knot *knot) {
    return fmax(s->top - marginal_level(s->marginal) - scan_log_volume(knot), 0);
}

static bool follows_always(const partition *partition) {
    return partition->is_normal && partition->hyper_count <= MOST_FOLLOWED_ALWAYS;
}

/* Nothing is to be gained where the density is as the peak's normal has it, or where it was already
 * negligible at the last knot. Far below the top, a log-concave or costly model is followed at
 * every third knot. */
static bool is_worth_following(const marginal_scanner *s, const knot *made, const knot *neighbour) {
    double z = (made->at - s->peak->hypers[s->scan.hyper]) / s->peak->widths[s->scan.hyper];
    double drop = drop_at(s, made), expected = s->top - s->peak->log_density + 0.5 * z * z;
    const partition *partition = s->marginal->partition;
    bool is_skipped = (partition->is_log_concave || partition->is_whole) &&
                      s->scan.knots.count % 3 > 0 &&
                      fmin(drop, s->top - neighbour->log_density) > RIVAL_REACH;
    return (follows_always(partition) && !is_skipped) ||
           (fabs(drop - expected) > 0.3 + 0.25 * fmin(expected, NEGLIGIBLE_DROP) &&
            fmin(drop, s->top - neighbour->log_density) < NEGLIGIBLE_DROP);
}

static void follow_others(marginal_scanner *s, knot *made) {
    double tolerance = 0.1 + 0.05 * drop_at(s, made);
    for (int pass = 0; pass < (hyper_count(s) > 2 ? MOST_PASSES : 1); pass++) {
        double before = marginal_level(s->marginal);
        for (size_t a = 0; a < hyper_count(s); a++) {
            hyper_vector unit = {[0] = 0}, axis = {0};
            if (a == s->scan.hyper)
                continue;
            unit[a] = 1;
            metric_colour(s->scan.axes, unit, axis);
            axis[s->scan.hyper] = 0;
            double width = exp(made->log_widths[a]);
            marginal_climb_line(s->marginal, axis, &width, tolerance);
            made->log_widths[a] = log(width);
        }
        if (marginal_level(s->marginal) < before + 10 * tolerance)
            return;
    }
}

static latent_point keep_mode(const marginal *m) {
    if (m->partition->is_normal)
        return (latent_point){0};
    size_t stride = m->chain->stride;
    double *block = JOB_BLOCK(m->job, double, 2 * stride);
    memcpy(block, m->here->mode.position, stride * sizeof *block);
    memcpy(block + stride, m->here->mode.widths, stride * sizeof *block);
    return (latent_point){block, block + stride};
}

/* Beside a steep wall, Newton's method can seem to have converged where it has not yet met the
 * wall's curvature, which overstates the volume. A second fit starts beyond its last step. */
static bool confirm_rise(marginal *m, bool is_far) {
    if (is_far && !m->partition->is_normal) {
        laplace_allow_error(m->space, 0);
        if (!marginal_enter(m, m->here->hypers, m->here->mode) || !m->here->is_sound)
            return false;
    }
    return laplace_is_precise(m->space, m->here);
}

/* The others start where the slope takes them from the neighbour, or stay there if that is better.
 */
static bool add_knot(marginal_scanner *s, double at, knot neighbour, const double *slope) {
    marginal *m = s->marginal;
    knot made = neighbour;
    hyper_vector moved = {0};
    for (size_t j = 0; j < hyper_count(s); j++)
        moved[j] = made.centre[j] + (at - made.at) * slope[j];
    made.at = made.centre[s->scan.hyper] = moved[s->scan.hyper] = at;
    double drop = s->top - neighbour.log_density;
    bool is_far = drop > NEGLIGIBLE_DROP;
    latent_point from = made.mode.position ? made.mode : s->peak->mode;
    laplace_allow_error(m->space, is_far ? 0.02 * drop : 0);
    bool has_moved = !is_far && marginal_enter(m, moved, from) && m->here->is_sound;
    if (!has_moved && (!marginal_enter(m, made.centre, from) || !m->here->is_sound))
        return false;
    bool has_risen = marginal_level(m) + scan_log_volume(&made) > neighbour.log_density + 0.5;
    if (has_risen && !confirm_rise(m, is_far))
        return false;
    if (s->scan.axes && is_worth_following(s, &made, &neighbour)) {
        if (at != neighbour.at)
            marginal_prefer(m, has_moved ? made.centre : moved, from);
        follow_others(s, &made);
    }
    if (!is_far && !marginal_believes(m, m->here))
        return false;
    memcpy(made.centre, m->here->hypers, sizeof made.centre);
    made.log_density = marginal_level(m) + scan_log_volume(&made);
    made.log_volume = m->here->log_volume;
    made.mode = keep_mode(m);
    s->top = fmax(s->top, made.log_density);
    LIST_PUSH(m->job, s->scan.knots, made);
    knot *place = s->scan.knots.items + s->scan.knots.count - 1;
    for (; place > s->scan.knots.items && place[-1].at > at; place--)
        place[0] = place[-1];
    *place = made;
    return true;
}

static const double *slope_between(const knot *a, const knot *b, double *slope) {
    for (size_t j = 0; j < MOST_HYPERPARAMETERS; j++)
        slope[j] = (b->centre[j] - a->centre[j]) / (b->at - a->at);
    return slope;
}

/* Steps grow with the distance, but never so far as to pass over a whole basin. */
static double step_at(const marginal_scanner *s, double at) {
    double origin = s->peak->hypers[s->scan.hyper], sd = s->peak->widths[s->scan.hyper];
    double distance = fabs(at - origin);
    if (s->kind == ELEMENT_SCALE)
        return fmin(fmax(sd, distance), fmax(distance < 6 ? 1 : 2, sd / 2));
    if (s->kind == ELEMENT_COEFFICIENT)
        return fmax(sd, fmin(distance, (fabs(at) + fabs(origin)) / 4));
    /* A bounded position is a logit, so this is even in the value. */
    double grid = s->kind == ELEMENT_ANGLE ? ANGLE_GRID : THRESHOLD_GRID;
    return fmin(fmax(sd / 2, distance / 4), (2 + 2 * cosh(at)) / grid);
}

static bool is_far_enough(const marginal_scanner *s, const knot *last, double last_notable) {
    double origin = s->peak->hypers[s->scan.hyper], sd = s->peak->widths[s->scan.hyper];
    double drop = s->top - last->log_density, beyond = fabs(last->at - last_notable);
    bool is_hopeless = drop > 1000 + 10 * fabs(s->top);
    double reach = s->marginal->partition->is_whole ? SOLVED_SCALE_REACH : SCALE_REACH;
    if (s->kind == ELEMENT_SCALE)
        return is_hopeless || beyond > reach + 4 * sd;
    if (s->kind == ELEMENT_COEFFICIENT)
        return beyond > 3 * fabs(origin) + 30 * sd;
    return fabs(last->at) > 6 && (is_hopeless || beyond > 10 + 3 * fabs(origin) + 30 * sd);
}

static void step_out(marginal_scanner *s, int side) {
    hyper_vector slope;
    memcpy(slope, s->ridge, sizeof slope);
    double last_notable = s->peak->hypers[s->scan.hyper];
    for (int steps = 0; steps < (MOST_KNOTS - MOST_REFINEMENTS) / 2; steps++) {
        knot last = s->scan.knots.items[side > 0 ? s->scan.knots.count - 1 : 0];
        bool is_notable = last.log_density > s->top - NEGLIGIBLE_DROP;
        last_notable = is_notable ? last.at : last_notable;
        if (is_far_enough(s, &last, last_notable))
            return;
        double step = side * step_at(s, last.at);
        for (int tries = 0; last.at + step == last.at || !add_knot(s, last.at + step, last, slope);
             tries++, step /= 3)
            if (tries == (is_notable ? MOST_SHORTENINGS : 0))
                return;
        slope_between(&last, &s->scan.knots.items[side > 0 ? s->scan.knots.count - 1 : 0], slope);
    }
}

static double curvature_at(const scan *scan, size_t k) {
    const knot *at = scan->knots.items + k;
    if (k == 0 || k + 1 == scan->knots.count)
        return 0;
    return 2 *
           ((at[1].log_density - at[0].log_density) / (at[1].at - at[0].at) -
            (at[0].log_density - at[-1].log_density) / (at[0].at - at[-1].at)) /
           (at[1].at - at[-1].at);
}

/* The benefit of halving the gap after a knot; it is halved only if this is positive. */
static double worth_of_halving(const marginal_scanner *s, size_t k) {
    const knot *a = s->scan.knots.items + k, *b = a + 1;
    double gap = b->at - a->at;
    double bend = fmax(fabs(curvature_at(&s->scan, k)), fabs(curvature_at(&s->scan, k + 1)));
    double error = gap * gap * bend / 8, fall = fabs(a->log_density - b->log_density);
    /* The greatest that a parabola through the two reaches between them. */
    double excess = 4 * error > fall ? pow(4 * error - fall, 2) / (16 * error) : 0;
    double drop = s->top - fmax(a->log_density, b->log_density) - excess;
    if (drop > NEGLIGIBLE_DROP || gap < s->peak->widths[s->scan.hyper] / 16)
        return 0;
    return (error - 0.15 - 0.1 * fmax(drop, 0)) * gap * exp(-0.5 * fmax(drop, 0));
}

static void refine(marginal_scanner *s) {
    for (int round = 0; round < MOST_REFINEMENTS; round++) {
        size_t best = 0;
        double most = 0;
        for (size_t k = 0; k + 1 < s->scan.knots.count; k++) {
            double worth = worth_of_halving(s, k);
            best = worth > most ? k : best;
            most = fmax(most, worth);
        }
        if (most == 0)
            return;
        const knot *a = s->scan.knots.items + best, *b = a + 1;
        hyper_vector slope;
        if (!add_knot(s, (a->at + b->at) / 2, a->log_density > b->log_density ? *a : *b,
                      slope_between(a, b, slope)))
            return;
    }
}

/* The side's last knot in the basin, or infinity if the basin never ends. */
static double end_of_basin(const scan *scan, const knot *top, int side) {
    const knot *end = side > 0 ? scan->knots.items + scan->knots.count - 1 : scan->knots.items;
    double steepest = 0;
    for (const knot *k = top; k != end; k += side) {
        double slope = (k->log_density - k[side].log_density) / fabs(k[side].at - k->at);
        if ((0.5 * steepest - slope) * fabs(k[side].at - k->at) > 0.15)
            return k->at;
        steepest = fmax(steepest, slope);
    }
    return side * HUGE_VAL;
}

/* The tail beyond is taken to fall as the last piece does, or else as a scale's flat one does. */
static bool is_closed_at(const scan *scan, const knot *end, const knot *before) {
    double slope = (before->log_density - end->log_density) / fabs(end->at - before->at);
    double length = slope > 0 ? 1 / slope : 10 * scan->sd;
    return end->log_density + log(length) < scan->density.log_total + log(3e-4);
}

void scan_summarise(job *job, scan *scan) {
    size_t count = scan->knots.count;
    const knot *knots = scan->knots.items, *top = knots;
    for (size_t k = 0; k < count; k++)
        top = knots[k].log_density > top->log_density ? &knots[k] : top;
    double *places = JOB_ARRAY(job, double, 3 * count);
    double *heights = places + count, *proposed = heights + count;
    for (size_t k = 0; k < count; k++) {
        double below = knots[k].log_density - top->log_density;
        places[k] = knots[k].at;
        heights[k] = knots[k].log_density;
        proposed[k] = TAIL_POWER * below + log(TAIL_WEIGHT + exp((1 - TAIL_POWER) * below));
    }
    scan->density = profile_new(job, places, heights, count);
    scan->proposal = profile_new(job, places, proposed, count);
    scan->mean = top->at + profile_moment(&scan->density, -INFINITY, INFINITY, top->at, 1);
    scan->sd = sqrt(profile_moment(&scan->density, -INFINITY, INFINITY, scan->mean, 2));
    scan->basin = (interval){end_of_basin(scan, top, -1), end_of_basin(scan, top, 1)};
    scan->is_closed = is_closed_at(scan, knots, knots + 1) &&
                      is_closed_at(scan, knots + count - 1, knots + count - 2);
}

/* In a neck the latent values have their prior's shape, which may be far less normal than theirs in
 * the basin. */
static double measure_far_misfit(marginal_scanner *s) {
    const scan *scan = &s->scan;
    const knot *chosen = NULL;
    double most = s->top - 2 * NEGLIGIBLE_DROP;
    for (const knot *k = scan->knots.items; k < scan->knots.items + scan->knots.count; k++) {
        double log_variance = k->log_density + 2 * log(fabs(k->at - scan->mean) / scan->sd);
        if ((k->at < scan->basin.low || k->at > scan->basin.high) && log_variance > most) {
            most = log_variance;
            chosen = k;
        }
    }
    if (!chosen || s->kind != ELEMENT_SCALE || s->marginal->partition->is_normal ||
        !marginal_enter(s->marginal, chosen->centre, chosen->mode))
        return 0;
    random_stream random = random_seeded(0, 0, RANDOM_SEARCH);
    return laplace_misfit(s->marginal->space, s->marginal->here, &random);
}

static bool has_knot_within(const scan *scan, double at, double distance) {
    for (size_t k = 0; k < scan->knots.count; k++)
        if (fabs(scan->knots.items[k].at - at) < distance)
            return true;
    return false;
}

/* An alias is far narrower than the gaps between knots. */
static void take_in(marginal_scanner *s, const peak *alias) {
    static const double distances[] = {0, 1, -1, 2, -2, 4, -4, 8, -8, 16, -16};
    double at = alias->hypers[s->scan.hyper], sd = alias->widths[s->scan.hyper];
    knot top = {at, .log_density = alias->log_density, .mode = alias->mode};
    memcpy(top.centre, alias->hypers, sizeof top.centre);
    for (size_t k = 0; k < COUNT_OF(distances) && sd < step_at(s, at); k++)
        if (!has_knot_within(&s->scan, at + distances[k] * sd, sd / 4))
            add_knot(s, at + distances[k] * sd, top, (hyper_vector){0});
}

scan scan_run(marginal *marginal, const peak *peaks, size_t peak_count, size_t peak_index,
              size_t hyper) {
    const peak *peak = &peaks[peak_index];
    const partition *partition = marginal->partition;
    marginal_scanner s = {marginal,
                          peak,
                          {.hyper = hyper, .peak = peak_index},
                          partition->kinds[partition->hypers[hyper]],
                          .top = peak->log_density};
    condition_on_hyper(&s);
    knot first = {peak->hypers[hyper], .log_density = peak->log_density};
    memcpy(first.centre, peak->hypers, sizeof first.centre);
    if ((hyper_count(&s) > 1 && !s.scan.axes) || !add_knot(&s, first.at, first, s.ridge))
        return (scan){0};
    s.top = s.scan.knots.items[0].log_density;
    step_out(&s, 1);
    step_out(&s, -1);
    for (size_t k = 0; k < peak_count && (s.kind == ELEMENT_ANGLE || hyper_count(&s) == 1); k++)
        if (k != peak_index && peaks[k].log_density > s.top - NEGLIGIBLE_DROP)
            take_in(&s, &peaks[k]);
    refine(&s);
    laplace_allow_error(marginal->space, 0);
    if (s.scan.knots.count < 3)
        return (scan){0};
    scan_summarise(marginal->job, &s.scan);
    s.scan.far_misfit = measure_far_misfit(&s);
    return s.scan;
}

bool scan_has_rival_at(const scan *scan, const peak *peak, size_t index) {
    const knot *knots = scan->knots.items, *at = knots + index;
    if (index == 0 || index + 1 == scan->knots.count || at->log_density < at[-1].log_density ||
        at->log_density <= at[1].log_density)
        return false;
    const knot *home = knots + profile_piece(&scan->density, peak->hypers[scan->hyper]);
    double valley = at->log_density;
    for (const knot *k = MIN(home, at); k <= MAX(home, at); k++)
        valley = fmin(valley, k->log_density);
    /* Where the others were not followed, the true top may be much higher. */
    double reach = scan->axes ? RIVAL_REACH : NEGLIGIBLE_DROP;
    return at->log_density > home->log_density + 1 ||
           (at->log_density > valley + 3 && at->log_density > home->log_density - reach);
}

void scan_trim(job *job, scan *scan) {
    for (knot *k = scan->knots.items; k < scan->knots.items + scan->knots.count; k++)
        if (profile_log_density(&scan->density, k->at) + log(scan->sd) < -1.5 * NEGLIGIBLE_DROP) {
            job_block_free(job, k->mode.position);
            k->mode = (latent_point){0};
        }
}

void scan_free(job *job, const scan *scan) {
    for (size_t k = 0; k < scan->knots.count; k++)
        job_block_free(job, scan->knots.items[k].mode.position);
}

knot scan_between(const scan *scan, double at) {
    const knot *a = scan->knots.items + profile_piece(&scan->density, at), *b = a + 1;
    double share = fmin(fmax((at - a->at) / (b->at - a->at), 0), 1);
    knot between = {.at = at,
                    .log_volume = a->log_volume + share * (b->log_volume - a->log_volume)};
    for (size_t j = 0; scan->axes && j < scan->axes->dimension; j++) {
        between.centre[j] = a->centre[j] + share * (b->centre[j] - a->centre[j]);
        between.log_widths[j] = a->log_widths[j] + share * (b->log_widths[j] - a->log_widths[j]);
    }
    between.centre[scan->hyper] = at;
    return between;
}

void scan_whiten(const scan *scan, const knot *between, const double *hypers, double *whitened) {
    memset(whitened, 0, sizeof(hyper_vector));
    if (!scan->axes)
        return;
    metric_whiten(scan->axes, between->centre, hypers, whitened);
    for (size_t j = 0; j < scan->axes->dimension; j++)
        whitened[j] *= exp(-between->log_widths[j]);
}

void scan_colour(const scan *scan, const knot *between, const double *whitened, double *hypers) {
    hyper_vector stretched = {0};
    memset(hypers, 0, sizeof(hyper_vector));
    if (scan->axes) {
        for (size_t j = 0; j < scan->axes->dimension; j++)
            stretched[j] = whitened[j] * exp(between->log_widths[j]);
        metric_colour(scan->axes, stretched, hypers);
        vector_add_scaled(hypers, 1, between->centre, MOST_HYPERPARAMETERS);
    }
    hypers[scan->hyper] = between->at;
}

double scan_log_volume(const knot *between) {
    double total = 0;
    for (size_t j = 0; j < MOST_HYPERPARAMETERS; j++)
        total += between->log_widths[j];
    return total;
}

double scan_log_mass(const scan *scan) {
    return scan->density.log_total + (scan->axes ? metric_log_volume(scan->axes) : 0) -
           0.5 * log(2 * M_PI);
}

double scan_plateau_share(const scan *scan) {
    const profile *p = &scan->density;
    double share = 0;
    for (size_t k = 0; k + 1 < p->count; k++) {
        double slope =
            (p->log_heights[k + 1] - p->log_heights[k]) / (p->places[k + 1] - p->places[k]);
        double least = fmin(PLATEAU_SLOPE, 1 / scan->sd);
        if ((p->places[k] < scan->basin.low && slope < least) ||
            (p->places[k] >= scan->basin.high && -slope < least))
            share += p->below[k + 1] - p->below[k];
    }
    return share;
}

double scan_share_off_basin(const scan *scan) {
    return profile_share_below(&scan->density, scan->basin.low) + 1 -
           profile_share_below(&scan->density, scan->basin.high);
}

double scan_variance_off_basin(const scan *scan) {
    return 1 - profile_moment(&scan->density, scan->basin.low, scan->basin.high, scan->mean, 2) /
                   (scan->sd * scan->sd);
}

static double volume_change(const scan *scan, double share) {
    return fabs(scan_between(scan, profile_quantile(&scan->density, share)).log_volume -
                scan_between(scan, profile_quantile(&scan->density, 0.5)).log_volume);
}

double scan_funnel_depth(const scan *scan) {
    return fmax(volume_change(scan, 0.001), volume_change(scan, 0.999));
}

double scan_tail_variance(const scan *scan, double at) {
    bool is_low = at < scan->mean;
    return profile_moment(&scan->density, is_low ? -INFINITY : at, is_low ? at : INFINITY,
                          scan->mean, 2) /
           (scan->sd * scan->sd);
}
