/* Sweeps through the local scales of a regression. */
#pragma once

#include "runtime/shrinkage/proposals.h"

typedef struct local_mover local_mover;

local_mover *local_mover_new(job *job, const shrinkage_proposals *proposals);

/* Moves each element of a variable, and every coefficient. The state must be that of the chain's
 * point, and is kept so. Returns whether the chain accepted. */
bool local_mover_sweep(local_mover *mover, const local_scales *locals, regression_state *state,
                       chain *chain);
