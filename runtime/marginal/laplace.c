/* Newton's method, with the Hessian from differences of the gradient and factored as L D L'. A
 * pivot that is not positive is replaced by its size, which still gives a way uphill. */
#include "runtime/marginal/laplace.h"

#include "runtime/chain/derivatives.h"

#include <gsl/gsl_statistics_double.h>
#include <ldl.h>
#include <string.h>

enum { MOST_STEPS = 60, MOST_HESSIANS = 25, MOST_BACKTRACKS = 20, MISFIT_DRAWS = 5 };
/* The squared length of Newton's step, in standard deviations, at which it has converged. */
#define TOLERANCE 1e-3
/* A pivot below this share of its diagonal entry is rounding error. */
#define LEAST_PIVOT 1e-14
#define MOST_UNCONFIRMED_GAIN 10.0
/* Over this many standard deviations, a smooth density has between these multiples of its
 * curvature at the mode. */
#define SMOOTHNESS_STEP 0.3
#define LEAST_RESPONSE 0.1
#define MOST_RESPONSE 30.0

struct laplace_space {
    const partition *partition;
    chain *chain;
    point here, trial;
    double *hessian, *step, *scratch;
    int *integers;
    double conditioning; /* Of the latest factor: the most that a pivot has lost to cancellation. */
    double work, tolerance;
};

laplace_space *laplace_space_new(job *job, const partition *partition, chain *chain) {
    size_t stride = chain->stride, count = partition->latent_count;
    double *vectors = vectors_new(job, 6, stride);
    laplace_space *made = (laplace_space *)vectors_new(job, 1, sizeof *made / sizeof(double) + 1);
    *made = (laplace_space){
        partition,
        chain,
        .here = {.position = vectors, .gradient = vectors + stride},
        .trial = {.position = vectors + 2 * stride, .gradient = vectors + 3 * stride},
        .hessian = vectors_new(job, 1, (size_t)partition->column_starts[count]),
        .step = vectors + 4 * stride,
        .scratch = vectors + 5 * stride,
        .integers = (int *)vectors_new(job, 2, count),
        .tolerance = TOLERANCE};
    return made;
}

laplace *laplace_new(job *job, const laplace_space *space) {
    size_t stride = space->chain->stride;
    size_t entries = (size_t)space->partition->factor_starts[space->partition->latent_count];
    double *vectors = vectors_new(job, 3, stride);
    laplace *made = (laplace *)vectors_new(job, 1, sizeof *made / sizeof(double) + 1);
    *made = (laplace){.mode = {vectors, vectors + stride},
                      .roots = vectors + 2 * stride,
                      .factor = vectors_new(job, 1, entries),
                      .factor_rows = (int *)vectors_new(job, 1, entries / 2 + 1)};
    return made;
}

void laplace_copy(const laplace_space *space, laplace *to, const laplace *from) {
    size_t entries = (size_t)space->partition->factor_starts[space->partition->latent_count];
    laplace own = *to;
    memcpy(own.mode.position, from->mode.position, 3 * space->chain->stride * sizeof(double));
    memcpy(own.factor, from->factor, entries * sizeof *own.factor);
    memcpy(own.factor_rows, from->factor_rows, entries * sizeof *own.factor_rows);
    *to = *from;
    to->mode = own.mode;
    to->roots = own.roots;
    to->factor = own.factor;
    to->factor_rows = own.factor_rows;
}

latent_point latent_point_copy(job *job, const laplace_space *space, latent_point from) {
    size_t stride = space->chain->stride;
    return (latent_point){job_copy(job, from.position, stride, sizeof(double)),
                          job_copy(job, from.widths, stride, sizeof(double))};
}

void laplace_allow_error(laplace_space *space, double error) {
    space->tolerance = fmax(2 * error, TOLERANCE);
}

double laplace_work(const laplace_space *space) {
    return space->work;
}

