/* Implements `list_location_scales` of runtime/model/model.h. */
#pragma once

#include "compiler/model/explain.h"

typedef struct term_listing term_listing;

/* Lists the terms at the call's position, or their slopes if there is a direction. The first use
 * makes the listing, which starts as NULL, so only a sampler that asks pays for it. Returns false
 * when memory is short. */
bool listing_run(term_listing **held, const past_call *call, const double *direction,
                 const location_scale **terms, size_t *count);
void listing_free(term_listing *listing);
