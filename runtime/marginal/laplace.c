/* Newton's method, with the Hessian from the model's latent form or from differences of the
 * gradient, and factored as L D L'. A pivot that is not positive is replaced by its size, which
 * still gives a way uphill. */
#include "runtime/marginal/laplace_space.h"

#include "runtime/chain/derivatives.h"
#include "runtime/sparse/concavity.h"
#include "runtime/sparse/unknowns.h"

#include <gsl/gsl_statistics_double.h>
#include <string.h>

enum { MOST_STEPS = 60, MOST_HESSIANS = 25, MOST_BACKTRACKS = 20, MISFIT_DRAWS = 5 };
/* The squared length of Newton's step, in standard deviations, at which it has converged. */
#define TOLERANCE 1e-3
#define MOST_UNCONFIRMED_GAIN 10.0
/* Over this many standard deviations, a smooth density has between these multiples of its
 * curvature at the mode. */
#define SMOOTHNESS_STEP 0.3
#define LEAST_RESPONSE 0.1
#define MOST_RESPONSE 30.0
/* Of their predictors' precisions, in all. */
#define MOST_CONVEX_SHARE 0.25
/* The operations of the model's gradient that an entry of the form must save. */
#define LEAST_SAVED_AN_ENTRY 16.0

/* The model's gradient runs back through a dense factorisation to reach the hyperparameters, at
 * several times the cost of the density. The form already holds the factor. */
static const latent_form *choose_quick_form(const assembly *assembly, const model *model) {
    if (!assembly || !model->has_solver || assembly->dense.rows.count == 0)
        return NULL;
    const latent_form *form = assembly->form;
    size_t entries = (form->rows.count ? form->rows.starts[form->rows.count] : 0) +
                     (form->predictors.count ? form->predictors.starts[form->predictors.count] : 0);
    bool is_quick = LEAST_SAVED_AN_ENTRY * (double)entries < model->gradient_cost;
    return is_quick && form->elements.count == 0 ? form : NULL;
}

laplace_space *laplace_space_new(job *job, const partition *partition, chain *chain) {
    size_t stride = chain->stride;
    double *vectors = vectors_new(job, 7, stride);
    const assembly *assembly = partition->assembly;
    laplace_space *made = (laplace_space *)vectors_new(job, 1, sizeof *made / sizeof(double) + 1);
    *made = (laplace_space){
        partition,
        chain,
        .here = {.position = vectors, .gradient = vectors + stride},
        .trial = {.position = vectors + 2 * stride, .gradient = vectors + 3 * stride},
        .step = vectors + 4 * stride,
        .scratch = vectors + 5 * stride,
        .shift = vectors + 6 * stride,
        .unknowns = vectors_new(job, 1, stride + 1),
        .slopes = vectors_new(job, 1, stride + 1),
        .solving = vectors_new(job, 1, factor_scratch_count(partition->plan)),
        .values = assembly ? assembly_values_new(job, assembly) : (assembly_values){0},
        .states = assembly && assembly->form->elements.count ? assembly->form : NULL,
        .quick_form = choose_quick_form(assembly, chain->model),
        .tolerance = TOLERANCE};
    if (assembly && (made->states || made->quick_form))
        made->kept_factors = assembly->form->factor_count;
    return made;
}

/* Of a fit's vectors, which lie one after another. */
static size_t count_numbers(const laplace_space *space) {
    return 3 * space->chain->stride + factor_cell_count(space->partition->plan) +
           space->kept_factors;
}

laplace *laplace_new(job *job, const laplace_space *space) {
    size_t stride = space->chain->stride;
    double *vectors = vectors_new(job, 1, count_numbers(space));
    laplace *made = (laplace *)vectors_new(job, 1, sizeof *made / sizeof(double) + 1);
    *made = (laplace){.mode = {vectors + stride, vectors},
                      .spreads = vectors + 2 * stride,
                      .cells = vectors + 3 * stride,
                      .factors = vectors + 3 * stride + factor_cell_count(space->partition->plan)};
    return made;
}

