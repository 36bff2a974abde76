#include "runtime/sampling/transitions.h"

#include <math.h>

/* The duration varies, so that no direction of the posterior resonates with it. */
#define SHORTEST_DURATION 1.25
#define LONGEST_DURATION 2.05

void quarter_turn_move(chain *chain) {
    const kernel *kernel = &chain->kernel;
    double duration =
        SHORTEST_DURATION + (LONGEST_DURATION - SHORTEST_DURATION) * random_uniform(&chain->random);
    double most_steps = ldexp(1, kernel->max_depth) - 1;
    double steps = MIN(ceil(duration / kernel->step), most_steps);
    leap leap = chain_leap_of(kernel, MIN(duration / steps, kernel->step));

    chain_launch(chain);
    point *start = chain->here, *end = start;
    long taken = 0;
    bool is_divergent = false;
    while (taken < (long)steps && !is_divergent) {
        point *next =
            chain_spare_point(chain, chain_point_bit(chain, start) | chain_point_bit(chain, end));
        chain_leapfrog(chain, end, next, leap);
        end = next;
        taken++;
        is_divergent = end->energy - start->energy > DIVERGENT_ERROR;
    }
    double accept = exp(MIN(start->energy - end->energy, 0));
    chain_arrive(chain, random_uniform(&chain->random) < accept ? end : start, accept, 0, taken,
                 is_divergent);
}
