/* The search for the aliases of a frequency or a period. */
#pragma once

#include "runtime/marginal/peaks.h"
#include "runtime/marginal/scan.h"

/* Sweeps the range of a scan finely, if it has many basins or is an angle's with a very narrow one,
 * and climbs from the highest places. Returns whether it found a new peak. */
bool aliases_search(peak_search *search, const scan *scan);
