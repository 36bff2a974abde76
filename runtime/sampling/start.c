#include "runtime/sampling/start.h"

#include "runtime/sampling/climb.h"

#include <math.h>
#include <string.h>

enum { MOST_CLIMBS = 200, PATIENCE = 8 };
_Static_assert(CLIMB_VECTORS == CLIMB_SCRATCH_VECTORS + 1, "the climb and its best point");

/* Stan's range comes first. Later attempts vary it, as a support may be narrow or far away. */
static double start_radius(int attempt) {
    static const double radii[] = {0.5, 2, 0.1, 6};
    return attempt < START_ATTEMPTS / 4 ? 2 : radii[(size_t)attempt % COUNT_OF(radii)];
}

bool start_find(chain *chain, random_stream *random, const double *initial,
                const int64_t *initial_discrete) {
    for (int attempt = 1; attempt <= START_ATTEMPTS; attempt++) {
        /* The last attempt is the one explained, so it is an ordinary one. */
        double radius = start_radius(attempt % START_ATTEMPTS);
        bool is_random =
            chain->sweeper && sweeper_scatter(chain->sweeper, random, attempt, initial_discrete);
        for (size_t i = 0; i < chain->model->dimension; i++) {
            bool is_given = initial && !isnan(initial[i]);
            chain->here->position[i] =
                is_given ? initial[i] : radius * (2 * random_uniform(random) - 1);
            is_random |= !is_given;
        }
        if (chain_evaluate(chain, chain->here))
            return true;
        if (!is_random || chain_must_stop(chain))
            break;
    }
    return false;
}

/* Laplace's estimate of the mass nearby. Unlike the density, it does not grow in a funnel's neck.
 */
static double log_mass(const climb *climb) {
    double total = climb->chain->here->lp;
    for (size_t i = 0; i < climb->chain->model->dimension; i++)
        total += 0.5 * log(climb->variances[i]);
    return total;
}

void start_climb(chain *chain, const centring *hierarchy, double *scales, double *scratch) {
    size_t stride = chain->stride, dimension = chain->model->dimension;
    climb climb = climb_begin(chain, hierarchy, scratch + stride);
    double *best = scratch, best_mass = -INFINITY, last_lp = chain->here->lp;
    memcpy(best, chain->here->position, stride * sizeof *best);

    for (int step = 0, last_gain = 0; step < MOST_CLIMBS && step - last_gain < PATIENCE; step++) {
        if (!climb_step(&climb))
            break;
        const point *next = chain->here;
        double mass = log_mass(&climb);
        if (next->lp > last_lp + 0.5) {
            last_lp = next->lp;
            last_gain = step;
        }
        if (mass > best_mass) {
            best_mass = mass;
            memcpy(best, next->position, stride * sizeof *best);
            for (size_t i = 0; i < dimension; i++)
                scales[i] = sqrt(climb.variances[i]);
        }
    }
    memcpy(chain->here->position, best, stride * sizeof *best);
    chain_evaluate(chain, chain->here);
}