static bool evaluate(laplace_space *space, point *point) {
    space->work += chain_step_cost(space->chain->model);
    return !chain_must_stop(space->chain) && chain_try(space->chain, point);
}

/* Differences of a quadratic's gradient are exact, and long ones lose least to rounding. That
 * matters in a funnel's neck, where a pivot is a small difference of large entries. */
static double nudge_of(const partition *partition, double value, double width) {
    if (partition->is_normal)
        return 1 + fabs(value) + width;
    width = fmin(width, 1 + fabs(value));
    return fmax(fmax(1e-5 * width, fmin(1e-6 * fabs(value), 1e-2 * width)), 1e-15 * fabs(value));
}

static bool measure_colour(laplace_space *space, const double *widths, size_t colour) {
    const partition *p = space->partition;
    chain *chain = space->chain;
    const double *from = space->here.position;
    double *nudges = memset(space->step, 0, chain->stride * sizeof(double));
    const int *first = p->coloured + p->colour_starts[colour];
    const int *end = p->coloured + p->colour_starts[colour + 1];
    for (const int *column = first; column < end; column++) {
        size_t element = p->latents[*column];
        nudges[element] =
            (from[element] + nudge_of(p, from[element], widths[element])) - from[element];
    }
    uint64_t before = chain->gradient_count;
    bool is_measured =
        derivative_over_step(chain, &space->here, nudges, &space->trial, space->scratch);
    space->work += (double)(chain->gradient_count - before) * chain_step_cost(chain->model);
    for (const int *column = first; column < end; column++) {
        double factor = -1 / nudges[p->latents[*column]];
        for (int at = p->column_starts[*column]; at < p->column_starts[*column + 1]; at++)
            space->hessian[at] = factor * space->scratch[p->latents[p->rows[at]]];
    }
    return is_measured;
}

static bool measure(laplace_space *space, const double *widths) {
    for (size_t colour = 0; colour < space->partition->colour_count; colour++)
        if (!measure_colour(space, widths, colour))
            return false;
    return true;
}

/* Sets the roots of the pivots, the widths and the volume. Returns false if any is not finite. */
static bool factorise(laplace_space *space, laplace *fit) {
    const partition *p = space->partition;
    int count = (int)p->latent_count, *integers = space->integers;
    space->work += p->factor_cost;
    for (int tries = 0, failed;
         (failed = ldl_numeric(count, p->column_starts, p->rows, space->hessian, p->factor_starts,
                               p->parents, integers, fit->factor_rows, fit->factor, fit->roots,
                               space->scratch, integers + count, integers + 2 * (size_t)count, NULL,
                               NULL)) < count;
         tries++) {
        if (tries == 2)
            return false;
        for (int k = failed; k < count; k++) {
            double *diagonal = &space->hessian[p->column_starts[k + 1] - 1];
            *diagonal = *diagonal == 0 ? -1 : *diagonal * (1 + LEAST_PIVOT / 2);
        }
    }
    double product = 1, log_sum = 0;
    fit->is_sound = true;
    space->conditioning = 1;
    for (int k = 0; k < count; k++) {
        double diagonal = fabs(space->hessian[p->column_starts[k + 1] - 1]);
        fit->is_sound &= fit->roots[k] > LEAST_PIVOT * diagonal;
        double pivot = MAX(fabs(fit->roots[k]), LEAST_PIVOT * diagonal);
        space->conditioning = MAX(space->conditioning, diagonal / pivot);
        fit->mode.widths[p->latents[k]] = 1 / sqrt(MAX(diagonal, pivot));
        product *= fit->roots[k] = sqrt(pivot);
        if (!(product > 1e-100 && product < 1e100)) {
            log_sum += log(product);
            product = 1;
        }
    }
    fit->log_volume = -log_sum - log(product);
    return isfinite(fit->log_volume);
}

