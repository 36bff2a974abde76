#include "runtime/sampling/hierarchy.h"

#include "base/list.h"

#include <math.h>
#include <stdint.h>

/* Elements times terms: the work of the search. */
#define MOST_COMPARISONS 1e9
#define NUDGE 1e-5
enum { MOST_INPUTS = 64 };

typedef LIST(affine_input) slope_list;

/* The derivatives of one term, in order of element. */
typedef struct {
    slope_list outcome, residual, log_scale; /* The residual is the outcome less the location. */
} term_slopes;

typedef struct {
    job *job;
    chain *chain;
    double *position;
    const location_scale *terms; /* At the position. */
    term_slopes *slopes;
    size_t count;
    size_t *appearances; /* Of each element, in outcomes. */
} survey;

static void note_slope(job *job, slope_list *list, size_t element, double slope) {
    if (slope != 0 && list->count <= MOST_INPUTS)
        LIST_PUSH(job, *list, (affine_input){element, slope});
}

static void nudge(survey *survey, size_t element) {
    double *position = survey->position, before = position[element];
    position[element] += NUDGE * (1 + fabs(before));
    double step = position[element] - before;
    size_t count = 0;
    const location_scale *moved =
        survey->chain->model->list_location_scales(survey->chain->work, position, &count);
    position[element] = before;
    if (count != survey->count)
        return;
    for (size_t t = 0; t < count; t++) {
        location_scale was = survey->terms[t], is = moved[t];
        if (is.outcome == was.outcome && is.location == was.location && is.scale == was.scale)
            continue;
        term_slopes *slopes = &survey->slopes[t];
        double outcome = (is.outcome - was.outcome) / step;
        survey->appearances[element] += outcome != 0;
        note_slope(survey->job, &slopes->outcome, element, outcome);
        note_slope(survey->job, &slopes->residual, element,
                   outcome - (is.location - was.location) / step);
        note_slope(survey->job, &slopes->log_scale, element, log(is.scale / was.scale) / step);
    }
}

static double slope_by(slope_list list, size_t element) {
    for (size_t k = 0; k < list.count; k++)
        if (list.items[k].element == element)
            return list.items[k].weight;
    return 0;
}

/* The element that a term is about: of those in its outcome, the one that fewest others share. It
 * must enter unscaled, which rules out bounded elements and those that are non-centred already. */
static bool find_subject(const survey *survey, const term_slopes *slopes, size_t *subject) {
    size_t fewest = SIZE_MAX;
    for (size_t k = 0; k < slopes->outcome.count; k++) {
        size_t element = slopes->outcome.items[k].element;
        if (survey->appearances[element] <= fewest) {
            fewest = survey->appearances[element];
            *subject = element;
        }
    }
    return fewest != SIZE_MAX && fabs(fabs(slope_by(slopes->residual, *subject)) - 1) < 1e-6 &&
           slope_by(slopes->log_scale, *subject) == 0;
}

/* The function with this value at the position, and these slopes times a factor. */
static affine affine_through(const survey *survey, double value, slope_list slopes, double factor,
                             size_t subject) {
    affine_input *inputs = JOB_ARRAY(survey->job, affine_input, slopes.count);
    affine made = {.inputs = inputs};
    for (size_t k = 0; k < slopes.count; k++)
        if (slopes.items[k].element != subject)
            inputs[made.input_count++] =
                (affine_input){slopes.items[k].element, factor * slopes.items[k].weight};
    made.constant = value - affine_value(&made, survey->position);
    return made;
}

static bool make_link(const survey *survey, size_t index, centring_link *link) {
    const term_slopes *slopes = &survey->slopes[index];
    location_scale term = survey->terms[index];
    size_t subject = 0;
    if (slopes->log_scale.count == 0 || slopes->log_scale.count > MOST_INPUTS ||
        slopes->residual.count > MOST_INPUTS || !find_subject(survey, slopes, &subject))
        return false;
    double slope = slope_by(slopes->residual, subject);
    double location = survey->position[subject] - (term.outcome - term.location) / slope;
    *link = (centring_link){
        .element = subject,
        .location = affine_through(survey, location, slopes->residual, -1 / slope, subject),
        .log_scale = affine_through(survey, log(term.scale), slopes->log_scale, 1, subject),
    };
    return isfinite(link->location.constant + link->log_scale.constant);
}

typedef enum { UNLINKED, WAITING, OPEN, PLACED } link_state;

/* The first of a link's inputs in this state, or SIZE_MAX. */
static size_t find_input(const centring_link *link, const link_state *states, link_state wanted) {
    const affine *functions[] = {&link->location, &link->log_scale};
    for (size_t f = 0; f < COUNT_OF(functions); f++)
        for (size_t k = 0; k < functions[f]->input_count; k++)
            if (states[functions[f]->inputs[k].element] == wanted)
                return functions[f]->inputs[k].element;
    return SIZE_MAX;
}

/* Puts parents before their children, depth first, and drops a link that would close a cycle. */
static centring put_in_order(job *job, const centring_link *by_element, link_state *states,
                             size_t dimension) {
    centring_link *ordered = JOB_ARRAY(job, centring_link, dimension);
    size_t *stack = JOB_ARRAY(job, size_t, dimension), count = 0;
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
    return (centring){vector_stride(dimension), ordered, count};
}

centring hierarchy_find(job *job, chain *chain) {
    const model *model = chain->model;
    size_t dimension = model->dimension;
    survey survey = {job, chain,
                     .position = job_copy(job, chain->here->position, dimension, sizeof(double))};
    if (model->list_location_scales)
        survey.terms = model->list_location_scales(chain->work, survey.position, &survey.count);
    if (survey.count == 0 || (double)survey.count * (double)dimension > MOST_COMPARISONS)
        return (centring){0};
    survey.terms = job_copy(job, survey.terms, survey.count, sizeof *survey.terms);
    survey.slopes = JOB_ARRAY(job, term_slopes, survey.count);
    survey.appearances = JOB_ARRAY(job, size_t, dimension);
    for (size_t element = 0; element < dimension && !chain_must_stop(chain); element++)
        nudge(&survey, element);

    centring_link *by_element = JOB_ARRAY(job, centring_link, dimension), link;
    link_state *states = JOB_ARRAY(job, link_state, dimension);
    for (size_t t = 0; t < survey.count; t++)
        if (make_link(&survey, t, &link) && states[link.element] == UNLINKED) {
            by_element[link.element] = link;
            states[link.element] = WAITING;
        }
    return put_in_order(job, by_element, states, dimension);
}
