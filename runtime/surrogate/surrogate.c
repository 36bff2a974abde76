/* The surrogate is a mixture of t distributions times a weight, which makes it follow the spline
 * but is kept between two bounds. The lower one keeps the mixture's heavy tails, and so lets the
 * chains into places that the spline wrongly rules out. The upper one makes independent proposals
 * from the mixture forget their start at a known rate. A fixed number of such Metropolis steps is
 * reversible, as one is.
 *
 * The spline may rise without limit away from its knots, so the upper bound falls to one there. */
#include "runtime/surrogate/surrogate.h"

#include "base/scratch.h"

#include <float.h>
#include <string.h>

enum { LEAST_DRAWS = 300, DRAWS_A_DIMENSION = 120, EM_STEPS = 4, TOTAL_STEPS = 12 };
enum { LEAST_STEPS = 6, MOST_STEPS = 32 };
#define LEAST_LOG_WEIGHT (-1.6)
#define MOST_LOG_WEIGHT 3.5
/* The squared distance from a knot, for each dimension, past which that bound begins to fall. */
#define NEAR_GAP 0.5
/* In log density. A spline that is so far above all that it has seen is not believed. */
#define MOST_RISE 2.0
/* A chain sticks where the surrogate is too low, and only loses one test where it is too high. So
 * the spline's fall beyond the typical one is shortened by this share. */
#define FLATTENING 0.15

surrogate *surrogate_new(job *job, size_t dimension) {
    return JOB_KEEP(job,
                    (surrogate){{.dimension = dimension}, spline_new(job, dimension), .steps = 1});
}

/* All in logarithms. */
typedef struct {
    double mixture;
    double ratio; /* Of the spline to the mixture. */
    double most_weight;
} reading;

static reading read_at(const surrogate *s, const double *place) {
    double mixture = t_mixture_log_density(&s->mixture, place);
    if (s->spline.count == 0)
        return (reading){.mixture = mixture};
    spline_estimate found = spline_at(&s->spline, place);
    double dimension = (double)s->mixture.dimension, drop = s->spline.top - found.value;
    double height = found.value + FLATTENING * fmax(drop - dimension / 2, 0);
    double nearness = fmin(NEAR_GAP * dimension / found.gap, 1);
    return (reading){mixture, drop > -MOST_RISE ? height - mixture : -INFINITY,
                     MOST_LOG_WEIGHT * nearness * nearness};
}

static double capped_log_weight(const surrogate *s, reading at) {
    return at.ratio > -INFINITY ? fmin(at.ratio - s->log_total, at.most_weight) : -INFINITY;
}

static double log_weight(const surrogate *s, reading at) {
    return fmax(capped_log_weight(s, at), LEAST_LOG_WEIGHT);
}

double surrogate_log_density(const surrogate *s, const double *place) {
    reading at = read_at(s, place);
    return at.mixture + log_weight(s, at);
}

double surrogate_move(const surrogate *s, const double *from, random_stream *random, double *to) {
    reading first = read_at(s, from), last = first;
    bool has_moved = false;
    for (int step = 0; step < s->steps; step++) {
        small_vector proposed;
        t_mixture_draw(&s->mixture, random, proposed);
        reading next = read_at(s, proposed);
        if (!(log(random_uniform(random)) < log_weight(s, next) - log_weight(s, last)))
            continue;
        memcpy(to, proposed, s->mixture.dimension * sizeof *to);
        last = next;
        has_moved = true;
    }
    return has_moved ? first.mixture + log_weight(s, first) - last.mixture - log_weight(s, last)
                     : NAN;
}

/* Finds the total at which the capped weights have a mean of one. */
static void fit_total(surrogate *s, const reading *readings, size_t count) {
    s->log_total = s->spline.top - t_mixture_log_density(&s->mixture, s->spline.frame.centre);
    for (int step = 0; step < TOTAL_STEPS; step++) {
        double mean = DBL_EPSILON;
        for (size_t k = 0; k < count; k++)
            mean += exp(capped_log_weight(s, readings[k])) / (double)count;
        s->log_total += log(mean);
    }
}

typedef struct {
    surrogate *surrogate;
    random_stream *random;
} mixture_fit;

/* The mixture learns from its own draws, weighted by the spline, which cost no true evaluation. */
static void fit_mixture(job *scratch, void *context) {
    const mixture_fit *fit = context;
    surrogate *s = fit->surrogate;
    size_t count = LEAST_DRAWS + DRAWS_A_DIMENSION * s->mixture.dimension;
    small_vector *places = JOB_ARRAY(scratch, small_vector, count);
    reading *readings = JOB_ARRAY(scratch, reading, count);
    for (size_t k = 0; k < count; k++) {
        t_mixture_draw(&s->mixture, fit->random, places[k]);
        readings[k] = read_at(s, places[k]);
    }
    fit_total(s, readings, count);
    double *weights = JOB_ARRAY(scratch, double, count), total = 0, squares = DBL_MIN;
    for (size_t k = 0; k < count; k++) {
        total += weights[k] = exp(capped_log_weight(s, readings[k]));
        squares += weights[k] * weights[k];
    }
    for (size_t k = 0; k < count; k++)
        weights[k] *= total / squares;
    for (int step = 0; step < EM_STEPS; step++)
        t_mixture_learn(&s->mixture, places, weights, count);
}

/* In operations, as the compiler counts them. */
static double step_cost(const surrogate *s) {
    double dimension = (double)s->mixture.dimension;
    return (double)s->spline.count * (dimension + 4) / 8 +
           (double)s->mixture.count * (dimension * dimension + 100) / 4;
}

void surrogate_fit(job *job, surrogate *s, const window *evaluated, double most_cost,
                   random_stream *random) {
    spline_fit(job, &s->spline, evaluated);
    if (s->spline.count == 0)
        return;
    scratch_run(job, fit_mixture, &(mixture_fit){s, random});
    s->steps = (int)fmin(fmax(most_cost / step_cost(s), LEAST_STEPS), MOST_STEPS);
}

void surrogate_transfer(archive *archive, surrogate *s) {
    t_mixture_transfer(archive, &s->mixture);
    spline_transfer(archive, &s->spline);
    archive_real_within(archive, &s->log_total, -DBL_MAX, DBL_MAX);
    ARCHIVE_COUNT(archive, s->steps, MOST_STEPS);
}
