#include "runtime/chain/basin_search.h"

#include <math.h>

/* In standard deviations. There is a start on both sides at each. */
static const double radii[] = {5, 12, 40};
/* With few dimensions, lines out from the mode pass near much of the space. */
enum { MOST_LINES = 3, LINE_POINTS = 34 };
#define LINE_FIRST_RADIUS 2.5
#define LINE_RATIO 1.1
/* A bounded parameter's position is a log or a logit. */
#define BOUNDED_REACH 4.0

static void stand_at(const basin_search *o, double radius) {
    for (size_t i = 0; i < o->climber->model->dimension; i++)
        o->climber->here->position[i] = (o->centre ? o->centre[i] : 0) + radius * o->direction[i];
    o->confine(o->context);
}

static bool try_radius(const basin_search *o, double radius) {
    size_t dimension = o->climber->model->dimension;
    for (size_t i = 0; i < dimension; i++)
        o->direction[i] = random_normal(o->random);
    radius *= sqrt((double)dimension / vector_dot(o->direction, o->direction, o->climber->stride));
    stand_at(o, radius);
    if (o->climb(o->context))
        return true;
    stand_at(o, -radius);
    return o->climb(o->context);
}

/* Steps out along an axis, and climbs wherever the density has risen again. */
static bool try_line(const basin_search *o, size_t axis, int side) {
    chain *climber = o->climber;
    for (size_t i = 0; i < climber->model->dimension; i++)
        o->direction[i] = i == axis ? side : 0;
    double last = INFINITY;
    for (int k = 0; k < LINE_POINTS; k++) {
        stand_at(o, LINE_FIRST_RADIUS * pow(LINE_RATIO, k));
        if (chain_must_stop(climber) || !chain_try(climber, climber->here))
            return false;
        double lp = climber->here->lp;
        if (lp > last && o->climb(o->context))
            return true;
        last = lp;
    }
    return false;
}

bool basin_search_run(const basin_search *o) {
    size_t dimension = o->climber->model->dimension;
    for (size_t k = 0; k < COUNT_OF(radii); k++)
        if (try_radius(o, radii[k]))
            return true;
    for (size_t i = 0; i < dimension && dimension <= MOST_LINES; i++)
        if (try_line(o, i, 1) || try_line(o, i, -1))
            return true;
    return false;
}

void basin_search_keep_in_reach(const model *model, const double *mode, double *position) {
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        if (!variable_is_continuous(variable) || !variable_is_bounded(variable))
            continue;
        for (size_t k = 0, i = variable->position_offset; k < variable->position_count; k++, i++)
            position[i] = fmin(fmax(position[i], mode[i] - BOUNDED_REACH), mode[i] + BOUNDED_REACH);
    }
}

/* An interval can cut an angle's mode in two, leaving the other half at the other end. */
void basin_search_flip_signs(const model *model, const element_kind *kinds, const double *mode,
                             double *position) {
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        if (!variable_is_continuous(variable))
            continue;
        for (size_t k = 0, i = variable->position_offset; k < variable->position_count; k++, i++) {
            element_kind kind = kinds ? kinds[i] : ELEMENT_LATENT;
            bool has_sign = !variable_is_bounded(variable) && kind != ELEMENT_SCALE;
            position[i] = has_sign || kind == ELEMENT_ANGLE ? -mode[i] : mode[i];
        }
    }
}
