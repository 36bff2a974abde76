/* Where a scale is large, a group whose outcomes are all alike has an effect with a wall on one
 * side and only its prior on the other. Laplace's method understates the mass of each such group,
 * so with dozens of them a scan's tail is too light many times over.
 *
 * Let r be the log density less that at the latent values' mode, as a function of the whitened
 * values. The method's error is the log of the integral of exp(r), less a constant. So its change
 * over a small step of the scale is the log of the posterior mean of exp(change in r). Short runs
 * of NUTS measure that slope at evenly spaced rungs, and the slopes are integrated. This is
 * thermodynamic integration of the error alone, which is far less noisy than that of the density.
 */
#include "runtime/marginal/scan_correction.h"

#include "base/scratch.h"
#include "runtime/chain/transitions.h"
#include "runtime/marginal/latent_view.h"

enum { MOST_RUNGS = 24, MAX_DEPTH = 6 };
/* Iterations at a rung: those that are not measured, and those that are. */
enum { SETTLING = 5, LEAST_DRAWS = 10, MOST_DRAWS = 400 };
#define OPERATIONS_A_RUNG 3e7
#define FIRST_STEP 0.5
#define TARGET_ACCEPT 0.8
#define AUTOCORRELATION_TIME 1.5
/* In the logarithm of the scale. A narrower scan has no far tail, and warm-up finds its shift. */
#define GAP 0.5
#define NUDGE 0.1
#define LEAST_SD 0.15
/* In log density: the error that a rung may add, and the drops past which mass is negligible, and
 * would be after any correction. */
#define RUNG_ERROR 0.12
#define NEGLIGIBLE_DROP 9.0
#define HOPELESS_DROP 200.0
/* The method is first tested where this share of the scan lies beyond. It passes if the latent
 * values are nearly normal there, or if its error rises at under that share of the rate at which
 * the scan falls. */
#define TAIL_SHARE 1e-3
#define LEAST_SLOPE_SHARE 0.25
#define LEAST_MISFIT 0.5

typedef struct {
    double slope, variance; /* The second is that of the estimate. */
} error_slope;

typedef struct {
    marginal *marginal;
    const peak *peak;
    scan *scan;
    latent_view *view;
    laplace *nudged;
    double *corrections; /* For each knot. */
    double top;          /* Of the corrected density. */
    int wide_side;       /* Where the effects are wide: 1, or -1 for a precision. */
} scan_corrector;

static bool fit_at(const scan_corrector *c, double at) {
    const knot *near = c->scan->knots.items + profile_piece(&c->scan->density, at);
    return marginal_enter(c->marginal, scan_between(c->scan, at).centre, near->mode) &&
           c->marginal->here->is_sound;
}

/* A fit's factor is from before Newton's last step, which would swamp the effect of a nudge. */
static bool fit_closely(const scan_corrector *c, double at) {
    marginal *m = c->marginal;
    return fit_at(c, at) && marginal_enter(m, m->here->hypers, m->here->mode) && m->here->is_sound;
}

static void move(const scan_corrector *c) {
    chain *inner = c->view->chain;
    nuts_move(inner);
    inner->kernel.step =
        fmin(inner->kernel.step * exp(0.4 * (inner->stats[STAT_ACCEPT] - TARGET_ACCEPT)), 1);
    /* These places may be far from the posterior, so a fatal error only refuses a step. */
    c->marginal->chain->has_failed = false;
}

static double change_by_nudge(const scan_corrector *c) {
    const marginal *m = c->marginal;
    const point *whitened = c->view->chain->here;
    point *trial = m->chain->here;
    laplace_colour(m->space, c->nudged, whitened->position, trial->position);
    return chain_try_density(m->chain, trial)
               ? (trial->lp - c->nudged->lp) - (whitened->lp - m->here->lp)
               : -INFINITY;
}

/* Draws until the slope has the wanted standard error. It is NaN if it cannot be measured. */
static error_slope measure(const scan_corrector *c, double at, double wanted) {
    marginal *m = c->marginal;
    chain *inner = c->view->chain;
    error_slope found = {NAN, NAN};
    if (!fit_closely(c, at + NUDGE / 2))
        return found;
    laplace_copy(m->space, c->nudged, m->here);
    if (!fit_closely(c, at - NUDGE / 2))
        return found;
    c->view->fit = m->here;
    if (!chain_try(inner, inner->here))
        return found;
    chain_settle(inner);
    for (int k = 0; k < SETTLING; k++)
        move(c);
    double end =
        (double)m->chain->gradient_count + OPERATIONS_A_RUNG / chain_step_cost(m->chain->model);
    double sum = 0, squares = 0;
    for (int count = 1; count <= MOST_DRAWS && !chain_must_stop(m->chain); count++) {
        move(c);
        double ratio = exp(change_by_nudge(c));
        sum += ratio;
        squares += ratio * ratio;
        if (count < LEAST_DRAWS)
            continue;
        double spread = fmax(count * squares / (sum * sum) - 1, 0) / (NUDGE * NUDGE);
        found =
            (error_slope){log(sum / count) / NUDGE, AUTOCORRELATION_TIME * spread / (count - 1)};
        if (found.variance < wanted * wanted || (double)m->chain->gradient_count > end)
            break;
    }
    return found;
}

