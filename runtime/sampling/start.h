/* Where a chain begins. */
#pragma once

#include "runtime/sampling/chain.h"

enum { START_ATTEMPTS = 100, CLIMB_VECTORS = 23 };

/* Tries random positions until the density and its gradient are finite. The elements of initial
 * that are not NaN are kept; it may be NULL. On failure the model can explain the last attempt. */
bool start_find(chain *chain, random_stream *random, const double *initial,
                const int64_t *initial_discrete);

/* Moves the chain towards the nearest mass by L-BFGS, and sets scales to a guess at the posterior's
 * widths there. The scales of the hierarchy stay where they are, since the density rises all the
 * way down a funnel. The scratch has CLIMB_VECTORS vectors. */
void start_climb(chain *chain, const centring *hierarchy, double *scales, double *scratch);
