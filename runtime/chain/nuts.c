/* The No-U-Turn sampler (Hoffman and Gelman, 2014). A trajectory doubles in a random direction
 * until it turns back, and a point is chosen with weight exp(-energy). A subtree that itself turns
 * back or diverges is discarded whole, so the same trajectory is equally likely to be built from
 * each of its points, which makes the transition reversible. */
#include "runtime/chain/transitions.h"

#include "runtime/chain/step_splitting.h"

#include <math.h>

/* Keeps the weights' sum finite while a chain falls towards the typical set. */
#define GREATEST_LOG_WEIGHT 500.0

/* A run of consecutive points, of which only three are held. First and last are in the order of
 * building. */
typedef struct {
    point *first, *last, *proposal;
    double weight;
} tree;

typedef struct {
    chain *chain;
    leapfrog_step leap;
    double initial_energy, accept_sum;
    long leapfrogs;
    bool is_divergent;
} trajectory;

static uint64_t held_points(const chain *chain, const tree *tree) {
    return chain_point_bit(chain, tree->first) | chain_point_bit(chain, tree->last) |
           chain_point_bit(chain, tree->proposal);
}

/* In whitened space the summed momentum is the distance travelled, so no sums are kept. */
VECTORISED static bool has_turned(const trajectory *path, const point *earlier,
                                  const point *later) {
    lanes at_start = {0}, at_end = {0};
    for (size_t i = 0; i < path->chain->stride; i += VECTOR_LANES) {
        lanes travelled = LANES(later->offset, i) - LANES(earlier->offset, i);
        at_start += travelled * LANES(earlier->momentum, i);
        at_end += travelled * LANES(later->momentum, i);
    }
    double direction = path->leap.drift;
    return direction * LANES_SUM(at_start) <= 0 || direction * LANES_SUM(at_end) <= 0;
}

/* Tests the union, and each half with its neighbour's nearest point. On a well-whitened target the
 * trajectory could otherwise complete a full circle undetected. */
static bool has_union_turned(const trajectory *path, const tree *older, const tree *newer) {
    if (has_turned(path, older->first, newer->last))
        return true;
    return older->first != older->last && (has_turned(path, older->first, newer->first) ||
                                           has_turned(path, older->last, newer->last));
}

static bool build_leaf(trajectory *path, const point *from, uint64_t held, tree *built) {
    point *to = chain_spare_point(path->chain, held);
    path->leapfrogs++;
    if (!step_splitting_leapfrog(path->chain, from, to, path->leap))
        return false;
    double log_weight = path->initial_energy - to->energy;
    if (log_weight < -DIVERGENT_ERROR) {
        path->is_divergent = true;
        return false;
    }
    *built = (tree){to, to, to, exp(MIN(log_weight, GREATEST_LOG_WEIGHT))};
    path->accept_sum += MIN(built->weight, 1);
    return !chain_must_stop(path->chain);
}

/* Returns false if the tree diverged or turned back, and so cannot be used. */
static bool build_tree(trajectory *path, int depth, const point *from, uint64_t held, tree *built) {
    if (depth == 0)
        return build_leaf(path, from, held, built);
    tree newer;
    if (!build_tree(path, depth - 1, from, held, built) ||
        !build_tree(path, depth - 1, built->last, held | held_points(path->chain, built), &newer) ||
        has_union_turned(path, built, &newer))
        return false;
    built->last = newer.last;
    built->weight += newer.weight;
    if (random_uniform(&path->chain->random) * built->weight < newer.weight)
        built->proposal = newer.proposal;
    return true;
}

void nuts_move(chain *chain) {
    step_splitting_launch(chain);
    trajectory path = {.chain = chain,
                       .leap = chain_leap_of(&chain->kernel, chain->kernel.step),
                       .initial_energy = chain->here->energy};
    tree whole = {chain->here, chain->here, chain->here, 1};
    uint64_t reversals = random_bits(&chain->random);
    int depth = 0;
    while (depth < chain->kernel.max_depth) {
        if (reversals >> depth & 1) {
            path.leap = leap_reversed(path.leap);
            whole = (tree){whole.last, whole.first, whole.proposal, whole.weight};
        }
        tree newer;
        if (!build_tree(&path, depth, whole.last, held_points(chain, &whole), &newer))
            break;
        depth++;
        /* Biased progressive sampling: the top level favours the new half, which is further
         * away. */
        if (random_uniform(&chain->random) * whole.weight < newer.weight)
            whole.proposal = newer.proposal;
        if (has_union_turned(&path, &whole, &newer))
            break;
        whole.last = newer.last;
        whole.weight += newer.weight;
    }
    chain_arrive(chain, whole.proposal, path.accept_sum / (double)path.leapfrogs, depth,
                 path.leapfrogs, path.is_divergent);
}
