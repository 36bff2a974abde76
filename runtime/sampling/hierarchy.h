/* Finds which elements of the position have a location-scale prior, and what each depends on. */
#pragma once

#include "runtime/sampling/chain.h"

/* Moves each element in turn from the chain's position, and watches the model's location-scale
 * terms. The links are linear approximations there, which most hierarchies follow exactly, and
 * they are fully non-centred. The centring has no links if the model has no such terms. */
centring hierarchy_find(job *job, chain *chain);
