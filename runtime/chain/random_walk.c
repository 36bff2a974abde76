#include "runtime/chain/random_walk.h"

#include "runtime/chain/metric_matrix.h"

#include <math.h>
#include <string.h>

const walk_element *walk_elements(job *job, const model *model, proposal_kind proposal) {
    walk_element *elements = JOB_ARRAY(job, walk_element, model->dimension);
    for (size_t i = 0; i < model->dimension; i++)
        elements[i] = (walk_element){{-INFINITY, INFINITY}, false};
    for (size_t v = 0; v < model->variable_count && proposal != PROPOSAL_UNCONSTRAINED; v++) {
        const model_variable *variable = &model->variables[v];
        /* The elements of a simplex, say, cannot step one by one. */
        if (!variable_is_continuous(variable) ||
            variable->position_count != shape_size(&variable->shape))
            continue;
        bool multiplies = proposal == PROPOSAL_MULTIPLICATIVE && variable->lower >= 0;
        for (size_t i = 0; i < variable->position_count; i++)
            elements[variable->position_offset + i] =
                (walk_element){{variable->lower, variable->upper}, multiplies};
    }
    return elements;
}

double walk_coordinate(const walk_element *element, double position) {
    if (bounds_are_open(element->bounds))
        return position;
    double value = bounds_value(element->bounds, position);
    return element->multiplies ? log(value) : value;
}

/* Returns what the step adds to the log acceptance ratio; minus infinity if it leaves the bounds.
 */
static double take_step(const walk_element *element, double step, double *position) {
    if (bounds_are_open(element->bounds)) {
        *position += step;
        return 0;
    }
    double before = bounds_value(element->bounds, *position);
    double after = element->multiplies ? before * exp(step) : before + step;
    if (!(after > element->bounds.low && after < element->bounds.high))
        return -INFINITY;
    *position = bounds_position(element->bounds, after);
    double hastings = element->multiplies ? step : 0;
    /* The model's density includes the transform's Jacobian, which the values' density lacks. */
    double jacobian =
        log(bounds_slope(element->bounds, before) / bounds_slope(element->bounds, after));
    return hastings + jacobian;
}

static point *copy_here(chain *chain) {
    point *copy = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    memcpy(copy->position, chain->here->position, chain->stride * sizeof(double));
    return copy;
}

/* Moves to the proposal or stays. Returns the chance that it had. */
static double decide(chain *chain, point *proposal, double correction) {
    const walk *walk = chain->kernel.context;
    if (!(correction > -INFINITY) || !chain_density(chain, proposal))
        return 0;
    double log_ratio = proposal->lp - chain->here->lp + correction;
    double accept = walk->uses_barker ? 1 / (1 + exp(-log_ratio)) : exp(MIN(log_ratio, 0));
    if (random_uniform(&chain->random) < accept)
        chain->here = proposal;
    return accept;
}

static void arrive(chain *chain, double accept, size_t proposals) {
    chain->here->energy = NAN;
    chain_arrive(chain, chain->here, accept, 0, (long)proposals, false);
}

void walk_move(chain *chain) {
    const walk *walk = chain->kernel.context;
    size_t dimension = chain->model->dimension;
    double *whitened = chain->scratch[0], *steps = chain->scratch[1], correction = 0;
    for (size_t i = 0; i < dimension; i++)
        whitened[i] = chain->kernel.step * random_normal(&chain->random);
    metric_colour(chain->kernel.metric, whitened, steps);
    point *proposal = copy_here(chain);
    for (size_t i = 0; i < dimension; i++)
        correction += take_step(&walk->elements[i], steps[i], &proposal->position[i]);
    arrive(chain, decide(chain, proposal, correction), 1);
}

void walk_sweep(chain *chain) {
    const kernel *kernel = &chain->kernel;
    const walk *walk = kernel->context;
    size_t dimension = chain->model->dimension;
    double total = 0;
    for (size_t i = 0; i < dimension && !chain_must_stop(chain); i++) {
        point *proposal = copy_here(chain);
        double step = kernel->step * kernel->metric->scales[i] * random_normal(&chain->random);
        double correction = take_step(&walk->elements[i], step, &proposal->position[i]);
        total += walk->accepts[i] = decide(chain, proposal, correction);
    }
    arrive(chain, total / (double)dimension, dimension);
}
