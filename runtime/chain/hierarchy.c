#include "runtime/chain/hierarchy.h"

#include "base/scratch.h"
#include "runtime/chain/term_jacobian.h"

#include <math.h>
#include <stdint.h>

static double slope_by(slope_list list, size_t element) {
    for (size_t k = 0; k < list.count; k++)
        if (list.items[k].element == element)
            return list.items[k].weight;
    return 0;
}

/* The element that a term is about: of those in its outcome, the one that fewest others share. It
 * must enter unscaled, which rules out bounded elements and those that are non-centred already. */
static bool find_subject(const term_jacobian *jacobian, const term_slopes *slopes,
                         size_t *subject) {
    size_t fewest = SIZE_MAX;
    for (size_t k = 0; k < slopes->outcome.count; k++) {
        size_t element = slopes->outcome.items[k].element;
        if (jacobian->appearances[element] <= fewest) {
            fewest = jacobian->appearances[element];
            *subject = element;
        }
    }
    return fewest != SIZE_MAX && fabs(fabs(slope_by(slopes->residual, *subject)) - 1) < 1e-6 &&
           slope_by(slopes->log_scale, *subject) == 0;
}

/* The function with this value at the position, and these slopes times a factor. */
static affine_map affine_through(job *job, const term_jacobian *jacobian, double value,
                                 slope_list slopes, double factor, size_t subject) {
    affine_input *inputs = JOB_ARRAY(job, affine_input, slopes.count);
    affine_map made = {.inputs = inputs};
    for (size_t k = 0; k < slopes.count; k++)
        if (slopes.items[k].element != subject)
            inputs[made.input_count++] =
                (affine_input){slopes.items[k].element, factor * slopes.items[k].weight};
    made.constant = value - affine_value(&made, jacobian->position);
    return made;
}

static bool make_link(job *job, const term_jacobian *jacobian, size_t index, centring_link *link) {
    const term_slopes *slopes = &jacobian->slopes[index];
    location_scale term = jacobian->terms[index];
    size_t subject = 0;
    if (slopes->log_scale.count == 0 || slopes->log_scale.count > JACOBIAN_MOST_INPUTS ||
        slopes->residual.count > JACOBIAN_MOST_INPUTS || !find_subject(jacobian, slopes, &subject))
        return false;
    double slope = slope_by(slopes->residual, subject);
    double location = jacobian->position[subject] - (term.outcome - term.location) / slope;
    *link = (centring_link){
        .element = subject,
        .location = affine_through(job, jacobian, location, slopes->residual, -1 / slope, subject),
        .log_scale = affine_through(job, jacobian, term.log_scale, slopes->log_scale, 1, subject),
    };
    return isfinite(link->location.constant + link->log_scale.constant);
}

typedef enum { UNLINKED, WAITING, OPEN, PLACED } link_state;

/* The first of a link's inputs in this state, or SIZE_MAX. */
static size_t find_input(const centring_link *link, const link_state *states, link_state wanted) {
    const affine_map *functions[] = {&link->location, &link->log_scale};
    for (size_t f = 0; f < COUNT_OF(functions); f++)
        for (size_t k = 0; k < functions[f]->input_count; k++)
            if (states[functions[f]->inputs[k].element] == wanted)
                return functions[f]->inputs[k].element;
    return SIZE_MAX;
}

/* Puts parents before their children, depth first, and drops a link that would close a cycle. */
static centring put_in_order(job *job, struct job *scratch, const centring_link *by_element,
                             link_state *states, size_t dimension) {
    centring_link *ordered = JOB_ARRAY(scratch, centring_link, dimension);
    size_t *stack = JOB_ARRAY(scratch, size_t, dimension), count = 0;
    for (size_t root = 0; root < dimension; root++) {
        size_t depth = 0;
        if (states[root] == WAITING)
            stack[depth++] = root;
        while (depth > 0) {
            const centring_link *link = &by_element[stack[depth - 1]];
            states[link->element] = OPEN;
            size_t parent = find_input(link, states, WAITING);
            if (parent != SIZE_MAX) {
                stack[depth++] = parent;
                continue;
            }
            bool closes_cycle = find_input(link, states, OPEN) != SIZE_MAX;
            states[link->element] = closes_cycle ? UNLINKED : PLACED;
            if (!closes_cycle)
                ordered[count++] = *link;
            depth--;
        }
    }
    return (centring){vector_stride(dimension), job_copy(job, ordered, count, sizeof *ordered),
                      count};
}

typedef struct {
    job *job;
    chain *chain;
    centring found;
} hierarchy_search;

static void find_links(job *scratch, void *context) {
    hierarchy_search *search = context;
    size_t dimension = search->chain->model->dimension;
    term_jacobian jacobian = term_jacobian_find(scratch, search->chain);
    if (jacobian.count == 0)
        return;
    centring_link *by_element = JOB_ARRAY(scratch, centring_link, dimension), link;
    link_state *states = JOB_ARRAY(scratch, link_state, dimension);
    for (size_t t = 0; t < jacobian.count; t++)
        if (make_link(search->job, &jacobian, t, &link) && states[link.element] == UNLINKED) {
            by_element[link.element] = link;
            states[link.element] = WAITING;
        }
    search->found = put_in_order(search->job, scratch, by_element, states, dimension);
}

centring hierarchy_find(job *job, chain *chain) {
    hierarchy_search search = {job, chain, {0}};
    if (chain->model->list_location_scales)
        scratch_run(job, find_links, &search);
    return search.found;
}
