/* Newton's method on differences of the marginal density, which has no gradient. Each step turns
 * and scales the axes so that the Hessian in them is the identity. The next differences are then
 * taken over the same small part of a standard error in every direction, whatever the units and the
 * correlations are.
 *
 * A mode on a bound is at an infinite position, and the density levels off towards it. Newton's
 * steps keep their length there, while the slope and the curvature shrink by a constant factor.
 * They stop once about 1e-4 is left to gain, since a centred model's Hessian loses digits as a
 * scale vanishes. Probes along each coordinate then tell a bound from a ridge. */
#include "runtime/optimum/marginal_newton.h"

#include "runtime/optimum/estimation.h"

#include <string.h>

enum { MOST_STEPS = 100, MOST_IDLE_STEPS = 4, MOST_HALVINGS = 8, MOST_SHRINKS = 4 };
enum { PROBES = 5, MOST_ESCAPES = 8 };
/* As shares of an axis. */
#define DIFFERENCE_STEP 0.02
#define SHRINKAGE 0.1
/* No axis is longer than a coordinate's span, which is this in a logarithm or a logit. */
#define BOUNDED_SPAN 5.0
#define LARGEST_LOGARITHM 30.0
#define LONGEST_STEP 0.4 /* In spans. */
/* Over a whole span. */
#define LEVEL_CURVATURE 0.02
#define LEVEL_SLOPE 0.01
/* The share of a level axis at which a coordinate takes part in it. */
#define LEAST_PART 0.02
/* The squares of distances from the top, in standard errors. */
#define POLISHED 1e-7
#define NEAR_ENOUGH 1e-4
/* In log density. */
#define ROUNDING 1e-6
#define REAL_CHANGE 1e-3
#define STEADY_RISE 0.2 /* Over a span. */

typedef struct {
    marginal_density *density;
    size_t count;
    marginal_top top;
    bool is_scaled; /* The latest differences were taken over about the right lengths. */
} marginal_climber;

/* A value with no declared bounds may be in the data's units, as a covariance is. */
static double span_of(const marginal_climber *c, size_t j) {
    const marginal_density *d = c->density;
    size_t element = d->climber.partition->hypers[j];
    if (variable_is_bounded(variable_holding(d->climber.chain->model->variables, element)))
        return BOUNDED_SPAN;
    double size = fabs(d->climber.here->hypers[j]);
    bool is_logarithmic =
        d->climber.partition->kinds[element] == ELEMENT_SCALE && size < LARGEST_LOGARITHM;
    return BOUNDED_SPAN * fmax(d->widths[j], is_logarithmic ? 1 : 1 + size);
}

static double length_in_spans(const marginal_climber *c, const double *direction) {
    double length = 0;
    for (size_t j = 0; j < c->count; j++)
        length = fmax(length, fabs(direction[j]) / span_of(c, j));
    return length;
}

static void scale_axis(marginal_axis *axis, double factor) {
    for (size_t j = 0; j < MOST_HYPERPARAMETERS; j++)
        axis->direction[j] *= factor;
    axis->slope *= factor;
    axis->curvature *= factor * factor;
}

/* Its slope and curvature are not finite if a side is refused. */
static void measure_axis(marginal_density *d, marginal_axis *axis, double step) {
    double up = marginal_density_try(d, axis->direction, step);
    double down = marginal_density_try(d, axis->direction, -step);
    axis->slope = (up - down) / (2 * step);
    axis->curvature = (2 * d->level - up - down) / (step * step);
}

/* Fills in minus the Hessian, and returns false if the density is refused close by. */
static bool measure_hessian(marginal_climber *c, double *hessian) {
    marginal_axis *axes = c->top.axes;
    for (size_t a = 0; a < c->count; a++) {
        measure_axis(c->density, &axes[a], DIFFERENCE_STEP);
        for (int k = 0; k < MOST_SHRINKS && !isfinite(axes[a].curvature); k++) {
            scale_axis(&axes[a], SHRINKAGE);
            measure_axis(c->density, &axes[a], DIFFERENCE_STEP);
        }
        hessian[a * c->count + a] = axes[a].curvature;
        for (size_t b = 0; b < a; b++) {
            marginal_axis both = axes[a];
            vector_add_scaled(both.direction, 1, axes[b].direction, MOST_HYPERPARAMETERS);
            measure_axis(c->density, &both, DIFFERENCE_STEP);
            hessian[a * c->count + b] = hessian[b * c->count + a] =
                (both.curvature - axes[a].curvature - axes[b].curvature) / 2;
        }
    }
    return vector_is_finite(hessian, c->count * c->count);
}

