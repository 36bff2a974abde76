/* A cheap necessary condition for symmetry, which lets most models skip the proof. */
#pragma once

#include "runtime/chain/history.h"
#include "runtime/model/symmetries.h"

/* Each suspect is a pair of elements of the position that some symmetry may exchange, or one that
 * it may negate. It takes one gradient, or up to three while some suspects remain. */
involution suspects_find(job *job, chain *chain);

/* Whether for some suspect the chains keep to their own sides, and those differ. */
bool suspects_part_chains(const involution *suspects, const window *window);
/* Whether for some suspect, fewer than this share of draws have changed sides after the lag. */
bool suspects_are_slow(const involution *suspects, const window *window, size_t lag, double share);