void laplace_copy(const laplace_space *space, laplace *to, const laplace *from) {
    laplace own = *to;
    memcpy(own.mode.widths, from->mode.widths, count_numbers(space) * sizeof(double));
    *to = *from;
    to->mode = own.mode;
    to->spreads = own.spreads;
    to->cells = own.cells;
    to->factors = own.factors;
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

/* The gradient only steers, and the density is always the model's own, so every test on it holds.
 */
static bool set_gradient_from_form(const laplace_space *space, const double *factors,
                                   point *point) {
    const latent_form *form = space->quick_form;
    const assembly_values *values = &space->values;
    space->unknowns[form->unknown_count] = 1;
    unknowns_from_position(form, factors, point->position, space->unknowns);
    if (form->predictors.count) {
        unknowns_predict(form, factors, space->unknowns, values->predictors);
        form->differentiate(form, factors, values->predictors, values->slopes, values->curvatures,
                            values->scratch);
    }
    unknowns_gradient(form, factors, space->unknowns, values->slopes, space->slopes);
    vector_fill(point->gradient, space->chain->stride, 0);
    unknowns_to_position(form, factors, space->slopes, point->gradient);
    return isfinite(vector_dot(point->gradient, point->gradient, space->chain->stride));
}

bool laplace_evaluate(const laplace_space *space, const laplace *fit, point *point) {
    if (!space->quick_form)
        return chain_evaluate(space->chain, point);
    return chain_density(space->chain, point) && set_gradient_from_form(space, fit->factors, point);
}

bool laplace_try(const laplace_space *space, const laplace *fit, point *point) {
    if (!space->quick_form)
        return chain_try(space->chain, point);
    return chain_try_density(space->chain, point) &&
           set_gradient_from_form(space, fit->factors, point);
}

/* The factors are the form's at the point, or NULL if only the density is wanted. */
static bool evaluate(laplace_space *space, const double *factors, point *point) {
    space->work += chain_step_cost(space->chain->model);
    if (chain_must_stop(space->chain))
        return false;
    if (!space->quick_form && !space->partition->is_whole)
        return chain_try(space->chain, point);
    return chain_try_density(space->chain, point) &&
           (!space->quick_form || !factors || set_gradient_from_form(space, factors, point));
}

/* Differences of a quadratic's gradient are exact, and long ones lose least to rounding. That
 * matters in a funnel's neck, where a pivot is a small difference of large entries. */
static double nudge_of(const partition *partition, double value, double width) {
    if (partition->is_normal)
        return 1 + fabs(value) + width;
    width = fmin(width, 1 + fabs(value));
    return fmax(fmax(1e-5 * width, fmin(1e-6 * fabs(value), 1e-2 * width)), 1e-15 * fabs(value));
}

static bool measure_colour(laplace_space *space, laplace *fit, const double *widths,
                           size_t colour) {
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
            fit->cells[p->places[at]] = factor * space->scratch[p->latents[p->rows[at]]];
    }
    return is_measured;
}

void laplace_set_predictors(laplace_space *space, const double *position) {
    const latent_form *form = space->partition->assembly->form;
    space->unknowns[form->unknown_count] = 1;
    unknowns_from_position(form, space->values.weights, position, space->unknowns);
    unknowns_predict(form, space->values.weights, space->unknowns, space->values.predictors);
}

static void assemble(laplace_space *space, laplace *fit) {
    const assembly *assembly = space->partition->assembly;
    const latent_form *form = assembly->form;
    const assembly_values *values = &space->values;
    if (form->predictors.count) {
        laplace_set_predictors(space, space->here.position);
        form->differentiate(form, values->weights, values->predictors, values->slopes,
                            values->curvatures, values->scratch);
    }
    assembly_add_up(assembly, values, fit->cells, NULL);
    space->work += assembly->cost + form->predictor_cost;
}

