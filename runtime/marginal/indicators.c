/* A discrete variable with few values holds indicators if changing one element changes the
 * density's curvature along some continuous element many times over, or moves that element's prior
 * far away. A mixture's label changes the curvature by one row's worth. */
#include "runtime/marginal/indicators.h"

#include "base/scratch.h"
#include "runtime/marginal/partition.h"

#include <math.h>
#include <string.h>

enum { MOST_VALUES = 4, MOST_TRIED = 3 };
/* A scalar may have more, as the order of a polynomial does. */
enum { MOST_SCALAR_VALUES = 16 };
/* In standard deviations. */
#define LEAST_SHIFT 4.0
#define NUDGE 1e-4
/* Operations in one round of flips, at a few gradients each. */
#define MOST_COST 2e7

bool indicators_are_few(const model *model, size_t count) {
    return (double)count * chain_step_cost(model) < MOST_COST;
}

void indicators_set_trial_position(const model *model, const element_kind *kinds, size_t setting,
                                   double *position) {
    static const double shifts[INDICATORS_SCALE_COUNT] = {0, 6, -6};
    for (size_t i = 0; i < model->dimension; i++)
        position[i] =
            0.25 + 0.2 * sin((double)i) + (kinds[i] == ELEMENT_SCALE ? shifts[setting] : 0);
}

typedef struct {
    job *job;
    const model *model;
    const element_kind *kinds;
    chain *chain;
    int64_t *discrete;
    double *curvatures[2]; /* Each is followed by the gradient. */
    bool chooses_prior;    /* Of the continuous variable that is being tried. */
    LIST(indicator) found;
} indicator_finder;

/* The change in the gradient when a run of elements is nudged. */
static bool measure(indicator_finder *f, size_t first, size_t count, double *curvatures) {
    point *base = f->chain->here, *nudged = base + 1;
    f->model->set_discrete(f->chain->work, f->discrete);
    memcpy(nudged->position, base->position, f->chain->stride * sizeof(double));
    for (size_t i = first; i < first + count; i++)
        nudged->position[i] += NUDGE;
    if (!chain_try(f->chain, base) || !chain_try(f->chain, nudged))
        return false;
    for (size_t i = first; i < first + count; i++)
        curvatures[i] = fabs(nudged->gradient[i] - base->gradient[i]) / NUDGE;
    memcpy(curvatures + f->chain->stride, base->gradient, f->chain->stride * sizeof(double));
    return true;
}

/* The element of the run whose curvature the flip changes most, if by enough; else SIZE_MAX. */
static size_t most_changed(indicator_finder *f, indicator flipped, size_t first, size_t count) {
    int64_t *value = &f->discrete[flipped.element], before = *value;
    bool is_measured = measure(f, first, count, f->curvatures[0]);
    *value = flipped.lowest + (before - flipped.lowest + 1) % flipped.value_count;
    is_measured = is_measured && measure(f, first, count, f->curvatures[1]);
    *value = before;
    size_t found = SIZE_MAX;
    double most = log(INDICATORS_LEAST_CHANGE);
    for (size_t i = first; is_measured && i < first + count; i++) {
        double change = fabs(log(f->curvatures[0][i] / f->curvatures[1][i]));
        double pull =
            f->curvatures[0][f->chain->stride + i] - f->curvatures[1][f->chain->stride + i];
        if (f->chooses_prior && pull * pull > LEAST_SHIFT * LEAST_SHIFT * f->curvatures[0][i])
            return i;
        found = change > most ? i : found;
        most = fmax(most, change);
    }
    return found;
}

static bool is_read_by_prior(const model *model, size_t read, const model_variable *variable) {
    for (const model_term *t = model->terms; t < model->terms + model->term_count; t++)
        for (size_t k = 0;
             t->variable && strcmp(t->variable, variable->name) == 0 && k < t->dependency_count;
             k++)
            if (t->dependencies[k] == read)
                return true;
    return false;
}

/* Curvatures of several elements can cancel, so the one found is measured again alone. */
static bool is_indicator(indicator_finder *f, size_t owner, indicator tried, size_t setting) {
    indicators_set_trial_position(f->model, f->kinds, setting, f->chain->here->position);
    for (size_t v = 0; v < f->model->variable_count; v++) {
        const model_variable *variable = &f->model->variables[v];
        if (!variable_is_continuous(variable) || variable_is_bounded(variable))
            continue;
        f->chooses_prior = setting == 0 && is_read_by_prior(f->model, owner, variable);
        size_t element =
            most_changed(f, tried, variable->position_offset, variable->position_count);
        if (element != SIZE_MAX && most_changed(f, tried, element, 1) != SIZE_MAX)
            return true;
    }
    return false;
}

static indicator element_of(const model_variable *variable, size_t index) {
    return (indicator){variable->position_offset + index, (int64_t)variable->lower,
                       (int64_t)(variable->upper - variable->lower) + 1};
}

static bool has_few_values(const model_variable *variable) {
    return variable_is_discrete(variable) && variable->upper > variable->lower &&
           variable->upper - variable->lower <
               (variable->position_count == 1 ? MOST_SCALAR_VALUES : MOST_VALUES);
}

static void find(job *scratch, void *context) {
    indicator_finder *f = context;
    const model *model = f->model;
    const model_variable *end = model->variables + model->variable_count;
    f->kinds = partition_new(scratch, model)->kinds;
    f->chain = chain_new(scratch, model, 0, 0, 1);
    f->discrete = JOB_ARRAY(scratch, int64_t, model->discrete_count + CACHE_LINE);
    for (int side = 0; side < 2; side++)
        f->curvatures[side] = vectors_new(scratch, 2, f->chain->stride);
    for (const model_variable *v = model->variables; v < end; v++)
        for (size_t i = 0; variable_is_discrete(v) && i < v->position_count; i++)
            f->discrete[v->position_offset + i] =
                (int64_t)(v->lower + fmod((double)i, v->upper - v->lower + 1));
    for (const model_variable *v = model->variables; v < end; v++) {
        bool has_indicators = false;
        for (size_t i = 0; has_few_values(v) && i < MIN(v->position_count, MOST_TRIED); i++)
            for (size_t setting = 0; setting < INDICATORS_SCALE_COUNT && !has_indicators; setting++)
                has_indicators =
                    is_indicator(f, (size_t)(v - model->variables), element_of(v, i), setting);
        for (size_t i = 0; has_indicators && i < v->position_count; i++)
            LIST_PUSH(f->job, f->found, element_of(v, i));
    }
}

const indicators *indicators_find(job *job, const model *model) {
    bool may_have_any = false;
    for (const model_variable *v = model->variables; v < model->variables + model->variable_count;
         v++) {
        if (variable_is_discrete(v) && !isfinite(v->lower))
            return NULL;
        may_have_any |= has_few_values(v);
    }
    indicator_finder f = {job, .model = model};
    if (may_have_any && model->dimension > 0)
        scratch_run(job, find, &f);
    indicators found = {f.found.items, f.found.count, indicators_are_few(model, f.found.count),
                        false};
    return found.count ? JOB_KEEP(job, found) : NULL;
}
