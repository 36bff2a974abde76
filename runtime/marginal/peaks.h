/* The search for the peaks of the marginal density. */
#pragma once

#include "runtime/marginal/latent_view.h"
#include "runtime/marginal/marginal.h"

/* The log of the least share of the greatest peak's mass that is real. */
#define PEAK_LEAST_SHARE (-7.5)

/* Replaces a position by its relabelling that is nearest to a reference. Returns false if the model
 * has no relabellings. */
typedef struct {
    bool (*align)(void *context, const double *reference, double *position);
    void *context;
} aligner;

typedef struct {
    marginal *marginal;
    aligner aligner;
    bool has_images; /* Some climb has ended at a relabelling of a known peak. */
    random_stream random;
    LIST(peak) peaks; /* In the order of finding. */
    size_t best;
    latent_view *view;
    laplace *home; /* The approximation at the best peak. */
    double *start, *scratch;
} peak_search;

peak_search peak_search_new(marginal *marginal, aligner aligner, random_stream random);

bool peak_search_is_real(const peak_search *search, const peak *peak);
/* Whether less than half of the work allowed is spent. The rest is kept for the scans. */
bool peak_search_has_time(const peak_search *search);

/* These return the index of the peak that the climb ends at, or SIZE_MAX. The first starts from any
 * position or, far more cheaply, from its latent values with the best peak's hyperparameters. The
 * second starts from where the marginal's climber is. */
size_t peak_search_from(peak_search *search, const double *position, bool keeps_hyperparameters);
size_t peak_search_from_here(peak_search *search);

/* Climbs from places around the best peak that may lie in the basins of others. */
void peak_search_around(peak_search *search);
