/* The collapsed Gibbs kernel, for crossed effects whose whole precision is too dear to factor. */
#pragma once

#include "runtime/ensemble/warmup.h"

/* Gives the chains the kernel and plans its first round, if it suits the model and the options. */
bool collapsed_plan(warmup *warmup);
bool collapsed_advance(warmup *warmup);

/* Plans NUTS in its place, for good. Returns false if no warm-up is left for that. */
bool collapsed_drop(warmup *warmup);

bool collapsed_is_used(const ensemble *ensemble);

void collapsed_move(chain *chain);

/* Call it once the kernels' moves are known. */
void collapsed_transfer(archive *archive, warmup *warmup);