static bool realign_axes(marginal_climber *c) {
    double matrix[MOST_HYPERPARAMETERS * MOST_HYPERPARAMETERS] = {0};
    hyper_vector curvatures;
    if (!measure_hessian(c, matrix))
        return false;
    estimation_diagonalise(c->density->climber.job, matrix, c->count, curvatures);
    marginal_top before = c->top;
    c->is_scaled = true;
    for (size_t a = 0; a < c->count; a++) {
        marginal_axis *axis = &c->top.axes[a];
        *axis = (marginal_axis){.curvature = curvatures[a]};
        for (size_t b = 0; b < c->count; b++) {
            double weight = matrix[a * c->count + b];
            vector_add_scaled(axis->direction, weight, before.axes[b].direction,
                              MOST_HYPERPARAMETERS);
            axis->slope += weight * before.axes[b].slope;
        }
        double factor = 1 / fmax(sqrt(fabs(axis->curvature)), length_in_spans(c, axis->direction));
        scale_axis(axis, factor);
        c->is_scaled &= factor > 0.3 && factor < 3;
        axis->kind = axis->curvature > LEVEL_CURVATURE ? AXIS_CURVED : AXIS_IRREGULAR;
        if (fabs(axis->curvature) <= LEVEL_CURVATURE && fabs(axis->slope) < LEVEL_SLOPE)
            axis->kind = AXIS_LEVEL;
    }
    return true;
}

/* Sets an uphill step, and returns its slope: for Newton's step, its squared length. */
static double aim(const marginal_climber *c, double *step) {
    double slope = 0;
    memset(step, 0, sizeof(hyper_vector));
    for (const marginal_axis *axis = c->top.axes; axis < c->top.axes + c->count; axis++) {
        if (axis->kind == AXIS_LEVEL)
            continue;
        double length = fmin(fabs(axis->slope / axis->curvature),
                             LONGEST_STEP / length_in_spans(c, axis->direction));
        vector_add_scaled(step, copysign(length, axis->slope), axis->direction,
                          MOST_HYPERPARAMETERS);
        slope += length * fabs(axis->slope);
    }
    return slope;
}

static bool advance(marginal_density *d, const double *step) {
    for (int halvings = 0; halvings < MOST_HALVINGS; halvings++)
        if (marginal_density_try(d, step, ldexp(1, -halvings)) > d->level - ROUNDING) {
            marginal_density_take_trial(d);
            return true;
        }
    return false;
}

/* Returns whether the axes describe the place where it ends. */
static bool climb_to_top(marginal_climber *c) {
    marginal_density *d = c->density;
    for (int steps = 0, idle = 0; steps < MOST_STEPS; steps++) {
        if (!realign_axes(c))
            return false;
        hyper_vector step;
        double slope = aim(c, step), before = d->level;
        bool has_moved = advance(d, step);
        idle = d->level < before + ROUNDING ? idle + 1 : 0;
        if (idle == MOST_IDLE_STEPS || (c->is_scaled && (slope < POLISHED || !has_moved)))
            return true;
    }
    return false;
}

/* A parabola has the same curvature over twice the distance. The tangent of a bent ridge has more,
 * and a corner less. */
static bool confirm_axes(marginal_climber *c) {
    bool is_smooth = true;
    for (marginal_axis *axis = c->top.axes; axis < c->top.axes + c->count; axis++) {
        if (axis->kind == AXIS_CURVED) {
            marginal_axis near = *axis, far = *axis;
            measure_axis(c->density, &near, DIFFERENCE_STEP);
            measure_axis(c->density, &far, 2 * DIFFERENCE_STEP);
            double ratio = far.curvature / near.curvature;
            if (ratio > 1.5 && isfinite(ratio))
                axis->kind = AXIS_LEVEL;
            else if (!(ratio > 0.7 && ratio <= 1.5) || pow(near.slope, 2) > NEAR_ENOUGH)
                axis->kind = AXIS_IRREGULAR;
        }
        is_smooth &= axis->kind != AXIS_IRREGULAR;
    }
    return is_smooth;
}

