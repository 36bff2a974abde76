/* Each parabola has its term's mean slope and mean curvature over the predictor's approximate
 * posterior, which is the fixed point of Gaussian variational inference (Opper and Archambeau,
 * 2009). Unlike the mode's, that normal is centred on the mass when the terms are skewed. Moves use
 * it only as a change of variables, so the draws are exact for any parabolas. */
#include "runtime/marginal/stand_in.h"

#include "runtime/marginal/laplace_space.h"
#include "runtime/sparse/unknowns.h"

#include <string.h>

enum { SPREAD_DRAWS = 64, ROUNDS = 4 };
#define NEGLIGIBLE_SHARE 0.03

/* The Gauss-Hermite rule of three points. */
static const struct {
    double place, weight;
} nodes[] = {{0, 2.0 / 3}, {1.7320508075688772, 1.0 / 6}, {-1.7320508075688772, 1.0 / 6}};

bool stand_in_fit(laplace_space *space, const assembly *frozen, laplace *fit,
                  const double *hypers) {
    const partition *p = space->partition;
    const latent_form *form = frozen->form;
    for (size_t j = 0; j < p->hyper_count; j++)
        fit->mode.position[p->hypers[j]] = fit->hypers[j] = hypers[j];
    assembly_set_hyperparameters(frozen, &space->values, fit->mode.position);
    double *mean = space->scratch;
    assembly_add_up(frozen, &space->values, fit->cells, mean);
    if (!laplace_factorise(space, fit))
        return false;
    factor_solve_lower(p->plan, fit->cells, mean, space->solving);
    for (size_t k = 0; k < p->latent_count; k++)
        mean[k] *= fit->spreads[k] * fit->spreads[k];
    factor_solve_upper(p->plan, fit->cells, mean, space->solving);
    for (size_t k = 0; k < p->latent_count; k++)
        space->unknowns[p->plan->order[k]] = mean[k];
    space->unknowns[p->latent_count] = 1;
    unknowns_to_position(form, space->values.weights, space->unknowns, fit->mode.position);
    return isfinite(vector_dot(fit->mode.position, fit->mode.position, space->chain->stride));
}

double stand_in_cost(const assembly *frozen) {
    return frozen->cost + frozen->plan->factor_cost + 2 * frozen->plan->solve_cost;
}

typedef struct {
    laplace_space *space;
    size_t count; /* Of the predictors. */
    double *means, *sds, *slopes, *curvatures;
} learner;

static void measure_means(const learner *l, const laplace *fit) {
    laplace_set_predictors(l->space, fit->mode.position);
    memcpy(l->means, l->space->values.predictors, l->count * sizeof *l->means);
}

static void measure_sds(const learner *l, const laplace *fit, random_stream *random) {
    laplace_space *space = l->space;
    const double *predictors = space->values.predictors;
    for (int draw = 0; draw < SPREAD_DRAWS; draw++) {
        random_fill_normal(random, space->step, space->partition->latent_count);
        laplace_colour(space, fit, space->step, space->trial.position);
        laplace_set_predictors(space, space->trial.position);
        for (size_t r = 0; r < l->count; r++)
            l->sds[r] += (predictors[r] - l->means[r]) * (predictors[r] - l->means[r]);
    }
    for (size_t r = 0; r < l->count; r++)
        l->sds[r] = sqrt(l->sds[r] / SPREAD_DRAWS);
}

/* Returns the sum of the terms' shares of their predictors' precisions. A parabola that opened
 * upwards could make the normal improper at other hyperparameters. */
static double fit_parabolas(const learner *l) {
    double share = 0;
    const latent_form *form = l->space->partition->assembly->form;
    const assembly_values *values = &l->space->values;
    vector_fill(values->slopes, l->count, 0);
    vector_fill(values->curvatures, l->count, 0);
    for (size_t k = 0; k < COUNT_OF(nodes); k++) {
        for (size_t r = 0; r < l->count; r++)
            values->predictors[r] = l->means[r] + nodes[k].place * l->sds[r];
        form->differentiate(form, values->weights, values->predictors, l->slopes, l->curvatures,
                            values->scratch);
        for (size_t r = 0; r < l->count; r++) {
            values->slopes[r] += nodes[k].weight * l->slopes[r];
            values->curvatures[r] += nodes[k].weight * l->curvatures[r];
            share += nodes[k].weight * fabs(l->curvatures[r]) * l->sds[r] * l->sds[r];
        }
    }
    for (size_t r = 0; r < l->count; r++) {
        values->curvatures[r] = MIN(values->curvatures[r], 0);
        values->slopes[r] -= values->curvatures[r] * l->means[r];
    }
    return share;
}

stand_in stand_in_learn(job *job, laplace_space *space, laplace *fit, random_stream random) {
    const assembly *source = space->partition->assembly;
    size_t count = source->form->predictors.count, stride = vector_stride(count);
    if (count == 0)
        return (stand_in){stand_in_fit(space, source, fit, fit->hypers) && fit->is_sound ? source
                                                                                         : NULL,
                          space->partition->is_normal};
    double *block = JOB_ZEROED_BLOCK(job, double, 4 * stride);
    learner l = {space, count, block, block + stride, block + 2 * stride, block + 3 * stride};
    assembly_set_hyperparameters(source, &space->values, fit->mode.position);
    bool is_sound = true;
    double share = 0;
    for (int round = 0; round < ROUNDS && is_sound; round++) {
        measure_means(&l, fit);
        if (round == 0)
            measure_sds(&l, fit, &random);
        share = fit_parabolas(&l);
        is_sound = stand_in_fit(space, source, fit, fit->hypers) && fit->is_sound;
    }
    job_block_free(job, block);
    return (stand_in){is_sound ? assembly_freeze(job, source, &space->values) : NULL,
                      share < NEGLIGIBLE_SHARE};
}
