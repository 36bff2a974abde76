/* How some values are distributed, and plots of that. */
#pragma once

#include "runtime/page/plot.h"

#include <stdint.h>

typedef struct {
    size_t count; /* Leaves out values that are not finite, or very nearly not. */
    double *sorted;
    uint32_t *places; /* Where each sorted value came from. */
    bool is_whole;
} spread;

spread spread_new(job *job, const double *values, size_t count);
void spread_free(job *job, spread *spread);
/* NaN if there are no values. */
double spread_quantile(const spread *spread, double probability);

/* Widens an axis to hold the values, apart from the far ends of long tails. */
void spread_cover(const spread *spread, plot_axis *axis);

typedef struct {
    spread spread;
    const char *line_class, *area_class; /* The area may be NULL. */
} spread_layer;

/* Overlays smoothed densities or, for a few whole numbers, the shares of the values. */
void spread_plot(page *page, plot_caption caption, plot_axis x, const spread_layer *layers,
                 size_t count);

/* Leaves the plot open. The axis is widened to hold every value. */
plot spread_begin_histogram(page *page, plot_caption caption, plot_axis x, const char *counted,
                            const spread *spread);
