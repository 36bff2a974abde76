/* Sets up parallel tempering, with jumps between the modes that a search finds. */
#pragma once

#include "runtime/ensemble/warmup.h"

/* Call it after NUTS's warm-up. SAMPLER_TEMPERING always gets a ladder, and SAMPLER_AUTO only if a
 * brief search finds separate modes. With none, it leaves the stage as it is. */
void tempering_plan(warmup *warmup);
bool tempering_advance(warmup *warmup);

/* Whether there are ladders and, if so, their setting and the search. A load builds them. */
void tempering_transfer(archive *archive, warmup *warmup);

bool tempering_is_used(const ensemble *ensemble);

/* Plans to search and tune again if a chain has met a new mode, and returns whether one has. */
bool tempering_search_again(warmup *warmup);

/* Notes the ladder, the modes and the round trips. */
void tempering_report(ensemble *ensemble);
