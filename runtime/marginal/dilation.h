/* A slice move that multiplies every predictor of a latent form, and its scales, by one factor. */
#pragma once

#include "runtime/marginal/exploration.h"

typedef struct dilation dilation;

/* For one chain. The exploration's partition must have an assembly. */
dilation *dilation_new(job *job, const exploration *exploration, chain *chain);

/* Returns whether the chain has moved. Its point then has a gradient, but is not settled. */
bool dilation_move(dilation *dilation);