/* Adds the rise over one gap to the knots beyond its start. Returns the greatest corrected density
 * from its end outwards. */
static double add_gap(scan_corrector *c, double from, int side, double first, double last) {
    const scan *scan = c->scan;
    double to = from + side * GAP;
    double beyond = profile_log_density(&scan->density, to) + scan->density.log_total;
    double whole = 0;
    for (size_t k = 0; k < scan->knots.count; k++) {
        const knot *knot = &scan->knots.items[k];
        double share = fmin(fmax(side * (knot->at - from) / GAP, 0), 1);
        c->corrections[k] += side * GAP * share * (first + share * (last - first) / 2);
        c->top = fmax(c->top, knot->log_density + c->corrections[k]);
        if (share == 1) {
            beyond = fmax(beyond, knot->log_density);
            whole = c->corrections[k];
        }
    }
    return beyond + whole;
}

/* Returns the variance of the correction at the last rung. Down a neck the method becomes exact. */
static double integrate_side(scan_corrector *c, int side, error_slope before) {
    double at = c->peak->hypers[c->scan->hyper], variance = 0;
    for (int k = 0; k < MOST_RUNGS; k++, at += side * GAP) {
        error_slope now = measure(c, at + side * GAP, RUNG_ERROR / GAP);
        if (!isfinite(now.slope + now.variance))
            break;
        variance += GAP * GAP * (before.variance + now.variance) / 2;
        if (add_gap(c, at, side, before.slope, now.slope) < c->top - NEGLIGIBLE_DROP ||
            (side != c->wide_side && fabs(now.slope) + sqrt(now.variance) < RUNG_ERROR))
            break;
        before = now;
    }
    return variance;
}

/* The scan fitted its far knots roughly, since they did not seem to matter. */
static void refit_far_knots(const scan_corrector *c) {
    const scan *scan = c->scan;
    for (knot *k = scan->knots.items; k < scan->knots.items + scan->knots.count; k++) {
        double drop = c->top - k->log_density;
        if (c->wide_side * (k->at - scan->mean) > 0 && drop > NEGLIGIBLE_DROP &&
            drop < HOPELESS_DROP && fit_closely(c, k->at))
            k->log_density = marginal_level(c->marginal) + scan_log_volume(k);
    }
}

static double tail_place(const scan *scan, int side) {
    return profile_quantile(&scan->density, side > 0 ? 1 - TAIL_SHARE : TAIL_SHARE);
}

static double tail_misfit(const scan_corrector *c, int side) {
    marginal *m = c->marginal;
    return fit_at(c, tail_place(c->scan, side))
               ? laplace_misfit(m->space, m->here, &c->view->chain->random)
               : 0;
}

static bool is_understated(const scan_corrector *c) {
    chain *inner = c->view->chain;
    double at = tail_place(c->scan, c->wide_side);
    /* That is the rate at which an exponential tail of that height and mass falls. */
    double least = LEAST_SLOPE_SHARE * exp(profile_log_density(&c->scan->density, at)) / TAIL_SHARE;
    random_fill_normal(&inner->random, inner->here->position, c->marginal->partition->latent_count);
    error_slope s = measure(c, at, least / 3);
    return c->wide_side * s.slope > least;
}

static void correct(job *scratch, void *context) {
    scan_corrector *c = context;
    marginal *m = c->marginal;
    scan *scan = c->scan;
    c->view = latent_view_new(scratch, m->chain, m->space, m->partition->latent_count, MAX_DEPTH);
    c->view->chain->kernel.step = FIRST_STEP;
    c->nudged = laplace_new(scratch, m->space);
    c->corrections = JOB_ARRAY(scratch, double, scan->knots.count);
    double lower = tail_misfit(c, -1), upper = tail_misfit(c, 1);
    c->wide_side = lower > upper ? -1 : 1;
    if (fmax(lower, upper) < LEAST_MISFIT || !is_understated(c))
        return;
    error_slope first = measure(c, c->peak->hypers[scan->hyper], RUNG_ERROR / GAP);
    if (!isfinite(first.slope + first.variance))
        return;
    refit_far_knots(c);
    double variance = integrate_side(c, -c->wide_side, first);
    scan->correction_error = sqrt(fmax(variance, integrate_side(c, c->wide_side, first)));
    scan->corrected_side = c->wide_side;
    for (size_t k = 0; k < scan->knots.count; k++)
        scan->knots.items[k].log_density += c->corrections[k];
    scan_summarise(m->job, scan);
}

void scan_correct(marginal *marginal, const peak *peak, scan *scan) {
    const partition *partition = marginal->partition;
    if (partition->is_log_concave && !partition->is_normal &&
        marginal->chain->model->discrete_count == 0 &&
        partition->kinds[partition->hypers[scan->hyper]] == ELEMENT_SCALE && scan->sd > LEAST_SD)
        scratch_run(marginal->job, correct,
                    &(scan_corrector){marginal, peak, scan, .top = peak->log_density});
}
