/* The alternating kernel moves the hyperparameters with the whitened latent values fixed, and then
 * those values with the hyperparameters fixed. Each move leaves the posterior invariant, and which
 * moves are made never depends on the chain's place. */
#include "runtime/marginal/transport_state.h"

#include "runtime/chain/transitions.h"

#include <string.h>

/* A scan's proposal ends where the scan does, so now and then a slice must be able to go on. */
#define LEAST_SLICE_CHANCE 0.02

/* Whitened normal values are standard normal. The test guards against rounding and distant walls.
 */
VECTORISED static void redraw_latent_values(transport *c) {
    chain *chain = c->chain;
    size_t count = c->exploration->partition->latent_count;
    double log_ratio = -chain->here->lp - 0.5 * vector_dot(c->whitened, c->whitened, chain->stride);
    random_fill_normal(&chain->random, c->whitened, count);
    point *trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    laplace_colour(c->space, c->fit, c->whitened, trial->position);
    log_ratio += chain_density(chain, trial)
                     ? trial->lp + 0.5 * vector_dot(c->whitened, c->whitened, chain->stride)
                     : -INFINITY;
    point *chosen = transport_passes(c, log_ratio) ? trial : chain->here;
    c->keeps_whitened &= chosen == trial;
    double kinetic = count ? exp(random_log_gamma(&chain->random, (double)count / 2)) : 0;
    chosen->energy = kinetic - chosen->lp - c->fit->log_volume;
    chain_arrive(chain, chosen, exp(fmin(log_ratio, 0)), 0, 0, false);
}

/* A resumed run has lost the force that it kept, and finding it again must not change the count. */
static bool enter_view(transport *c) {
    chain *inner = c->view->chain;
    bool is_kept = c->keeps_whitened && !c->has_moved;
    if (is_kept && c->has_force)
        return true;
    uint64_t before = c->chain->gradient_count;
    c->view->fit = c->fit;
    memcpy(inner->here->position, c->whitened, inner->stride * sizeof *c->whitened);
    c->has_force = c->has_moved && transport_keeps_gradient(c);
    if (c->has_force) {
        inner->here->lp = c->chain->here->lp;
        laplace_pull_back(c->space, c->fit, c->chain->here->gradient, inner->here->gradient);
    } else {
        c->has_force = chain_evaluate(inner, inner->here);
    }
    chain_settle(inner);
    c->chain->gradient_count = is_kept ? before : c->chain->gradient_count;
    return c->has_force;
}

static void follow_trajectory(transport *c) {
    chain *chain = c->chain;
    struct chain *inner = c->view->chain;
    if (!enter_view(c)) {
        chain_arrive(chain, chain->here, 0, 0, 0, true);
        return;
    }
    inner->kernel.step = chain->kernel.step;
    inner->kernel.refines = chain->kernel.refines;
    inner->unresolved_steps = chain->unresolved_steps;
    inner->random = chain->random;
    (c->guidance == GUIDE_USED ? quarter_turn_move : nuts_move)(inner);
    chain->random = inner->random;
    chain->unresolved_steps = inner->unresolved_steps;
    /* The points cannot be compared by address, since a deep tree reuses the one it started at. */
    size_t size = inner->stride * sizeof *c->whitened;
    bool has_left = memcmp(c->whitened, inner->here->position, size) != 0;
    memcpy(c->whitened, inner->here->position, size);
    if (has_left && c->view->seen_from == inner->here->position)
        memcpy(chain->here->position, c->view->seen.position, chain->stride * sizeof(double));
    else if (has_left)
        laplace_colour(c->space, c->fit, c->whitened, chain->here->position);
    chain->here->lp = inner->here->lp;
    chain->here->energy = inner->here->energy - c->fit->log_volume;
    chain_arrive(chain, chain->here, inner->stats[STAT_ACCEPT], (int)inner->stats[STAT_TREE_DEPTH],
                 0, inner->stats[STAT_DIVERGENT] != 0);
}

void alternating_move(chain *chain) {
    transport *c = chain->transport;
    uint64_t before = chain->gradient_count;
    c->has_moved = false;
    /* The last fit is still good, unless the run was resumed, which must not change the count. */
    if (chain->sweeper)
        c->warm_start = NULL;
    else if (transport_pick_up(c, 0))
        chain->gradient_count = before;
    if (c->indicators)
        transport_flip_indicators(c);
    if (c->guidance == GUIDE_USED) {
        double due = c->joint_moves_due + c->joint_rate;
        c->joint_moves_due = due - floor(due);
        for (int k = 0; k < (int)due && c->warm_start; k++)
            transport_move_jointly(c);
    } else {
        transport_move_hyperparameters(c, c->uses_slices ? 1 : LEAST_SLICE_CHANCE);
        transport_dilate(c);
    }
    if (!transport_pick_up(c, 0))
        chain_arrive(chain, chain->here, 0, 0, 0, true);
    else
        (transport_redraws(c) ? redraw_latent_values : follow_trajectory)(c);
    chain->stats[STAT_LEAPFROGS] = (double)(chain->gradient_count - before);
}
