/* An outcome's rows, grouped by a predictor, and what the model expects of each group. */
#pragma once

#include "runtime/page/bands.h"
#include "runtime/report/predictors.h"
#include "runtime/report/replicates.h"

typedef struct {
    const uint32_t *members; /* Places among a check's elements. */
    size_t count;
    double x;              /* The mean of their predictor. */
    const double *weights; /* NULL, or one for each element. */
} row_bin;

typedef LIST(row_bin) row_bins;

/* The predictor at each of the check's elements, sorted. */
spread bins_sort(job *job, const check *check, const predictor *by);
/* About equal in size, and with equal values together. With no more distinct values than the most
 * bins, each has its own. */
row_bins bins_cut(job *job, const spread *sorted, const double *weights, size_t most);

/* The values have one for each element. */
double bins_mean(row_bin bin, const double *values);
/* The median and the interval of each bin's mean, over the data sets. */
band bins_band_of_means(job *job, row_bins bins, const check *check, double interval);
/* The same of the single values in each bin. */
band bins_band_of_values(job *job, row_bins bins, const check *check, double interval);

/* Whether the observed means lie farther from those expected, all bins together, than those of
 * nearly every simulated data set. */
bool bins_show_misfit(job *job, row_bins bins, const check *check, const double *observed);
