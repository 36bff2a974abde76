/* Searches for a second mode that a term with heavy tails would make. */
#pragma once

#include "runtime/collapsed/block_moves.h"
#include "runtime/ensemble/ensemble.h"

/* The movers are the first member's, which has climbed, and their parabolas must be flat. If a mode
 * is found, that member's chain is left in it, so that the chains will show whether they can pass
 * between the two. */
bool term_search_finds_mode(const block_cover *cover, block_mover *const *movers,
                            const parabolas *parabolas, const ensemble *ensemble);