static bool is_in_level_axis(const marginal_climber *c, size_t j) {
    for (const marginal_axis *axis = c->top.axes; axis < c->top.axes + c->count; axis++)
        if (axis->kind == AXIS_LEVEL && fabs(axis->direction[j]) / span_of(c, j) >
                                            LEAST_PART * length_in_spans(c, axis->direction))
            return true;
    return false;
}

/* Goes further to both sides until the density changes. Returns true, having moved, if it rises:
 * the climb had then only stalled on a plateau. */
static bool probe(marginal_climber *c, size_t j) {
    marginal_density *d = c->density;
    hyper_vector direction = {0};
    direction[j] = LONGEST_STEP * span_of(c, j);
    c->top.states[j] = HYPER_UNDETERMINED;
    for (int k = 0; k < PROBES; k++) {
        double changes[2];
        for (int side = 0; side < 2; side++) {
            changes[side] = marginal_density_try(d, direction, ldexp(2 * side - 1, k)) - d->level;
            if (changes[side] > 2 * REAL_CHANGE) {
                marginal_density_take_trial(d);
                return true;
            }
        }
        /* Laplace's method fails by rounding on the way to a bound, so a refusal is no fall. */
        bool falls[2];
        for (int side = 0; side < 2; side++)
            falls[side] = isfinite(changes[side]) && changes[side] < -REAL_CHANGE;
        if (falls[0] != falls[1])
            c->top.states[j] = falls[0] ? HYPER_AT_HIGH_END : HYPER_AT_LOW_END;
        if (falls[0] || falls[1])
            break;
    }
    return false;
}

static bool escapes_plateau(marginal_climber *c) {
    memset(c->top.states, 0, sizeof c->top.states);
    for (size_t j = 0; j < c->count; j++)
        if (is_in_level_axis(c, j) && probe(c, j))
            return true;
    return false;
}

static marginal_top find_top(marginal_density *density) {
    marginal_climber c = {density, density->climber.partition->hyper_count,
                          .top.has_converged = density->climber.partition->hyper_count == 0};
    hyper_vector start, spans = {0};
    memcpy(start, density->climber.here->hypers, sizeof start);
    for (size_t j = 0; j < c.count; j++) {
        spans[j] = span_of(&c, j);
        c.top.axes[j].direction[j] = fmin(density->widths[j], spans[j]);
    }
    for (int escapes = 0; escapes < MOST_ESCAPES && !c.top.has_converged; escapes++) {
        if (!climb_to_top(&c) || !confirm_axes(&c))
            break;
        c.top.has_converged = !escapes_plateau(&c);
    }
    for (size_t j = 0; j < c.count && !c.top.has_converged; j++) {
        double travel = density->climber.here->hypers[j] - start[j];
        hyper_vector back = {0};
        back[j] = -copysign(spans[j], travel);
        bool is_rising = fabs(travel) > spans[j] &&
                         marginal_density_try(density, back, 1) < density->level - STEADY_RISE;
        c.top.states[j] = is_rising ? HYPER_RUNNING_AWAY : HYPER_INSIDE;
    }
    return c.top;
}

static bool is_clear(const marginal_top *top) {
    for (size_t j = 0; j < MOST_HYPERPARAMETERS; j++)
        if (top->states[j] == HYPER_UNDETERMINED)
            return false;
    return top->has_converged;
}

/* With a flat prior on a scale, the density that has the Jacobian may have no peak. The search for
 * one then ends far out, among rounding errors, and is no place to start from. */
marginal_top marginal_newton(marginal_density *density) {
    marginal_top top = find_top(density);
    if (is_clear(&top))
        return top;
    marginal_density again = marginal_density_restarted(density);
    if (!isfinite(again.level))
        return top;
    marginal_top other = find_top(&again);
    if (again.level < density->level + (is_clear(&other) ? -REAL_CHANGE : REAL_CHANGE))
        return top;
    *density = again;
    return other;
}
