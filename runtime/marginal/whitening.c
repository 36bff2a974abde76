/* With the precision of the unknowns u factored as L D L', the values z = sqrt(D) L' (u - mode) are
 * standard normal under the approximation. The latent values are a triangular affine map of u, or u
 * itself, so the volume of a whitened cube is a product of two diagonals. */
#include "runtime/marginal/laplace_space.h"

#include "runtime/sparse/unknowns.h"

#include <string.h>

/* A pivot below this share of its diagonal entry is rounding error. */
#define LEAST_PIVOT 1e-14

typedef struct {
    double product, log_sum;
} long_product;

static inline void multiply(long_product *total, double factor) {
    total->product *= fabs(factor);
    if (!(total->product > 1e-100 && total->product < 1e100))
        *total = (long_product){1, total->log_sum + log(total->product)};
}

bool laplace_measure_volume(const laplace_space *space, laplace *fit) {
    size_t count = space->partition->latent_count;
    long_product volume = {1, 0};
    for (size_t k = 0; k < count; k++)
        multiply(&volume, fit->spreads[k]);
    if (space->kept_factors)
        memcpy(fit->factors, space->values.weights, space->kept_factors * sizeof(double));
    for (size_t k = 0; space->states && k < count; k++)
        multiply(&volume, unknowns_stretch(space->states, fit->factors, k));
    fit->log_volume = volume.log_sum + log(volume.product);
    return isfinite(fit->log_volume);
}

bool laplace_factorise(laplace_space *space, laplace *fit) {
    const factor_plan *plan = space->partition->plan;
    space->work += plan->factor_cost;
    factor_compute(plan, fit->cells, LEAST_PIVOT, fit->spreads, space->solving);
    const double *diagonal = fit->cells + factor_diagonal_place(plan);
    double conditioning = 1, least = INFINITY;
    for (size_t k = 0; k < plan->count; k++) {
        double pivot = fit->spreads[k], inverse = 1 / fabs(pivot);
        least = MIN(least, pivot);
        conditioning = MAX(conditioning, fabs(diagonal[k]) * inverse);
        fit->spreads[k] = sqrt(inverse);
    }
    space->conditioning = conditioning;
    fit->is_sound = least > 0;
    return laplace_measure_volume(space, fit);
}

void laplace_pull_back(const laplace_space *space, const laplace *fit, const double *gradient,
                       double *pulled) {
    const partition *p = space->partition;
    if (space->states) {
        unknowns_pull_back(space->states, fit->factors, gradient, space->unknowns);
        for (size_t k = 0; k < p->latent_count; k++)
            pulled[k] = space->unknowns[p->plan->order[k]];
    } else {
        for (size_t k = 0; k < p->latent_count; k++)
            pulled[k] = gradient[p->latents[k]];
    }
    factor_solve_lower(p->plan, fit->cells, pulled, space->solving);
    for (size_t k = 0; k < p->latent_count; k++)
        pulled[k] *= fit->spreads[k];
}

void laplace_move_by(const laplace_space *space, const laplace *fit, const double *from,
                     const double *whitened, double length, double *to) {
    const partition *p = space->partition;
    double *move = space->scratch;
    for (size_t k = 0; k < p->latent_count; k++)
        move[k] = length * whitened[k] * fit->spreads[k];
    factor_solve_upper(p->plan, fit->cells, move, space->solving);
    if (space->states) {
        for (size_t k = 0; k < p->latent_count; k++)
            space->unknowns[p->plan->order[k]] = move[k];
        space->unknowns[p->latent_count] = 0;
        unknowns_move_position(space->states, fit->factors, space->unknowns, from, to);
    } else {
        for (size_t k = 0; k < p->latent_count; k++)
            to[p->latents[k]] = from[p->latents[k]] + move[k];
    }
    for (size_t j = 0; j < p->hyper_count; j++)
        to[p->hypers[j]] = fit->hypers[j];
}

void laplace_colour(const laplace_space *space, const laplace *fit, const double *whitened,
                    double *position) {
    laplace_move_by(space, fit, fit->mode.position, whitened, 1, position);
}

void laplace_whiten(const laplace_space *space, const laplace *fit, const double *position,
                    double *whitened) {
    const partition *p = space->partition;
    for (size_t k = 0; k < p->latent_count; k++)
        whitened[k] = position[p->latents[k]] - fit->mode.position[p->latents[k]];
    if (space->states) {
        for (size_t k = 0; k < p->latent_count; k++)
            space->shift[p->latents[k]] = whitened[k];
        space->unknowns[p->latent_count] = 0;
        unknowns_from_position(space->states, fit->factors, space->shift, space->unknowns);
        for (size_t k = 0; k < p->latent_count; k++)
            whitened[k] = space->unknowns[p->plan->order[k]];
    }
    factor_multiply_upper(p->plan, fit->cells, whitened);
    for (size_t k = 0; k < p->latent_count; k++)
        whitened[k] /= fit->spreads[k];
}
