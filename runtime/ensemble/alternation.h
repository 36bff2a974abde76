/* Decides which chains make long moves, and when the alternating kernel replaces NUTS. */
#pragma once

#include "runtime/ensemble/warmup.h"

/* Gives each chain a transport if the run may need one, after the exploration. */
void alternation_equip(ensemble *ensemble);
/* A run that is resumed under the guide must call it. */
void alternation_finish_guide(const ensemble *ensemble);
/* Sets how often another kernel's move is followed by long moves. Returns whether it ever is. */
bool alternation_add_long_moves(const warmup *warmup);

/* Whether the kernel can serve at all, and whether it is likely to do better than NUTS. */
bool alternation_is_possible(const ensemble *ensemble);
bool alternation_is_preferred(const ensemble *ensemble);
/* Whether the latest round of NUTS's warm-up shows that it would. */
bool alternation_beats_nuts(const warmup *warmup);
bool alternation_is_used(const ensemble *ensemble);

/* Whether the kernel should start now under its guide, by the work that NUTS has needed so far. */
bool alternation_wants_guide(const warmup *warmup);
bool alternation_is_guided(const ensemble *ensemble);

/* Its warm-up. */
void alternation_plan(warmup *warmup);
void alternation_plan_guided(warmup *warmup);
/* Plans the warm-up that there would have been with no guide. Returns false if it cannot. */
bool alternation_drop_guide(warmup *warmup);
bool alternation_advance(warmup *warmup);
/* Adds slice moves to the kernel, or takes them out. Returns whether that is a change. */
bool alternation_use_slices(const ensemble *ensemble, bool uses_slices);
