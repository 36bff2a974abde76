/* Decides whether a posterior suits the subsampling kernel, and fits all that the kernel needs. */
#pragma once

#include "runtime/ensemble/start.h"
#include "runtime/subsampling/moves.h"

/* NULL if the kernel does not apply, or would not save work. The plan depends only on the model and
 * the seed, so a resumed run makes it again. The chain's point is changed. If there is a second
 * mode, it and the first become the known ones. */
const subsampling_plan *subsampling_plan_new(job *job, chain *chain, uint64_t seed,
                                             known_modes *known);
