/* Gives the chains the kernel that the options ask for, and tunes it. */
#pragma once

#include "runtime/ensemble/special_kernel.h"

/* The one that the chains use, or NULL. */
const special_kernel *samplers_special_kernel(const ensemble *ensemble);

/* Goes on from the present stage. Returns false after an interrupt; otherwise every kernel is left
 * fixed. */
bool samplers_tune(warmup *warmup);
/* Adds what only kept draws use: split steps and long moves. Returns whether there are long moves.
 */
bool samplers_finish(warmup *warmup);
/* Undoes that, for a further warm-up. */
void samplers_reopen(warmup *warmup);

/* The stage, all that the tuning has decided between rounds, and each chain's kernel. */
void samplers_transfer(archive *archive, warmup *warmup);
