/* Sets up parallel tempering, with jumps between the modes that a search finds. */
#pragma once

#include "runtime/sampling/warmup.h"

/* Call it after NUTS's warm-up. SAMPLER_TEMPERING always gets a ladder, and SAMPLER_AUTO only if a
 * glance finds separate modes. Returns false after an interrupt; otherwise every kernel is fixed.
 */
bool tempering_tune(warmup *warmup);

bool tempering_is_used(const ensemble *ensemble);

/* Tunes again if a chain has met a new mode, and otherwise shortens the chains' own steps. */
bool tempering_retry(warmup *warmup);

/* Notes the ladder, the modes and the round trips. */
void tempering_report(ensemble *ensemble);
