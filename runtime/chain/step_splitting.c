/* Adaptive step splitting, as in WALNUTS (Bou-Rabee, Carpenter, Kleppe and Marsden, arXiv
 * 2506.18746). A step is halved until its parts are stable and the energy varies little over them.
 * Both tests are symmetric in time, so the reverse step is split the same way exactly if every
 * coarser splitting also fails from the end point. Only such steps are used, so the integrator
 * stays reversible and preserves volume. A step that needs no splitting costs no extra gradient. */
#include "runtime/chain/step_splitting.h"

#include <math.h>

enum { MOST_HALVINGS = 9 };
/* At a wall or a jump no splitting helps, and each try costs a thousand gradients. */
enum { MOST_UNRESOLVED = 30 };
#define ENERGY_TOLERANCE 2.5
/* The metric makes the usual curvature 1, and the step is tuned for anything near that. */
#define USUAL_CURVATURE 3.0
/* Stops a force perpendicular to the move from implying an infinite curvature. */
#define LEAST_COSINE 0.05

void step_splitting_launch(chain *chain) {
    chain_launch(chain);
    chain->splits_steps = chain->kernel.refines && chain->unresolved_steps < MOST_UNRESOLVED;
}

/* In few dimensions an unstable step often conserves energy by luck, which would fail the
 * reversibility test of a correctly split step. So the largest curvature along it is tested too. */
VECTORISED static bool is_stable(const chain *chain, const point *from, const point *to,
                                 leapfrog_step leap) {
    lanes forces = {0}, moves = {0}, products = {0};
    for (size_t i = 0; i < chain->stride; i += VECTOR_LANES) {
        lanes force = LANES(to->force, i) - LANES(from->force, i);
        lanes move = LANES(to->offset, i) - LANES(from->offset, i);
        forces += force * force;
        moves += move * move;
        products += force * move;
    }
    double squares = LANES_SUM(forces), limit = MAX(2 / (leap.kick * leap.drift), USUAL_CURVATURE);
    return squares <= limit * fabs(LANES_SUM(products)) ||
           squares <= limit * limit * LEAST_COSINE * LEAST_COSINE * LANES_SUM(moves);
}

/* Returns whether the parts pass the tests, and gives up once they do not. */
static bool take_parts(chain *chain, const point *from, point *to, double time, int halvings) {
    leapfrog_step leap = chain_leap_of(&chain->kernel, ldexp(time, -halvings));
    bool is_finest = halvings == MOST_HALVINGS;
    double low = from->energy, high = low;
    for (long left = 1L << halvings; left > 0; left--) {
        point *next = left % 2 ? to : chain->between;
        chain_leapfrog(chain, from, next, leap);
        low = fmin(low, next->energy);
        high = fmax(high, next->energy);
        bool passes = is_finest
                          ? high - low <= DIVERGENT_ERROR
                          : high - low <= ENERGY_TOLERANCE && is_stable(chain, from, next, leap);
        if (!passes || chain_must_stop(chain)) {
            to->energy = INFINITY;
            return false;
        }
        from = next;
    }
    return true;
}

bool step_splitting_leapfrog(chain *chain, const point *from, point *to, leapfrog_step leap) {
    chain_leapfrog(chain, from, to, leap);
    if (!chain->splits_steps ||
        (fabs(to->energy - from->energy) <= ENERGY_TOLERANCE && is_stable(chain, from, to, leap)))
        return true;
    int halvings = 1;
    while (halvings < MOST_HALVINGS && !take_parts(chain, from, to, leap.time, halvings))
        halvings++;
    /* The finest splitting is taken unless it diverges, or no chain could cross a jump. */
    if (halvings == MOST_HALVINGS) {
        chain->unresolved_steps++;
        if (!take_parts(chain, from, to, leap.time, halvings))
            return true;
    }
    while (halvings-- > 0)
        if (take_parts(chain, to, chain->between + 1, -leap.time, halvings))
            return false;
    return true;
}
