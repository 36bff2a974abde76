/* Metrics that stand for a given covariance or precision. */
#pragma once

#include "runtime/chain/metric.h"

/* Past this dimension, a full matrix costs more to learn and to use than it repays. */
enum { METRIC_MATRIX_LIMIT = 200 };

/* The matrix has padded rows. These return NULL unless it is positive
 * definite. */
const metric *metric_of_covariance(job *job, const double *rows, size_t dimension);
const metric *metric_of_precision(job *job, const double *rows, size_t dimension);

/* Sets move to what a whitened move does to the coordinates. The two must not overlap. */
void metric_colour(const metric *metric, const double *whitened, double *move);

/* Sets whitened to the whitened move that takes the coordinates from one place to another. */
void metric_whiten(const metric *metric, const double *from, const double *to, double *whitened);

/* The standard deviation that the metric stands for, in each coordinate. */
void metric_widths(const metric *metric, double *widths);

/* The log of the volume that the metric gives to a whitened unit cube. */
double metric_log_volume(const metric *metric);
