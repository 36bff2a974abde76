/* The slope of a scale's log marginal density is the mean of the joint density's slope, over the
 * other values given the scale. So the scale is stepped outwards, a short run of HMC at each rung
 * measures that mean, and the slopes are integrated. This assumes no family and no smoothness.
 *
 * The slope is noisy, mostly from the spread of the values that the scale governs. Stretching those
 * about their own mean gives a control variate, whose mean is zero by Stein's identity. Its
 * coefficient is the power by which their spread follows the scale, and carries them to the next
 * rung. Where the run lags behind the scale, the density seems to fall faster than it does. */
#include "runtime/marginal/thermodynamic.h"

#include "base/scratch.h"
#include "runtime/chain/transitions.h"

#include <gsl/gsl_fit.h>
#include <string.h>

enum { LEAST_GOVERNED = 3, LEAPFROG_STEPS = 8, MOST_RUNGS_A_SIDE = 60 };
/* Iterations at a rung: those that are not measured, and those that are, where the density matters
 * and where it does not. A scan that is unsure of a far region is repeated with many more. */
enum { SETTLING = 4, NEAR_LENGTH = 20, FAR_LENGTH = 6, CAREFUL_FACTOR = 16 };
/* In log density below the top. A valley before a wide mode is deeper the more values there are. */
#define NEGLIGIBLE_DROP 12.0
#define HOPELESS_DROP 30.0
#define DROP_A_VALUE 6.0
#define SURE_ERROR 0.5
/* In the logarithm of the scale. */
#define NEAR_GAP 0.5
#define REACH 12.0
#define TARGET_ACCEPT 0.8
#define AUTOCORRELATION_TIME 2.0
/* The metric's scale for the element, so that it never moves. */
#define HELD 0.0

typedef struct {
    double at, log_density, variance; /* The last is that of the estimate before it. */
} path_point;

typedef struct {
    double mean, variance, power;
} slope;

typedef struct {
    job *job, *scratch;
    chain *chain;
    thermodynamic_plan plan;
    LIST(size_t) governed;
    metric metric;
    double *squares; /* Of each element's gradient, summed over a rung. */
    size_t effort;
    LIST(path_point) rungs;
    double top;
    scan scan;
} path_integrator;

/* The elements of one variable whose gradients change with the scale: the most that there are. */
static void find_governed(path_integrator *t) {
    chain *chain = t->chain;
    const model *model = chain->model;
    point *base = chain->points, *nudged = base + 1;
    memcpy(base->position, t->plan.draw, chain->stride * sizeof(double));
    memcpy(nudged->position, t->plan.draw, chain->stride * sizeof(double));
    nudged->position[t->plan.element] += 0.01;
    if (!chain_try(chain, base) || !chain_try(chain, nudged))
        return;
    for (const model_variable *v = model->variables; v < model->variables + model->variable_count;
         v++) {
        __typeof__(t->governed) found = {0};
        for (size_t k = 0, i = v->position_offset;
             variable_is_continuous(v) && k < v->position_count; k++, i++)
            if (i != t->plan.element &&
                fabs(nudged->gradient[i] - base->gradient[i]) > 1e-9 * fabs(base->gradient[i]))
                LIST_PUSH(t->scratch, found, i);
        if (found.count > t->governed.count)
            t->governed = found;
    }
}

static double governed_mean(const path_integrator *t) {
    double total = 0;
    for (size_t k = 0; k < t->governed.count; k++)
        total += t->chain->here->position[t->governed.items[k]];
    return total / (double)t->governed.count;
}

static double control_variate(const path_integrator *t) {
    const point *here = t->chain->here;
    double mean = governed_mean(t), total = (double)t->governed.count - 1;
    for (const size_t *i = t->governed.items; i < t->governed.items + t->governed.count; i++)
        total += (here->position[*i] - mean) * here->gradient[*i];
    return total;
}

static void move(chain *chain) {
    hmc_move(chain);
    chain->kernel.step *= exp(0.4 * (chain->stats[STAT_ACCEPT] - TARGET_ACCEPT));
    chain->has_failed = false;
}

/* The gradient's size gives each element's width, given the others. */
static void refit_metric(path_integrator *t, size_t length) {
    for (size_t i = 0; i < t->metric.dimension; i++) {
        double *scale = &t->metric.scales[i], width = sqrt((double)length / t->squares[i]);
        *scale = i == t->plan.element ? HELD : fmin(sqrt(*scale * width), 4 * *scale);
        t->squares[i] = 0;
    }
    chain_settle(t->chain);
}

static slope measure(path_integrator *t, size_t length) {
    chain *chain = t->chain;
    double slopes[CAREFUL_FACTOR * NEAR_LENGTH], controls[CAREFUL_FACTOR * NEAR_LENGTH];
    for (size_t k = 0; k < SETTLING + length / 8; k++)
        move(chain);
    for (size_t k = 0; k < length; k++) {
        move(chain);
        slopes[k] = chain->here->gradient[t->plan.element];
        controls[k] = control_variate(t);
        for (size_t i = 0; i < t->metric.dimension; i++)
            t->squares[i] += chain->here->gradient[i] * chain->here->gradient[i];
    }
    refit_metric(t, length);
    double mean, factor, variance, unused[3];
    gsl_fit_linear(controls, 1, slopes, 1, length, &mean, &factor, &variance, unused, unused + 1,
                   unused + 2);
    return (slope){mean, AUTOCORRELATION_TIME * variance, fmin(fmax(-factor, -1), 1)};
}

