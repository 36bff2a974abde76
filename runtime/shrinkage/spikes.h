/* Finds a spike in a prior that the kernel's proposals leave out. */
#pragma once

#include "runtime/ensemble/warmup.h"

/* Whether a term that is not normal has a peak near the draws, and far narrower than they are. If
 * so, the first of several chains is put in it. */
bool spikes_find(const ensemble *ensemble, const latent_form *form, const window *draws);
