/* The shrinkage kernel, for regressions in which each coefficient has its own scale. */
#pragma once

#include "runtime/ensemble/warmup.h"

/* Gives the chains the kernel and plans its first round, if it suits the model and the options. On
 * a few scales with light tails NUTS is quicker, so there it is taken only once that has failed. */
bool shrinkage_plan(warmup *warmup, bool has_nuts_failed);
bool shrinkage_advance(warmup *warmup);

/* Plans NUTS in its place, for good. Returns false if no warm-up is left for that. */
bool shrinkage_drop(warmup *warmup);

bool shrinkage_is_used(const ensemble *ensemble);

void shrinkage_move(chain *chain);

/* Call it once the kernels' moves are known. */
void shrinkage_transfer(archive *archive, warmup *warmup);
