/* What mc_density gives. The model's vector code reads past the end of an array, so the caller's
 * arrays are copied to and from the chain's. */
#include "compiler/model/compile.h"
#include "interfaces/api/shared_density.h"
#include "runtime/chain/derivatives.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    density_call call; /* First, so that a step can reach the rest. */
    const double *given, *direction;
    double *lp, *gradient, *result;
    const element_list *elements;
    mc_random *random;
} request;

mc_random *mc_random_new(uint64_t seed) {
    mc_random *random = malloc(sizeof *random);
    if (random)
        random->stream = random_seeded(seed, 0, RANDOM_OUTPUT);
    return random;
}

void mc_random_free(mc_random *random) {
    free(random);
}

static const element_list *elements_of(const mc_density *density, unsigned flags) {
    return flags & MC_OF_POSITION
               ? &density->position
               : &density->values[flags / MC_WITH_DERIVED % COUNT_OF(density->values)];
}

const char *mc_density_names(const mc_density *density, unsigned flags, size_t *count) {
    if (count)
        *count = elements_of(density, flags)->count;
    return elements_of(density, flags)->names;
}

static void copy_position(const density_call *call, double *to, const double *from) {
    if (to && call->density->position.count)
        memcpy(to, from, call->density->position.count * sizeof *to);
}

static bool refuse(density_call *call, const char *fault) {
    call->fault = fault;
    return false;
}

static bool evaluate(density_call *call) {
    const request *r = (request *)call;
    point *here = call->chain->here;
    double without_jacobian;
    copy_position(call, here->position, r->given);
    if (compiled_log_density(call->chain->work, here->position, &without_jacobian, &here->lp,
                             r->gradient || r->result ? here->gradient : NULL) != RUN_OK)
        return false;
    *r->lp = here->lp;
    copy_position(call, r->gradient, here->gradient);
    return true;
}

static bool multiply(density_call *call, const double *given, double *result) {
    chain *chain = call->chain;
    double *direction = chain->scratch[0], *product = chain->scratch[1];
    copy_position(call, direction, given);
    point *trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    size_t zeros = 0;
    while (zeros < chain->model->dimension && direction[zeros] == 0)
        zeros++;
    if (zeros == chain->model->dimension)
        product = direction;
    else if (!derivative_of_gradient(chain, chain->here, direction, trial, product))
        return false;
    copy_position(call, result, product);
    return true;
}

static bool curve(density_call *call) {
    const request *r = (request *)call;
    if (!evaluate(call))
        return false;
    bool is_finite =
        r->direction ? multiply(call, r->direction, r->result)
                     : derivative_hessian(call->chain, 1, r->result, call->chain->model->dimension);
    return is_finite ||
           refuse(call, "error: the density has no finite second derivative at this point");
}

bool mc_density_evaluate(mc_density *density, unsigned flags, const double *position, double *lp,
                         double *gradient, mc_failure **error) {
    request r = {.call = {.density = density, .part = flags & PART_WHOLE, .step = evaluate},
                 .given = position,
                 .lp = lp,
                 .gradient = gradient};
    return shared_density_run(&r.call, error);
}

bool mc_density_hessian(mc_density *density, unsigned flags, const double *position,
                        const double *direction, double *lp, double *gradient, double *result,
                        mc_failure **error) {
    request r = {.call = {.density = density, .part = flags & PART_WHOLE, .step = curve},
                 .given = position,
                 .direction = direction,
                 .lp = lp,
                 .gradient = gradient,
                 .result = result};
    return shared_density_run(&r.call, error);
}

static bool constrain(density_call *call) {
    const request *r = (request *)call;
    chain *chain = call->chain;
    if (call->part == PART_WHOLE && !r->random)
        return refuse(call, "error: generated quantities need a stream of random numbers");
    random_stream *random = r->random ? &r->random->stream : &chain->output_random;
    if (chain->model->write_output(chain->work, r->given, random, chain->output) != RUN_OK)
        return false;
    for (size_t i = 0; i < r->elements->count; i++)
        r->result[i] = chain->output[r->elements->places[i]];
    return true;
}

/* Blocks that are not asked for do not run, so they can neither reject the point nor take time. */
bool mc_density_constrain(mc_density *density, unsigned flags, const double *position,
                          mc_random *random, double *values, mc_failure **error) {
    density_part part = flags & MC_WITH_GENERATED ? PART_WHOLE
                        : flags & MC_WITH_DERIVED ? PART_DERIVED
                                                  : PART_PARAMETERS;
    request r = {.call = {.density = density, .part = part, .step = constrain},
                 .given = position,
                 .result = values,
                 .elements = elements_of(density, flags & ~(unsigned)MC_OF_POSITION),
                 .random = random};
    return shared_density_run(&r.call, error);
}

static bool unconstrain(density_call *call) {
    const request *r = (request *)call;
    chain *chain = call->chain;
    double *row = chain->here->position;
    for (size_t i = 0; i < r->elements->count; i++)
        row[r->elements->places[i]] = r->given[i];
    if (chain->model->write_output(chain->work, row, &chain->output_random, chain->output) !=
        RUN_OK)
        return false;
    copy_position(call, r->result, chain->output);
    return true;
}

bool mc_density_unconstrain(mc_density *density, const double *values, double *position,
                            mc_failure **error) {
    request r = {.call = {.density = density, .part = PART_INVERSE, .step = unconstrain},
                 .given = values,
                 .result = position,
                 .elements = elements_of(density, 0)};
    return shared_density_run(&r.call, error);
}

bool mc_density_read(mc_density *density, const char *json, double *position, mc_failure **error) {
    return shared_density_read(density, json, true, position, error);
}

static bool try_start(density_call *call) {
    const request *r = (request *)call;
    if (!r->random)
        return refuse(call, "error: a start needs a stream of random numbers, a finite radius that "
                            "is not negative, and at least one try");
    copy_position(call, call->chain->here->position, r->given);
    return chain_evaluate(call->chain, call->chain->here);
}

/* A given value's bounds may read a drawn one, so the JSON is read after each draw. */
bool mc_density_find_start(mc_density *density, unsigned flags, const char *json, mc_random *random,
                           double radius, int most_tries, double *position, mc_failure **error) {
    request r = {.call = {.density = density, .part = flags & PART_WHOLE, .step = try_start},
                 .given = position};
    if (!random || !isfinite(radius) || radius < 0 || most_tries < 1)
        return shared_density_run(&r.call, error);
    r.random = random;
    for (int left = most_tries; left > 0; left--) {
        mc_failure **cause = left == 1 ? error : NULL;
        for (size_t i = 0; i < density->position.count; i++)
            position[i] = radius * (2 * random_uniform(&random->stream) - 1);
        if ((!json || shared_density_read(density, json, false, position, cause)) &&
            shared_density_run(&r.call, cause))
            return true;
    }
    return false;
}
