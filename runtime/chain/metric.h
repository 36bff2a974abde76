/* The linear map that makes the posterior look like a standard normal. A move z in that whitened
 * space moves the coordinates by scales * (R z), where R is symmetric and stretches a few
 * orthonormal directions. */
#pragma once

#include "base/archive.h"
#include "base/vector.h"

typedef struct {
    size_t dimension, stride;
    double *scales;
    size_t rank;
    double *directions;
    double *stretches; /* R is I + the sum of stretch * direction * direction'. */
    double *dense;     /* R as a matrix, or NULL when the directions are cheaper to apply. */
} metric;

/* The identity, with that many directions for the caller to set. */
metric metric_new(job *job, size_t dimension, size_t rank);

/* Call it after setting the directions. */
void metric_finish(job *job, metric *metric);

/* The arithmetic that R adds to one leapfrog step, in operations. */
double metric_cost(size_t dimension, size_t rank);

/* Sets out to R in. The two must not overlap. */
void metric_stretch(const metric *metric, const double *in, double *out);

/* The variance that the metric stands for, in each coordinate. */
void metric_variances(const metric *metric, double *variances);

/* "diagonal", "low-rank" or "dense". */
const char *metric_name(const metric *metric);

/* A metric that others may point to as well. It may be NULL. */
const metric *metric_transfer(archive *archive, const metric *shared, size_t dimension);
