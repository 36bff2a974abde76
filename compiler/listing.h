/* The compiler's side of a model's list_location_scales. */
#pragma once

#include "compiler/explain.h"

typedef struct listing listing;

/* Lists the terms at the call's position. The first use makes the listing, which starts as NULL, so
 * only a sampler that asks pays for it. */
const location_scale *listing_run(listing **held, const past_call *call, size_t *count);
void listing_free(listing *listing);
