/* The integral of a peaked function over the real line, from its logarithm. */
#pragma once

#include <stdbool.h>

typedef struct {
    /* Minus infinity where the function is zero, and NaN where it is unknown. */
    double (*log_value)(const void *context, double x);
    const void *context;
    bool is_quadratic; /* The logarithm is known to be, so the integral has a closed form. */
} integrand;

typedef struct {
    double centre, width; /* Near the mode, and the standard deviation that the curvature gives. */
    double log_integral;  /* NaN if it was not found, as when it is infinite. */
    double ends[2];       /* Of the nodes, if there were any. */
} peak;

/* Climbs from a point where the function is not zero. The step is any guess at the width. */
peak quadrature_integrate(const integrand *f, double start, double step);

/* Scans several widths of the range closely, and thousands more coarsely. Returns whether another
 * peak there adds to the integral. */
bool quadrature_misses_peak(const integrand *f, peak found, peak range);
