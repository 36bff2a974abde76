#include "runtime/chain/derivatives.h"

#include <math.h>
#include <string.h>

enum { MOST_SHRINKS = 4, GRADIENTS_A_PRODUCT = 2 };
/* Of a central difference, in standard deviations. */
#define BEST_STEP 1e-4

static bool is_finite(const double *values, size_t count) {
    while (count > 0 && isfinite(values[count - 1]))
        count--;
    return count == 0;
}

static bool visit(chain *chain, const double *position, const double *direction, double steps,
                  point *trial) {
    for (size_t i = 0; i < chain->stride; i += VECTOR_LANES)
        LANES(trial->position, i) = LANES(position, i) + steps * LANES(direction, i);
    return !chain_must_stop(chain) && chain_try(chain, trial);
}

bool derivative_across(chain *chain, const double *position, const double *direction, double steps,
                       point *trial, double *product) {
    memset(product, 0, chain->stride * sizeof *product);
    for (int side = -1; side <= 1; side += 2) {
        if (!visit(chain, position, direction, side * steps, trial))
            return false;
        vector_add_scaled(product, side / (2 * steps), trial->gradient, chain->stride);
    }
    return true;
}

bool derivative_over_step(chain *chain, const point *at, const double *step, point *trial,
                          double *product) {
    double side = visit(chain, at->position, step, 1, trial) ? 1 : -1;
    if (side < 0 && !visit(chain, at->position, step, side, trial))
        return false;
    for (size_t i = 0; i < chain->stride; i += VECTOR_LANES)
        LANES(product, i) = side * (LANES(trial->gradient, i) - LANES(at->gradient, i));
    return true;
}

bool derivative_of_gradient(chain *chain, const point *at, const double *direction, point *trial,
                            double *product) {
    const model *model = chain->model;
    if (model->hessian_product && !chain_must_stop(chain)) {
        chain->gradient_count += GRADIENTS_A_PRODUCT;
        run_status status = model->hessian_product(chain->work, at->position, direction, product);
        chain->has_failed = status == RUN_FATAL;
        if (status == RUN_OK && is_finite(product, model->dimension))
            return true;
    }
    double step = INFINITY;
    for (size_t i = 0; i < model->dimension; i++)
        step = fmin(step, 1e-5 * (1 + fabs(at->position[i])) / fabs(direction[i]));
    /* The step shrinks until it suits the curvature that it finds. */
    for (int tries = 1;; tries++) {
        step = exp2(floor(log2(step))); /* This moves the position with the least rounding. */
        bool is_measured = derivative_across(chain, at->position, direction, step, trial, product);
        double steepness = sqrt(-vector_dot(direction, product, chain->stride));
        if (tries == MOST_SHRINKS || (is_measured && !(step * steepness > 10 * BEST_STEP)))
            return is_measured;
        step = is_measured ? BEST_STEP / steepness : step / 100;
    }
}

const double *derivative_of_terms(chain *chain, const double *terms, size_t count,
                                  const double *moved, double *room) {
    const model *model = chain->model;
    double *step = chain->scratch[0], *from = chain->here->position;
    for (size_t i = 0; i < model->dimension; i++)
        step[i] = moved[i] - from[i];
    size_t found = 0;
    const double *listed = (double *)model->list_location_scales(chain->work, from, step, &found);
    if (found == count && is_finite(listed, 3 * count))
        return listed;
    listed = (double *)model->list_location_scales(chain->work, moved, NULL, &found);
    for (size_t i = 0; found == count && i < 3 * count; i++)
        room[i] = listed[i] - terms[i];
    return found == count ? room : NULL;
}

bool derivative_hessian(chain *chain, double sign, double *rows, size_t stride) {
    size_t dimension = chain->model->dimension;
    double *unit = chain->scratch[0], *product = chain->scratch[1];
    point *trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    for (size_t i = 0; i < dimension; i++) {
        vector_fill(unit, dimension, 0);
        unit[i] = sign;
        if (!derivative_of_gradient(chain, chain->here, unit, trial, product))
            return false;
        for (size_t j = 0; j < dimension; j++)
            rows[i * stride + j] = product[j];
        for (size_t j = 0; j < i; j++)
            rows[i * stride + j] = rows[j * stride + i] = (product[j] + rows[j * stride + i]) / 2;
    }
    return true;
}
