/* A scale's marginal density by thermodynamic integration, for where Laplace's method cannot be
 * relied on. */
#pragma once

#include "runtime/marginal/scan.h"

typedef struct {
    size_t element;
    const double *draw, *widths; /* A draw of the posterior, and rough standard deviations. */
    bool is_careful;             /* Whether to take long runs even if short ones seem enough. */
    double most_gradients;       /* Long runs do not take the chain's count far past this. */
} thermodynamic_plan;

/* The chain is used up. The densities err on the low side away from the draw. There are no knots if
 * the element governs too few values to make a funnel. */
scan thermodynamic_scan(job *job, chain *chain, thermodynamic_plan plan);
