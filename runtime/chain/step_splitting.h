/* Leapfrog steps that are split where the density is too tight for them. */
#pragma once

#include "runtime/chain/chain.h"

/* Call it in place of chain_launch, for a trajectory of such steps. */
void step_splitting_launch(chain *chain);

/* As chain_leapfrog. Returns false if the way back would be split otherwise; the trajectory must
 * then end without the new point. */
bool step_splitting_leapfrog(chain *chain, const point *from, point *to, leapfrog_step leap);
