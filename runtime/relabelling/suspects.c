/* Every relabelling fixes the origin of the position, and is a rotation or a reflection. So it
 * fixes the gradient there too, and any point that gradient steps lead to. Elements that it
 * exchanges must then be equal or opposite, and those that it negates zero. In most models there
 * are none such. */
#include "runtime/relabelling/suspects.h"

#include "base/scratch.h"
#include "runtime/diagnostics/ranking.h"

#include <math.h>
#include <string.h>

enum { MOST_STEPS = 3 };
#define TOLERANCE 1e-8
#define LONGEST_STEP 0.5

typedef struct {
    job *job;
    chain *chain;
    involution found;
} symmetry_screening;

/* Ties are made exact, or later steps would amplify their rounding errors. */
static involution find_ties(job *job, double *gradient, size_t dimension) {
    double *sizes = JOB_ARRAY(job, double, dimension);
    order_entry *order = JOB_ARRAY(job, order_entry, 2 * dimension);
    for (size_t i = 0; i < dimension; i++)
        sizes[i] = fabs(gradient[i]);
    order_values(sizes, dimension, order, order + dimension);
    involution ties = {0};
    for (size_t k = 0; k < dimension; k++) {
        size_t i = order[k].index, before = order[k - (k > 0)].index;
        if (sizes[i] < TOLERANCE) {
            gradient[i] = 0;
            LIST_PUSH(job, ties.exchanges, (exchange){i, i, -1, 0});
        } else if (k > 0 && sizes[i] - sizes[before] < TOLERANCE * sizes[i]) {
            gradient[i] = copysign(gradient[before], gradient[i]);
            LIST_PUSH(job, ties.exchanges,
                      (exchange){before, i, gradient[i] == gradient[before] ? 1 : -1, 0});
        }
    }
    return ties;
}

/* Each variable has its own length of step, as gradients differ greatly in size. */
static void take_step(const model *model, point *trial) {
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        size_t first = variable->position_offset;
        size_t end = first + (variable->is_integer ? 0 : variable->position_count);
        double squares = 0;
        for (size_t i = first; i < end; i++)
            squares += trial->gradient[i] * trial->gradient[i] / (double)(end - first);
        for (size_t i = first; i < end; i++)
            trial->position[i] += LONGEST_STEP * trial->gradient[i] / (1 + sqrt(squares));
    }
}

/* Where the test cannot be made, every element is a suspect. Discrete values that are not summed
 * out would break the symmetry of the origin. */
static void screen(job *scratch, void *context) {
    symmetry_screening *s = context;
    chain *chain = s->chain;
    const model *model = chain->model;
    point *trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    memset(trial->position, 0, chain->stride * sizeof(double));
    involution ties = find_ties(scratch, trial->position, model->dimension);
    for (int step = 0; step < MOST_STEPS && ties.exchanges.count > 0 &&
                       model->discrete_count == 0 && chain_try(chain, trial);
         step++) {
        ties = find_ties(scratch, trial->gradient, model->dimension);
        take_step(model, trial);
    }
    LIST_PUSH_ALL(s->job, s->found.exchanges, ties.exchanges.items, ties.exchanges.count);
}

involution suspects_find(job *job, chain *chain) {
    symmetry_screening s = {.job = job, .chain = chain};
    scratch_run(job, screen, &s);
    return s.found;
}

static bool side_of(const exchange *suspect, const history *history, size_t age) {
    const double *position = history_position(history, age);
    return position[suspect->first] > suspect->sign * position[suspect->second];
}

static size_t count_crossings(const exchange *suspect, const window *window, size_t lag) {
    size_t count = 0;
    for (size_t c = 0; c < window->chain_count; c++)
        for (size_t age = lag; age < window->length; age++)
            count += side_of(suspect, window->chains[c], age) !=
                     side_of(suspect, window->chains[c], age - lag);
    return count;
}

bool suspects_part_chains(const involution *suspects, const window *window) {
    for (size_t i = 0; i < suspects->exchanges.count; i++) {
        const exchange *suspect = &suspects->exchanges.items[i];
        bool differ = false;
        for (size_t c = 1; c < window->chain_count; c++)
            differ |=
                side_of(suspect, window->chains[c], 0) != side_of(suspect, window->chains[0], 0);
        if (differ && count_crossings(suspect, window, 1) == 0)
            return true;
    }
    return false;
}

bool suspects_are_slow(const involution *suspects, const window *window, size_t lag, double share) {
    double most = share * (double)(window->chain_count * (window->length - lag));
    for (size_t i = 0; i < suspects->exchanges.count; i++)
        if ((double)count_crossings(&suspects->exchanges.items[i], window, lag) < most)
            return true;
    return false;
}