void laplace_pull_back(const laplace_space *space, const laplace *fit, const double *gradient,
                       double *pulled) {
    const partition *p = space->partition;
    for (size_t k = 0; k < p->latent_count; k++)
        pulled[k] = gradient[p->latents[k]];
    ldl_lsolve((int)p->latent_count, pulled, p->factor_starts, fit->factor_rows, fit->factor);
    for (size_t k = 0; k < p->latent_count; k++)
        pulled[k] /= fit->roots[k];
}

/* The two positions may be the same. */
static void move_by(const laplace_space *space, const laplace *fit, const double *from,
                    const double *whitened, double length, double *to) {
    const partition *p = space->partition;
    double *move = space->scratch;
    for (size_t k = 0; k < p->latent_count; k++)
        move[k] = length * whitened[k] / fit->roots[k];
    ldl_ltsolve((int)p->latent_count, move, p->factor_starts, fit->factor_rows, fit->factor);
    for (size_t k = 0; k < p->latent_count; k++)
        to[p->latents[k]] = from[p->latents[k]] + move[k];
    for (size_t j = 0; j < p->hyper_count; j++)
        to[p->hypers[j]] = fit->hypers[j];
}

void laplace_colour(const laplace_space *space, const laplace *fit, const double *whitened,
                    double *position) {
    move_by(space, fit, fit->mode.position, whitened, 1, position);
}

void laplace_whiten(const laplace_space *space, const laplace *fit, const double *position,
                    double *whitened) {
    const partition *p = space->partition;
    for (size_t k = 0; k < p->latent_count; k++)
        whitened[k] = position[p->latents[k]] - fit->mode.position[p->latents[k]];
    for (size_t k = 0; k < p->latent_count; k++) {
        for (int at = p->factor_starts[k]; at < p->factor_starts[k + 1]; at++)
            whitened[k] += fit->factor[at] * whitened[fit->factor_rows[at]];
        whitened[k] *= fit->roots[k];
    }
}

/* Sets Newton's step, whitened, and returns its squared length. */
static double aim(laplace_space *space, const laplace *fit) {
    double squares = 0;
    laplace_pull_back(space, fit, space->here.gradient, space->step);
    for (size_t k = 0; k < space->partition->latent_count; k++)
        squares += space->step[k] * space->step[k];
    return squares;
}

/* Backtracks along the step until the density rises. Returns the share taken, or zero. */
static double search_line(laplace_space *space, const laplace *fit, double decrement) {
    double length = 1;
    for (int tries = 0; tries < MOST_BACKTRACKS; tries++) {
        move_by(space, fit, space->here.position, space->step, length, space->trial.position);
        double promised = length * decrement;
        double gain = evaluate(space, &space->trial) ? space->trial.lp - space->here.lp : -INFINITY;
        if (gain >= 1e-4 * promised) {
            point before = space->here;
            space->here = space->trial;
            space->trial = before;
            return length;
        }
        length *= fmax(0.1, 0.5 * promised / (promised - gain));
    }
    return 0;
}

/* A quadratic's mode is one step away, unless the step is so long that rounding spoils it, or
 * spoilt the Hessian. */
static bool is_last_step(const laplace_space *space, double decrement) {
    return decrement < space->tolerance ||
           (space->partition->is_normal && decrement * space->conditioning < 1e11);
}

