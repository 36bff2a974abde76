/* Decides which chains may pool their warm-up draws. A chain stuck at low density would spoil the
 * shared metric, so it adapts alone, or is moved. This affects only warm-up. */
#pragma once

#include "runtime/ensemble/ensemble.h"

/* Marks as behind each chain that is far below the best in both density and mass, judging by this
 * many recent draws, with the centring (which may be NULL) and without it. Pools the others, and
 * any that is behind but sees the same widths. Returns the pooled chains' window: their later
 * draws, as far back as the density has been level. */
window pooling_choose(ensemble *ensemble, const centring *centring, size_t recent);

/* Moves a chain that is behind to where another is, once at most, if over its recent draws it has
 * closed less than this share of the gap. */
void pooling_rescue(ensemble *ensemble, size_t recent, double share);
