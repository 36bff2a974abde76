/* The shrinkage kernel, for regressions in which each coefficient has its own scale. */
#pragma once

#include "runtime/ensemble/special_kernel.h"

extern const special_kernel shrinkage_kernel;

/* Gives the chains the kernel and plans its first round, if it suits the model and the options. On
 * a few scales with light tails NUTS is quicker, so there it is taken only once that has failed. */
bool shrinkage_plan(warmup *warmup, bool has_nuts_failed);
