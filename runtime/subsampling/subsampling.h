/* The kernel for a nearly normal posterior from many rows, which reads a few rows for each draw. */
#pragma once

#include "runtime/ensemble/special_kernel.h"
#include "runtime/ensemble/start.h"

extern const special_kernel subsampling_kernel;

/* Makes the ensemble's plan and starts its chains, in place of start_chains. Returns false if the
 * kernel is not for this run, and sets the known modes if a second one is the reason. */
bool subsampling_start(ensemble *ensemble, known_modes *known);

/* Plans the warm-up, if the ensemble has a plan. */
bool subsampling_plan_warmup(warmup *warmup);