/* Factors the Hessian at the present point, and sets the widths, which may be those given. */
static bool measure(laplace_space *space, laplace *fit, const double *widths) {
    const partition *p = space->partition;
    if (p->assembly)
        assemble(space, fit);
    else
        memset(fit->cells, 0, factor_cell_count(p->plan) * sizeof *fit->cells);
    for (size_t colour = 0; colour < p->colour_count; colour++)
        if (!measure_colour(space, fit, widths, colour))
            return false;
    if (!laplace_factorise(space, fit))
        return false;
    const double *diagonal = fit->cells + factor_diagonal_place(p->plan);
    for (size_t k = 0; k < p->latent_count; k++) {
        double width = MIN(1 / sqrt(fabs(diagonal[k])), fit->spreads[k]);
        if (space->states)
            width *= fabs(unknowns_stretch(space->states, fit->factors, (size_t)p->plan->order[k]));
        fit->mode.widths[p->latents[k]] = width;
    }
    return true;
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
        laplace_move_by(space, fit, space->here.position, space->step, length,
                        space->trial.position);
        double promised = length * decrement;
        double gain = evaluate(space, space->values.weights, &space->trial)
                          ? space->trial.lp - space->here.lp
                          : -INFINITY;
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
    if (p->assembly)
        assembly_set_hyperparameters(p->assembly, &space->values, space->here.position);
    if (!evaluate(space, space->values.weights, &space->here) || !measure(space, fit, from.widths))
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
            if (!measure(space, fit, fit->mode.widths))
                return false;
            hessians++;
            decrement = aim(space, fit);
        }
    }
    bool has_converged = is_fresh && is_last_step(space, decrement);
    fit->is_sound &= has_converged;
    fit->predicted_gain = has_converged ? decrement / 2 : 0;
    fit->lp = space->here.lp + fit->predicted_gain;
    laplace_move_by(space, fit, space->here.position, space->step, has_converged,
                    fit->mode.position);
    return isfinite(decrement);
}

static double density_near_mode(laplace_space *space, const laplace *fit, double change) {
    const partition *p = space->partition;
    memcpy(space->trial.position, fit->mode.position, space->chain->stride * sizeof(double));
    for (size_t j = 0; j < p->hyper_count; j++)
        space->trial.position[p->hypers[j]] += change * (1 + fabs(fit->hypers[j]));
    return evaluate(space, NULL, &space->trial) ? space->trial.lp : -INFINITY;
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
        laplace_move_by(space, fit, fit->mode.position, space->step, 2 * side - 1,
                        sides[side]->position);
        if (!evaluate(space, fit->factors, sides[side]))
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

static double predictor_variance(laplace_space *space, const laplace *fit, size_t predictor) {
    const partition *p = space->partition;
    const latent_rows *rows = &p->assembly->form->predictors;
    double *solved = memset(space->scratch, 0, p->latent_count * sizeof *solved), variance = 0;
    for (size_t at = rows->starts[predictor]; at < rows->starts[predictor + 1]; at++) {
        latent_entry entry = rows->entries[at];
        if ((size_t)entry.unknown < p->latent_count)
            solved[p->plan->ranks[entry.unknown]] +=
                entry.number * space->values.weights[entry.factor];
    }
    factor_solve_lower(p->plan, fit->cells, solved, space->solving);
    for (size_t k = 0; k < p->latent_count; k++)
        variance += solved[k] * fit->spreads[k] * solved[k] * fit->spreads[k];
    return variance;
}

/* A curvature c in a predictor of variance v takes at most c * v of any direction's precision. */
bool laplace_outweighs_convex_terms(job *scratch, laplace_space *space, const laplace *fit) {
    const assembly *assembly = space->partition->assembly;
    if (assembly->form->predictors.count == 0)
        return true;
    assembly_set_hyperparameters(assembly, &space->values, fit->mode.position);
    laplace_set_predictors(space, fit->mode.position);
    convex_terms terms = concavity_find_exceptions(scratch, assembly->form, space->values.weights,
                                                   space->values.predictors);
    double share = 0;
    for (size_t k = 0; k < terms.count; k++)
        share +=
            terms.items[k].stiffness * predictor_variance(space, fit, terms.items[k].predictor);
    return terms.count <= CONCAVITY_MOST_EXCEPTIONS && share < MOST_CONVEX_SHARE;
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
        errors[draw] =
            evaluate(space, NULL, &space->trial) ? fabs(space->trial.lp - expected) : INFINITY;
    }
    return gsl_stats_median(errors, 1, MISFIT_DRAWS);
}
