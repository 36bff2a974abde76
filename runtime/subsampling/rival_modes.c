/* The search works on a weighted sample of the rows, which favours those with much leverage, so
 * that a rare category is in it. It climbs from scattered starts and from the mirror image, and
 * follows each element far out to both sides, as a Cauchy likelihood or a prior that conflicts with
 * the data needs. Terms that are not concave may have a mode for each cluster of rows, anywhere in
 * the prior, so they get many more starts. A second mode of the sample is then climbed on all the
 * rows, which decide. */
#include "runtime/subsampling/rival_modes.h"

#include "base/vector.h"
#include "runtime/chain/prior_start.h"

#include <string.h>

enum { LEAST_SAMPLE = 600, SAMPLE_FOR_EACH_ELEMENT = 40, SCATTERED_STARTS = 4 };
/* Starts from the prior. With many elements each costs more, and is less likely to find anything.
 */
enum { LEAST_RESTARTS = 2, MOST_RESTARTS = 30, MOST_RESTARTED_ELEMENTS = 150 };
enum { REDRAWS = 100 };
enum { MOST_CLIMBS = 80, MOST_WHOLE_CLIMBS = 3, SAMPLE_STEPS = 100, WHOLE_STEPS = 20 };
/* Distances in standard deviations, which rise to a million. */
enum { FAR_POINTS = 33 };
#define FIRST_FAR 2.0
#define FAR_RATIO 1.5
/* A tail with mass this far out is heavier than the proposal's, and the chains would stick in it.
 */
#define LONGEST_TAIL 100.0
#define TOLERANCE 0.05
/* A squared distance in standard deviations. */
#define SAME_PLACE 9.0
/* These two are in log density. */
#define NEGLIGIBLE_DROP 15.0
#define SPIKE_RISE 2.0

typedef struct {
    job *job;
    const subsampling_plan *plan;
    const normal_fit *top;
    row_surrogate_space space;
    row_surrogate sample;
    normal_fit home, climber; /* The first is the top of the sample. */
    prior_starts *prior;
    random_stream *random;
    double *whitened, *place, *drawn;
    int climbs, whole_climbs;
    LIST(const double *) judged; /* Other tops of the sample. */
    const double *rival;
} rival_search;

/* Systematic sampling. A third of the chances are equal, and the rest follow the bounds and their
 * roots. A row that the surrogate holds exactly is always taken. */
static row_set draw_sample(const rival_search *s, const double *bounds) {
    size_t count = s->plan->form->row_count, next = 0;
    row_set exact = s->plan->surrogate.rows;
    double total = s->plan->totals[count - 1], roots = 0, level = random_uniform(s->random);
    for (size_t i = 0; i < count; i++)
        roots += sqrt(bounds[i]);
    double third = (double)MAX(LEAST_SAMPLE, SAMPLE_FOR_EACH_ELEMENT * s->space.dimension) / 3;
    double each = third / (double)count, of_bound = total > 0 ? third / total : 0;
    double of_root = total > 0 ? third / roots : 0;
    LIST(int64_t) rows = {0};
    LIST(double) weights = {0};
    for (size_t i = 0; i < count; i++) {
        bool is_exact = next < exact.count && exact.rows[next] == (int64_t)i;
        double chance =
            is_exact ? 1 : MIN(each + of_bound * bounds[i] + of_root * sqrt(bounds[i]), 1);
        next += is_exact;
        if ((level += chance) >= 1) {
            level--;
            LIST_PUSH(s->job, rows, (int64_t)i);
            LIST_PUSH(s->job, weights, 1 / chance);
        }
    }
    return (row_set){rows.count, rows.items, weights.items};
}

static double log_mass(const normal_fit *fit) {
    double sum = fit->log_density;
    for (size_t i = 0; i < fit->shape.count; i++)
        sum += log(fit->shape.factor[i * fit->shape.count + i]);
    return sum;
}

static bool has_reached(rival_search *s, const normal_fit *known) {
    return student_t_whiten(&known->shape, s->climber.shape.centre, s->whitened) < SAME_PLACE;
}

