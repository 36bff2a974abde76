#include "runtime/chain/term_jacobian.h"

#include "runtime/chain/sparsity.h"

#include <math.h>

_Static_assert(sizeof(location_scale) == 3 * sizeof(double),
               "a term is one output of the function");

typedef struct {
    job *job;
    chain *chain;
    term_jacobian jacobian;
} jacobian_task;

static void note_slope(job *job, slope_list *list, size_t element, double slope) {
    if (slope == 0 || list->count > JACOBIAN_MOST_INPUTS)
        return;
    LIST_PUSH(job, *list, (affine_input){element, slope});
    size_t place = list->count - 1;
    for (; place > 0 && list->items[place - 1].element > element; place--)
        list->items[place] = list->items[place - 1];
    list->items[place] = (affine_input){element, slope};
}

static void note_slopes(void *context, size_t term, size_t element, const double *value,
                        double step) {
    jacobian_task *s = context;
    location_scale was = s->jacobian.terms[term], is = {value[0], value[1], value[2]};
    term_slopes *slopes = &s->jacobian.slopes[term];
    double outcome = (is.outcome - was.outcome) / step;
    s->jacobian.appearances[element] += outcome != 0;
    note_slope(s->job, &slopes->outcome, element, outcome);
    note_slope(s->job, &slopes->residual, element, outcome - (is.location - was.location) / step);
    note_slope(s->job, &slopes->log_scale, element, log(is.scale / was.scale) / step);
}

static const double *list_terms(void *context, const double *position) {
    const jacobian_task *s = context;
    size_t count = 0;
    if (chain_must_stop(s->chain))
        return NULL;
    const location_scale *terms =
        s->chain->model->list_location_scales(s->chain->work, position, &count);
    return count == s->jacobian.count ? (const double *)terms : NULL;
}

term_jacobian term_jacobian_find(job *job, chain *chain) {
    size_t dimension = chain->model->dimension, count = 0;
    const double *position = chain->here->position;
    const location_scale *terms = chain->model->list_location_scales(chain->work, position, &count);
    if (count == 0)
        return (term_jacobian){0};
    terms = job_copy(job, terms, count, sizeof *terms);
    jacobian_task s = {job,
                       chain,
                       {position, terms, JOB_ARRAY(job, term_slopes, count), count,
                        JOB_ARRAY(job, size_t, dimension)}};
    const bool *is_dense =
        sparsity_find(job, &(sparse_function){position, (const double *)terms, dimension, count, 3,
                                              INFINITY, &s, list_terms, note_slopes});
    if (!is_dense || chain_must_stop(chain))
        return (term_jacobian){0};
    for (size_t t = 0; t < count; t++)
        if (is_dense[t])
            s.jacobian.slopes[t] = (term_slopes){0};
    return s.jacobian;
}
