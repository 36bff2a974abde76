/* Tunes a random walk: each element's scale, then their covariance (as in adaptive Metropolis),
 * then the step size. Tuning ends with warm-up, so the kept draws come from a fixed kernel. */
#pragma once

#include "runtime/ensemble/warmup.h"

/* It follows the climb, and ends at STAGE_TUNED. */
void walk_warmup_plan(warmup *warmup);
bool walk_warmup_advance(warmup *warmup);

/* Gives each chain's kernel the context that a walk has at the present stage. */
void walk_warmup_equip(warmup *warmup);
