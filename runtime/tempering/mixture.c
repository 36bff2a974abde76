#include "runtime/tempering/mixture.h"

#include "runtime/chain/metric_matrix.h"
#include "runtime/chain/transitions.h"

#include <math.h>
#include <string.h>

enum { JUMPS = 3 };
/* This share is spread evenly over the modes, in case Laplace's method underestimates one. */
#define EVEN_SHARE 0.1

void mixture_weigh(mode_list modes) {
    double best = -INFINITY, total = 0;
    for (size_t k = 0; k < modes.count; k++)
        best = fmax(best, modes.items[k].log_mass);
    for (size_t k = 0; k < modes.count; k++)
        total += exp(modes.items[k].log_mass - best);
    for (size_t k = 0; k < modes.count; k++) {
        mode *m = &modes.items[k];
        m->weight =
            (1 - EVEN_SHARE) * exp(m->log_mass - best) / total + EVEN_SHARE / (double)modes.count;
        m->log_height = log(m->weight) - metric_log_volume(m->shape);
    }
}

/* Returns the mixture's log density, less a constant, and sets each mode's share of it. */
static double log_mixture(chain *chain, mode_list modes, const double *position, double *shares) {
    double *whitened = chain->scratch[0], best = -INFINITY, total = 0;
    for (size_t k = 0; k < modes.count; k++) {
        metric_whiten(modes.items[k].shape, modes.items[k].centre, position, whitened);
        shares[k] = modes.items[k].log_height - 0.5 * vector_dot(whitened, whitened, chain->stride);
        best = MAX(best, shares[k]);
    }
    for (size_t k = 0; k < modes.count; k++)
        total += shares[k] = exp(shares[k] - best);
    for (size_t k = 0; k < modes.count; k++)
        shares[k] /= total;
    return best + log(total);
}

static size_t pick(chain *chain, const double *chances, size_t count) {
    double left = random_uniform(&chain->random);
    size_t k = 0;
    while (k + 1 < count && (left -= chances[k]) > 0)
        k++;
    return k;
}

static void jump(chain *chain, mode_list modes, double *shares) {
    double excess = chain->here->lp - log_mixture(chain, modes, chain->here->position, shares);
    for (int count = 0; count < JUMPS; count++) {
        for (size_t k = 0; k < modes.count; k++)
            shares[k] = modes.items[k].weight;
        const mode *target = &modes.items[pick(chain, shares, modes.count)];
        point *to = chain_spare_point(chain, chain_point_bit(chain, chain->here));
        for (size_t i = 0; i < chain->model->dimension; i++)
            chain->scratch[0][i] = random_normal(&chain->random);
        metric_colour(target->shape, chain->scratch[0], to->position);
        vector_add_scaled(to->position, 1, target->centre, chain->stride);
        if (!chain_try(chain, to))
            continue;
        double new_excess = to->lp - log_mixture(chain, modes, to->position, shares);
        if (log(random_uniform(&chain->random)) < new_excess - excess) {
            chain->here = to;
            excess = new_excess;
        }
    }
}

/* The mode is an auxiliary variable, drawn by its responsibility. NUTS is reversible, so its draw
 * needs correcting only for the change in that responsibility (Pompe, Holmes and Łatuszyński,
 * 2020). */
void mixture_move(chain *chain, mode_list modes, double *shares) {
    jump(chain, modes, shares);
    log_mixture(chain, modes, chain->here->position, shares);
    size_t k = pick(chain, shares, modes.count);
    double share = shares[k];
    chain->kernel.metric = modes.items[k].shape;
    chain_settle(chain);
    /* A tree reuses the points that it has left behind. */
    double *start = shares + modes.count;
    memcpy(start, chain->here->position, chain->stride * sizeof *start);
    nuts_move(chain);
    log_mixture(chain, modes, chain->here->position, shares);
    if (random_uniform(&chain->random) * share < shares[k])
        return;
    memcpy(chain->here->position, start, chain->stride * sizeof *start);
    chain_evaluate(chain, chain->here);
    chain->stats[STAT_LP] = chain->here->lp;
}
