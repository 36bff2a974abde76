/* A scale's marginal density by thermodynamic integration, for where Laplace's method cannot be
 * relied on. */
#pragma once

#include "runtime/marginal/scan.h"

/* Scans an element from a draw of the posterior, whose standard deviations are about the widths.
 * The chain is used up. The densities err on the low side away from the draw. There are no knots if
 * the element governs too few values to make a funnel. */
scan thermodynamic_scan(job *job, chain *chain, const double *draw, const double *widths,
                        size_t element);
