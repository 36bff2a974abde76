/* L-BFGS maximisation, one step at a time so that each caller can choose when to stop. Steps must
 * meet the Armijo condition, and pairs without positive curvature are skipped, so the inverse
 * Hessian stays positive definite and every direction leads uphill. */
#pragma once

#include "runtime/chain/chain.h"

enum { CLIMB_HISTORY = 10, CLIMB_SCRATCH_VECTORS = 2 * CLIMB_HISTORY + 2 };
enum { CLIMB_VECTORS = CLIMB_SCRATCH_VECTORS + 1 };

typedef struct {
    chain *chain;
    const bool *is_held;
    size_t stride;
    size_t count;          /* Of the pairs ever stored; the latest CLIMB_HISTORY are held. */
    double *moves, *turns; /* Changes in the position, and in minus the gradient. */
    double curvatures[CLIMB_HISTORY];
    double *variances; /* The diagonal that the pairs correct. */
    double *heading;
} climb;

/* Starts at the chain's point, which has been evaluated. The flags, which may be NULL, mark
 * elements that stay where they are. */
climb climb_begin(chain *chain, const bool *is_held, double *scratch);

/* Moves the chain uphill, or returns false if it finds no way up. */
bool climb_step(climb *climb);

/* Moves the chain towards the nearest mass, and sets scales to a guess at the posterior's widths
 * there. The scratch has CLIMB_VECTORS vectors. */
void climb_to_mass(chain *chain, const bool *is_held, double *scales, double *scratch);
