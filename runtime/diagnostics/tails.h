/* Allowing for a heavy tail in the Monte Carlo error of a standard deviation. */
#pragma once

#include "runtime/diagnostics/ranks.h"

/* The second and the fourth are about the mean. */
typedef struct {
    double mean, second, fourth;
} central_moments;

/* The factor by which the usual estimate of that error is too small: exactly 1 for a light tail,
 * and at most 3. The scratch has room for as many values as there are draws. */
double tails_widening(const ranks *ranks, central_moments sample, double *scratch);
