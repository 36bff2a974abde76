/* Fits a metric by Fisher divergence (Seyboldt, Carlson and Carpenter, arXiv 2603.18845): the
 * whitened draws and their gradients should have the same covariance. */
#pragma once

#include "runtime/chain/sample.h"

/* One element's scale, from the scatter of its draws and of their gradients. The old scale stands
 * when neither varies, and limits the change when only one does. */
double metric_fit_scale(double draw_squares, double gradient_squares, double old_scale);

/* Costs are counted in operations, never timed, so that a seed gives the same draws each time. */
typedef struct {
    double step_cost; /* Of a leapfrog step under a diagonal metric. */
    double allowance; /* For the fit itself. */
} metric_budget;

/* Adds as many directions to the diagonal as repay their cost on the held-out draws. It overwrites
 * the sample. The metric belongs to the job, and all else to the scratch. */
metric metric_fit(job *job, struct job *scratch, warmup_sample *sample, metric_budget budget);
