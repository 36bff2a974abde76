#include "runtime/tempering/sign_flips.h"

#include <string.h>

/* Every pair among this many variables is tried. The later ones are tried alone. */
enum { MOST_PAIRED = 12 };
/* In log density below the chain's: the lowest image that counts, and the shallowest valley. */
#define IMAGE_DROP 5.0
#define VALLEY_DROP 10.0

static bool has_free_sign(const model_variable *variable) {
    return variable_is_continuous(variable) && variable->position_count > 0 &&
           !variable_is_bounded(variable);
}

static bool are_on_one_side(const ensemble *ensemble, const model_variable *variable) {
    const double *first = ensemble->members[0].chain->here->position + variable->position_offset;
    for (size_t c = 1; c < ensemble->count; c++) {
        const double *other =
            ensemble->members[c].chain->here->position + variable->position_offset;
        double product = 0;
        for (size_t i = 0; i < variable->position_count; i++)
            product += first[i] * other[i];
        if (product <= 0)
            return false;
    }
    return true;
}

/* The chain's point with both variables, which may be the same, multiplied by the factor. NULL if
 * that lowers the log density by more than the drop. */
static point *scaled_point(chain *chain, const model_variable *const pair[2], double factor,
                           double drop) {
    point *trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    memcpy(trial->position, chain->here->position, chain->stride * sizeof(double));
    for (int k = 0; k < 2; k++)
        for (size_t i = 0; i < pair[k]->position_count; i++) {
            size_t element = pair[k]->position_offset + i;
            trial->position[element] = factor * chain->here->position[element];
        }
    return chain_try(chain, trial) && trial->lp > chain->here->lp - drop ? trial : NULL;
}

static bool moves_to_image(chain *chain, const model_variable *const pair[2]) {
    if (!scaled_point(chain, pair, -1, IMAGE_DROP) || scaled_point(chain, pair, 0, VALLEY_DROP))
        return false;
    /* Evaluating the valley overwrote the image. */
    chain->here = scaled_point(chain, pair, -1, IMAGE_DROP);
    chain_settle(chain);
    return true;
}

void sign_flips_spread(ensemble *ensemble) {
    if (ensemble->count < 2)
        return;
    const model *model = ensemble->model;
    chain *chain = ensemble->members[ensemble->count - 1].chain;
    LIST(const model_variable *) earlier = {0};
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        if (!has_free_sign(variable) || !are_on_one_side(ensemble, variable))
            continue;
        LIST_PUSH(ensemble->job, earlier, variable);
        size_t first = earlier.count <= MOST_PAIRED ? 0 : earlier.count - 1;
        for (size_t k = first; k < earlier.count; k++)
            if (moves_to_image(chain, (const model_variable *[]){earlier.items[k], variable}))
                return;
    }
}