static bool step_by(path_integrator *t, double gap, double power) {
    chain *chain = t->chain;
    double mean = governed_mean(t), stretch = exp(power * gap), *position = chain->here->position;
    for (const size_t *i = t->governed.items; i < t->governed.items + t->governed.count; i++) {
        position[*i] = mean + stretch * (position[*i] - mean);
        t->metric.scales[*i] *= stretch;
    }
    position[t->plan.element] += gap;
    if (chain_must_stop(chain) || !chain_try(chain, chain->here))
        return false;
    chain_settle(chain);
    return true;
}

static bool return_to_draw(path_integrator *t) {
    chain *chain = t->chain;
    memcpy(chain->here->position, t->plan.draw, chain->stride * sizeof(double));
    memcpy(t->metric.scales, t->plan.widths, t->metric.dimension * sizeof(double));
    t->metric.scales[t->plan.element] = HELD;
    chain->kernel = (kernel){.metric = &t->metric, .step = 0.1, .steps = LEAPFROG_STEPS};
    if (!step_by(t, 0, 0))
        return false;
    for (int k = 0; k < 3; k++)
        measure(t, FAR_LENGTH);
    return true;
}

/* Adds the rungs on one side of the draw, outwards. */
static void climb_side(path_integrator *t, int side) {
    double origin = t->plan.draw[t->plan.element];
    if (!return_to_draw(t))
        return;
    path_point last = {origin, 0, 0};
    slope before = measure(t, t->effort * NEAR_LENGTH);
    for (int k = 0; k < MOST_RUNGS_A_SIDE; k++) {
        double drop = t->top - last.log_density, distance = fabs(last.at - origin);
        bool is_near = drop < NEGLIGIBLE_DROP + 2 * sqrt(last.variance);
        double gap =
            fmin(fmax(t->plan.widths[t->plan.element], distance / 2), (is_near ? 1 : 2) * NEAR_GAP);
        if (drop > HOPELESS_DROP + DROP_A_VALUE * (double)t->governed.count || distance > REACH ||
            !step_by(t, side * gap, before.power))
            return;
        slope now = measure(t, t->effort * (is_near ? NEAR_LENGTH : FAR_LENGTH));
        last = (path_point){last.at + side * gap,
                            last.log_density + side * gap * (before.mean + now.mean) / 2,
                            last.variance + gap * gap * (before.variance + now.variance) / 2};
        if (!isfinite(last.log_density + last.variance))
            return;
        LIST_PUSH(t->scratch, t->rungs, last);
        t->top = fmax(t->top, last.log_density);
        before = now;
    }
}

static void integrate(path_integrator *t) {
    t->rungs.count = 0;
    t->top = 0;
    climb_side(t, -1);
    for (size_t low = 0, high = t->rungs.count; low + 1 < high--; low++) {
        path_point swapped = t->rungs.items[low];
        t->rungs.items[low] = t->rungs.items[high];
        t->rungs.items[high] = swapped;
    }
    LIST_PUSH(t->scratch, t->rungs, (path_point){t->plan.draw[t->plan.element], 0, 0});
    climb_side(t, 1);
}

/* Whether a place beyond the draws' own range may have mass that matters. A short run understates
 * its own error, so the margin is wide. */
static bool is_unsure(const path_integrator *t) {
    for (const path_point *r = t->rungs.items; r < t->rungs.items + t->rungs.count; r++)
        if (fabs(r->at - t->plan.draw[t->plan.element]) > 5 * t->plan.widths[t->plan.element] &&
            r->variance > SURE_ERROR * SURE_ERROR &&
            r->log_density + 4 * sqrt(r->variance) > t->top - NEGLIGIBLE_DROP / 2)
            return true;
    return false;
}

static void run(job *scratch, void *context) {
    path_integrator *t = context;
    t->scratch = scratch;
    find_governed(t);
    if (t->governed.count < LEAST_GOVERNED)
        return;
    t->metric = metric_new(scratch, t->chain->model->dimension, 0);
    t->squares = vectors_new(scratch, 1, t->chain->stride);
    double before = (double)t->chain->gradient_count;
    integrate(t);
    double after = (double)t->chain->gradient_count;
    double affordable = (t->plan.most_gradients - after) / (after - before);
    if ((t->plan.is_careful || is_unsure(t)) && affordable >= 2) {
        t->effort = (size_t)fmin(affordable, CAREFUL_FACTOR);
        integrate(t);
    }
    for (const path_point *r = t->rungs.items;
         r < t->rungs.items + t->rungs.count && t->rungs.count > 2; r++)
        LIST_PUSH(t->job, t->scan.knots,
                  (knot){r->at, .log_density = r->log_density - 2 * sqrt(r->variance)});
}

scan thermodynamic_scan(job *job, chain *chain, thermodynamic_plan plan) {
    path_integrator t = {job, .chain = chain, .plan = plan, .effort = 1};
    scratch_run(job, run, &t);
    if (t.scan.knots.count > 0)
        scan_summarise(job, &t.scan);
    return t.scan;
}
