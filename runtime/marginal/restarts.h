/* Further climbs from scattered starts, for a density that may have more peaks than a few starts
 * find. */
#pragma once

#include "runtime/marginal/peaks.h"

/* Sets the point of the marginal's chain to a fresh start, or returns false. */
typedef struct {
    bool (*draw)(void *context, random_stream *random, bool is_from_prior);
    void *context;
} start_source;

/* Whether the latent values' log density is seen not to be concave between a position and the
 * greatest peak. */
bool restarts_see_convexity(peak_search *search, const double *position);

/* Climbs until many in a row have found no new peak with real mass. */
void restarts_run(peak_search *search, start_source source);

/* Climbs from six starts a round, whose hyperparameters lie at several distances from the greatest
 * peak's. It finds a neighbouring peak that is off every scan's line and small in the prior. */
void restarts_around(peak_search *search, size_t rounds);
