/* A piecewise exponential density on a line, zero beyond its ends. Its masses and quantiles have
 * closed forms, so it can serve as an exact proposal. */
#pragma once

#include "base/job.h"

typedef struct {
    size_t count;
    const double *places, *log_heights; /* The places rise. */
    double *below;                      /* The share of the mass below each place. */
    double log_total;
} profile;

/* It keeps the two arrays, which need at least two finite entries. */
profile profile_new(job *job, const double *places, const double *log_heights, size_t count);

/* The index of the place that starts the piece at this place, or of the nearest piece. */
size_t profile_piece(const profile *profile, double at);
double profile_log_density(const profile *profile, double at);
double profile_share_below(const profile *profile, double at);
double profile_quantile(const profile *profile, double share);
/* The integral, between two places, of the density times a power of the distance from a centre. */
double profile_moment(const profile *profile, double low, double high, double centre, int power);
