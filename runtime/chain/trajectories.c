/* Hamiltonian Monte Carlo with a length that is chosen in advance, independently of the state, and
 * a Metropolis test on the energy at the end (Neal, 2011). */
#include "runtime/chain/transitions.h"

#include "runtime/chain/step_splitting.h"

#include <math.h>

/* The duration varies, so that no direction of the posterior resonates with it. */
#define SHORTEST_DURATION 1.25
#define LONGEST_DURATION 2.05
#define JITTER 0.2

static void follow(chain *chain, double step, long steps) {
    leapfrog_step leap = chain_leap_of(&chain->kernel, step);
    step_splitting_launch(chain);
    point *start = chain->here, *end = start;
    long taken = 0;
    bool is_divergent = false, is_reversible = true;
    while (taken < steps && !is_divergent && is_reversible) {
        point *next =
            chain_spare_point(chain, chain_point_bit(chain, start) | chain_point_bit(chain, end));
        is_reversible = step_splitting_leapfrog(chain, end, next, leap);
        end = next;
        taken++;
        is_divergent = end->energy - start->energy > DIVERGENT_ERROR;
    }
    double accept = is_reversible ? exp(MIN(start->energy - end->energy, 0)) : 0;
    chain_arrive(chain, random_uniform(&chain->random) < accept ? end : start, accept, 0, taken,
                 is_divergent);
}

void quarter_turn_move(chain *chain) {
    const kernel *kernel = &chain->kernel;
    double duration =
        SHORTEST_DURATION + (LONGEST_DURATION - SHORTEST_DURATION) * random_uniform(&chain->random);
    double most_steps = ldexp(1, kernel->max_depth) - 1;
    double steps = MIN(ceil(duration / kernel->step), most_steps);
    follow(chain, MIN(duration / steps, kernel->step), (long)steps);
}

void hmc_move(chain *chain) {
    double factor = 1 + JITTER * (2 * random_uniform(&chain->random) - 1);
    follow(chain, factor * chain->kernel.step, chain->kernel.steps);
}
