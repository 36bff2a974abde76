/* Finds which elements of the position have a location-scale prior, and what each depends on. */
#pragma once

#include "runtime/chain/chain.h"

/* The links are linear approximations at the chain's position, which most hierarchies follow
 * exactly, and they are fully non-centred. The centring has no links if the model has no such
 * terms. */
centring hierarchy_find(job *job, chain *chain);