bool laplace_fit(laplace_space *space, laplace *fit, const double *hypers, latent_point from) {
    const partition *p = space->partition;
    memcpy(space->here.position, from.position, space->chain->stride * sizeof(double));
    for (size_t j = 0; j < p->hyper_count; j++)
        space->here.position[p->hypers[j]] = fit->hypers[j] = hypers[j];
    if (!evaluate(space, &space->here) || !measure(space, from.widths) || !factorise(space, fit))
        return false;
    double decrement = aim(space, fit);
    bool is_fresh = true;
    for (int steps = 0, hessians = 1; steps < MOST_STEPS && hessians < MOST_HESSIANS; steps++) {
        if (is_fresh && is_last_step(space, decrement))
            break;
        double before = decrement, length = search_line(space, fit, decrement);
        if (length == 0 && is_fresh)
            break;
        decrement = aim(space, fit);
        /* An old factor serves for as long as it converges quickly. */
        is_fresh = p->is_normal || length < 1 || decrement > 0.1 * before ||
                   decrement < fmax(10 * TOLERANCE, space->tolerance);
        if (is_fresh) {
            if (!measure(space, fit->mode.widths) || !factorise(space, fit))
                return false;
            hessians++;
            decrement = aim(space, fit);
        }
    }
    bool has_converged = is_fresh && is_last_step(space, decrement);
    fit->is_sound &= has_converged;
    fit->predicted_gain = has_converged ? decrement / 2 : 0;
    fit->lp = space->here.lp + fit->predicted_gain;
    move_by(space, fit, space->here.position, space->step, has_converged, fit->mode.position);
    return isfinite(decrement);
}

static double density_near_mode(laplace_space *space, const laplace *fit, double change) {
    const partition *p = space->partition;
    memcpy(space->trial.position, fit->mode.position, space->chain->stride * sizeof(double));
    for (size_t j = 0; j < p->hyper_count; j++)
        space->trial.position[p->hypers[j]] += change * (1 + fabs(fit->hypers[j]));
    return evaluate(space, &space->trial) ? space->trial.lp : -INFINITY;
}

void laplace_confirm(laplace_space *space, laplace *fit) {
    if (fit->predicted_gain < MOST_UNCONFIRMED_GAIN + space->tolerance)
        return;
    double lp = density_near_mode(space, fit, 0);
    fit->is_sound &= fabs(lp - fit->lp) < 0.1 + space->tolerance;
    fit->lp = lp;
}

bool laplace_is_precise(laplace_space *space, const laplace *fit) {
    double lp = density_near_mode(space, fit, 0);
    for (int side = -1; side <= 1; side += 2)
        if (!(fabs(density_near_mode(space, fit, side * 1e-13) - lp) < 0.01))
            return false;
    return true;
}

/* The whitened gradient should change as much as the whitened values do. Taking both sides cancels
 * the effect of skew. */
bool laplace_is_smooth(laplace_space *space, const laplace *fit) {
    size_t count = space->partition->latent_count;
    if (space->partition->is_normal)
        return true;
    point *sides[] = {&space->here, &space->trial};
    for (size_t k = 0; k < count; k++)
        space->step[k] = copysign(SMOOTHNESS_STEP, sin((double)(k * k + 1)));
    for (int side = 0; side < 2; side++) {
        move_by(space, fit, fit->mode.position, space->step, 2 * side - 1, sides[side]->position);
        if (!evaluate(space, sides[side]))
            return true;
    }
    vector_add_scaled(space->here.gradient, -1, space->trial.gradient, space->chain->stride);
    laplace_pull_back(space, fit, space->here.gradient, space->scratch);
    for (size_t k = 0; k < count; k++) {
        double response = fabs(space->scratch[k]) / (2 * SMOOTHNESS_STEP);
        if (response < LEAST_RESPONSE || response > MOST_RESPONSE)
            return false;
    }
    return true;
}

double laplace_misfit(laplace_space *space, const laplace *fit, random_stream *random) {
    double errors[MISFIT_DRAWS];
    for (int draw = 0; draw < MISFIT_DRAWS; draw++) {
        double expected = fit->lp;
        for (size_t k = 0; k < space->partition->latent_count; k++) {
            space->step[k] = random_normal(random);
            expected -= 0.5 * space->step[k] * space->step[k];
        }
        laplace_colour(space, fit, space->step, space->trial.position);
        errors[draw] = evaluate(space, &space->trial) ? fabs(space->trial.lp - expected) : INFINITY;
    }
    return gsl_stats_median(errors, 1, MISFIT_DRAWS);
}
