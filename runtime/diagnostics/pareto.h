/* Fitting a generalised Pareto distribution to the excesses of a tail over its cutoff. */
#pragma once

#include <stddef.h>

/* The greater k, the heavier the tail: moments of order 1 / k and above do not exist. */
typedef struct {
    double k, scale;
} pareto;

/* The excesses are in ascending order, at least two, and followed by VECTOR_LANES zeros. The result
 * is NaN if a quarter of them are zero. */
pareto pareto_fit(const double *excesses, size_t count);
