/* A curve with its interval, and the like. */
#pragma once

#include "base/list.h"
#include "runtime/page/plot.h"

#include <stdint.h>

typedef struct {
    double x, middle, lower, upper;
} band_point;

/* The points are in the order of x. */
typedef LIST(band_point) band;

/* Averages neighbours, until there are no more points than a plot can show. */
band band_thinned(job *job, band whole);
void band_cover(band band, plot_axis *x, plot_axis *y);
/* The colour is a class such as "c0". */
void band_draw_area(const plot *plot, const char *colour, band band);
void band_draw_line(const plot *plot, const char *colour, band band);

/* Von Neumann's ratio of the squared steps to the squared deviations. It is near 2 for values in a
 * random order, and near 0 for a smooth curve. The order may be NULL. */
double band_roughness(const double *values, const uint32_t *order, size_t count);