/* Whether the climber, on all the rows, reaches the plan's mode or one with no real mass. */
static bool is_dismissed(rival_search *s) {
    row_surrogate whole = {.rows.count = s->plan->form->row_count};
    normal_fit *climber = &s->climber;
    bool is_at_top = s->whole_climbs++ < MOST_WHOLE_CLIMBS &&
                     row_surrogate_climb(&s->space, whole, climber, TOLERANCE, WHOLE_STEPS);
    if (is_at_top &&
        (has_reached(s, s->top) || log_mass(climber) < log_mass(s->top) - NEGLIGIBLE_DROP))
        return true;
    if (is_at_top || row_surrogate_density(&s->space, whole, climber->shape.centre) >
                         s->top->log_density - NEGLIGIBLE_DROP)
        s->rival = climber->shape.centre;
    return false;
}

/* The same for a top of the sample, which many starts may reach. */
static bool is_top_dismissed(rival_search *s) {
    const student_t *shape = &s->climber.shape;
    for (size_t k = 0; k < s->judged.count; k++)
        if (student_t_whiten(shape, s->judged.items[k], s->whitened) < SAME_PLACE)
            return true;
    LIST_PUSH(s->job, s->judged, job_copy(s->job, shape->centre, shape->count, sizeof(double)));
    return is_dismissed(s);
}

/* A climb that reaches no top counts only if it has got about as high as the known one. */
static bool leads_nowhere_new(rival_search *s) {
    normal_fit *climber = &s->climber;
    if (s->climbs++ == MOST_CLIMBS)
        return false;
    memcpy(climber->shape.centre, s->place, s->space.dimension * sizeof(double));
    climber->log_density = -INFINITY;
    if (row_surrogate_climb(&s->space, s->sample, climber, TOLERANCE, SAMPLE_STEPS))
        return has_reached(s, &s->home) || is_top_dismissed(s);
    return !(climber->log_density > s->home.log_density - NEGLIGIBLE_DROP) || is_dismissed(s);
}

/* Along a line from the top, a density with one mode only falls. A scale moves only by itself,
 * since far out its slight correlations would swamp all else. */
static bool falls_along(rival_search *s, row_surrogate density, const normal_fit *top,
                        size_t element, double side) {
    double before = top->log_density;
    bool was_rising = false;
    for (int k = 0; k < FAR_POINTS && before > -INFINITY; k++) {
        double distance = FIRST_FAR * pow(FAR_RATIO, k);
        subsampler_direction(&s->top->shape, element, s->whitened);
        student_t_step(&s->top->shape, top->shape.centre, side * distance, s->whitened, s->place);
        const element_kind *kinds = s->plan->kinds;
        for (size_t i = 0; i < s->space.dimension; i++)
            if (i != element && MAX(kinds[i], kinds[element]) >= ELEMENT_COEFFICIENT)
                s->place[i] = top->shape.centre[i];
        double here = row_surrogate_density(&s->space, density, s->place);
        /* Far along a scale, the quadratic says nothing. */
        bool is_tail = distance > LONGEST_TAIL && kinds[element] < ELEMENT_COEFFICIENT;
        if (is_tail && density.quadratic && here > top->log_density - NEGLIGIBLE_DROP)
            return false;
        bool rises = here > before + TOLERANCE;
        if (rises && !was_rising && !leads_nowhere_new(s))
            return false;
        was_rising = rises;
        before = here;
    }
    return true;
}

/* A prior may have a spike at zero, which the points of a line would miss. */
static bool has_spike(rival_search *s, size_t element) {
    const student_t *shape = &s->top->shape;
    subsampler_direction(shape, element, s->whitened);
    student_t_step(shape, shape->centre, 1, s->whitened, s->place);
    double distance = shape->centre[element] / (s->place[element] - shape->centre[element]);
    double beside = -INFINITY, at_zero = -INFINITY;
    for (int side = -1; side <= 1; side++) {
        student_t_step(shape, shape->centre, side - distance, s->whitened, s->place);
        double here = row_surrogate_density(&s->space, s->plan->surrogate, s->place);
        at_zero = side == 0 ? here : at_zero;
        beside = side == 0 ? beside : fmax(beside, here);
    }
    return at_zero > s->top->log_density - NEGLIGIBLE_DROP && at_zero > beside + SPIKE_RISE;
}

static bool starts_lead_nowhere_new(rival_search *s) {
    for (int start = 0; start <= SCATTERED_STARTS; start++) {
        for (size_t i = 0; i < s->space.dimension; i++)
            s->place[i] = start ? ldexp(2 * random_uniform(s->random) - 1, 2 - start)
                                : -s->top->shape.centre[i];
        if (!leads_nowhere_new(s))
            return false;
    }
    return true;
}

