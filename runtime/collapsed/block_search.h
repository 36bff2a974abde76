/* Searches along one hyperparameter at a time, with its block integrated out. */
#pragma once

#include "runtime/collapsed/block_moves.h"
#include "runtime/ensemble/ensemble.h"
#include "runtime/marginal/audit.h"

enum { BLOCK_SEARCH_CLIMBS = 10 };

/* One iteration of a round of that many, which takes the member's chain to a peak. Its own metric
 * gets the hyperparameters' standard deviations there. It has a mover for each block. */
void block_search_climb(const block_cover *cover, block_mover *const *movers, member *member);

/* Whether those climbs met, and no scan from there rises again beyond a valley. The movers are the
 * first member's. */
bool block_search_finds_one_peak(const block_cover *cover, block_mover *const *movers,
                                 const ensemble *ensemble);

/* The scales' level tails, from the points where the chains are. It leaves them there. */
level_tail_list block_search_level_tails(const block_cover *cover, const ensemble *ensemble);
