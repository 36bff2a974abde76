/* Which chains may share what they learn. */
#pragma once

#include "runtime/sampling/ensemble.h"

/* Pools every chain but those that are far below the best in both density and mass, judging by
 * their latest draws. Returns the window of the pooled chains. */
window pooling_choose(ensemble *ensemble, size_t length);

/* Moves each unpooled chain that has stopped climbing to where a pooled one is, and notes it. */
void pooling_rescue(ensemble *ensemble, size_t length);