/* An element with a flat prior is drawn on the scale of the known mode. */
static void draw_from_prior(rival_search *s, double *place) {
    prior_starts_draw(s->prior, s->random, place);
    for (size_t i = 0; i < s->space.dimension; i++)
        if (isnan(place[i]))
            place[i] =
                (2 + 2 * fabs(s->top->shape.centre[i])) * (2 * random_uniform(s->random) - 1);
}

/* The best of many draws is the likelier to be in a narrow basin. */
static bool restarts_lead_nowhere_new(rival_search *s, size_t count) {
    static const int screened[] = {1, 8, 40};
    for (size_t start = 0; start < count; start++) {
        double highest = -INFINITY;
        for (int k = 0; k < screened[start % COUNT_OF(screened)]; k++) {
            draw_from_prior(s, s->drawn);
            double lp = row_surrogate_density(&s->space, s->sample, s->drawn);
            if (lp > highest)
                memcpy(s->place, s->drawn, s->space.dimension * sizeof(double));
            highest = fmax(highest, lp);
        }
        if (highest > -INFINITY && !leads_nowhere_new(s))
            return false;
    }
    return true;
}

/* A location may fit another of the data's peaks while the other elements stay. A place in the
 * known basin would always win, so it must be higher than the place halfway back. */
static bool redraws_lead_nowhere_new(rival_search *s, size_t element) {
    const double *home = s->home.shape.centre;
    double highest = -INFINITY, best = NAN;
    memcpy(s->place, home, s->space.dimension * sizeof *home);
    for (int k = 0; k < REDRAWS; k++) {
        draw_from_prior(s, s->drawn);
        s->place[element] = s->drawn[element];
        double lp = row_surrogate_density(&s->space, s->sample, s->place);
        s->place[element] = (home[element] + s->drawn[element]) / 2;
        if (lp > highest &&
            lp > row_surrogate_density(&s->space, s->sample, s->place) + TOLERANCE) {
            highest = lp;
            best = s->drawn[element];
        }
    }
    s->place[element] = best;
    return isnan(best) || leads_nowhere_new(s);
}

static bool finds_nothing_new(rival_search *s) {
    size_t count = s->space.dimension;
    if (!row_surrogate_climb(&s->space, s->sample, &s->home, TOLERANCE, SAMPLE_STEPS) ||
        !starts_lead_nowhere_new(s))
        return false;
    /* Terms that all curve downwards are taken to go on doing so, as their quadratic does. */
    bool is_convex = row_sums_any_curves_up(s->space.reader, s->sample.rows,
                                            s->plan->surrogate.quadratic->centre);
    for (size_t k = 0; k < 2 * count; k++) {
        double side = k % 2 ? 1 : -1;
        if (!falls_along(s, s->plan->surrogate, s->top, k / 2, side) ||
            (is_convex && !falls_along(s, s->sample, &s->home, k / 2, side)) ||
            (k % 2 && has_spike(s, k / 2)) ||
            (k % 2 && is_convex && !redraws_lead_nowhere_new(s, k / 2)))
            return false;
    }
    size_t many = MIN(MOST_RESTARTS, MOST_RESTARTED_ELEMENTS / (count + 1));
    return restarts_lead_nowhere_new(s, MAX(is_convex ? many : 0, LEAST_RESTARTS));
}

rival_finding rival_modes_search(job *job, const model *model, row_surrogate_space space,
                                 const subsampling_plan *plan, const normal_fit *top,
                                 const double *bounds, random_stream *random) {
    rival_search s = {
        job, plan, top, .space = space, .prior = prior_starts_new(job, model), .random = random};
    size_t count = s.space.dimension;
    s.sample.rows = draw_sample(&s, bounds);
    s.home = normal_fit_new(job, &s.space, 1);
    s.climber = normal_fit_new(job, &s.space, 1);
    s.whitened = JOB_ARRAY(job, double, count);
    s.place = JOB_ARRAY(job, double, count);
    s.drawn = vectors_new(job, 1, vector_stride(count));
    memcpy(s.home.shape.centre, top->shape.centre, count * sizeof(double));
    bool is_alone = finds_nothing_new(&s);
    return (rival_finding){is_alone, s.rival};
}
