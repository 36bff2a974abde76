/* Learns from warm-up draws how far to centre each element. */
#pragma once

#include "runtime/chain/history.h"

/* Keeps the links of the hierarchy that help their scales to mix: the variance of a scale's
 * gradient must fall below this share of what it was. Returns NULL if none is kept. The result
 * belongs to the job, and all else to the scratch. */
const centring *centring_fit(job *job, struct job *scratch, const centring *hierarchy,
                             const window *window, double share);
