/* The mean and the equal-tailed interval of each column of a table, with only its tails in memory.
 */
#pragma once

#include "runtime/predict/outcomes.h"

typedef struct {
    double *mean, *lower, *upper;
} intervals;

/* The quantiles are exact, and interpolate as those of a summary do. */
intervals intervals_find(job *job, quantity *table, double interval);
