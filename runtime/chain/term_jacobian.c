#include "runtime/chain/term_jacobian.h"

#include "runtime/chain/derivatives.h"
#include "runtime/chain/sparsity.h"

_Static_assert(sizeof(location_scale) == 3 * sizeof(double),
               "a term is one output of the function");

typedef struct {
    job *job;
    chain *chain;
    term_jacobian jacobian;
    double *changes;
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

static void note_slopes(void *context, size_t term, size_t element, const double *change,
                        double step) {
    jacobian_task *s = context;
    term_slopes *slopes = &s->jacobian.slopes[term];
    s->jacobian.appearances[element] += change[0] != 0;
    note_slope(s->job, &slopes->outcome, element, change[0] / step);
    note_slope(s->job, &slopes->residual, element, (change[0] - change[1]) / step);
    note_slope(s->job, &slopes->log_scale, element, change[2] / step);
}

static const double *list_changes(void *context, const double *moved) {
    const jacobian_task *s = context;
    if (chain_must_stop(s->chain))
        return NULL;
    return derivative_of_terms(s->chain, (const double *)s->jacobian.terms, s->jacobian.count,
                               moved, s->changes);
}

term_jacobian term_jacobian_find(job *job, chain *chain) {
    size_t dimension = chain->model->dimension, count = 0;
    const double *position = chain->here->position;
    const location_scale *terms =
        chain->model->list_location_scales(chain->work, position, NULL, &count);
    if (count == 0)
        return (term_jacobian){0};
    terms = job_copy(job, terms, count, sizeof *terms);
    jacobian_task s = {job,
                       chain,
                       {position, terms, JOB_ARRAY(job, term_slopes, count), count,
                        JOB_ARRAY(job, size_t, dimension)},
                       JOB_ARRAY(job, double, 3 * count)};
    const bool *is_dense = sparsity_find(
        job, &(sparse_function){position, JOB_ARRAY(job, double, 3 * count), dimension, count, 3,
                                INFINITY, &s, list_changes, note_slopes});
    if (!is_dense || chain_must_stop(chain))
        return (term_jacobian){0};
    for (size_t t = 0; t < count; t++)
        if (is_dense[t])
            s.jacobian.slopes[t] = (term_slopes){0};
    return s.jacobian;
}
