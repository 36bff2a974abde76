#include "runtime/chain/metric_matrix.h"

#include "runtime/chain/directions.h"

#include <math.h>

/* Of a matrix with a unit diagonal. */
#define LEAST_EIGENVALUE 1e-12

/* The power is the one that turns the matrix's entries into widths. */
static const metric *metric_of_matrix(job *job, const double *rows, size_t dimension,
                                      double power) {
    metric *made = JOB_NEW(job, metric);
    *made = metric_new(job, dimension, dimension);
    size_t stride = made->stride;
    for (size_t i = 0; i < dimension; i++)
        made->scales[i] = sqrt(rows[i * stride + i]);
    for (size_t i = 0; i < dimension; i++)
        for (size_t j = 0; j < dimension; j++)
            made->directions[i * stride + j] =
                rows[i * stride + j] / made->scales[i] / made->scales[j];
    const double *values = directions_decompose(job, made->directions, dimension);
    for (size_t k = 0; k < dimension; k++) {
        if (!values || !(values[k] > LEAST_EIGENVALUE))
            return NULL;
        made->stretches[k] = pow(values[k], power) - 1;
        made->scales[k] = pow(made->scales[k], 2 * power);
    }
    metric_finish(job, made);
    return made;
}

const metric *metric_of_covariance(job *job, const double *rows, size_t dimension) {
    return metric_of_matrix(job, rows, dimension, 0.5);
}

const metric *metric_of_precision(job *job, const double *rows, size_t dimension) {
    return metric_of_matrix(job, rows, dimension, -0.5);
}

void metric_colour(const metric *metric, const double *whitened, double *move) {
    metric_stretch(metric, whitened, move);
    for (size_t i = 0; i < metric->stride; i += VECTOR_LANES)
        LANES(move, i) *= LANES(metric->scales, i);
}

VECTORISED void metric_whiten(const metric *metric, const double *from, const double *to,
                              double *whitened) {
    size_t stride = metric->stride;
    for (size_t i = 0; i < metric->dimension; i++)
        whitened[i] = (to[i] - from[i]) / metric->scales[i];
    for (size_t k = 0; k < metric->rank; k++) {
        const double *direction = metric->directions + k * stride;
        double shrink = -metric->stretches[k] / (1 + metric->stretches[k]);
        vector_add_scaled(whitened, shrink * vector_dot(direction, whitened, stride), direction,
                          stride);
    }
}

void metric_widths(const metric *metric, double *widths) {
    metric_variances(metric, widths);
    for (size_t i = 0; i < metric->dimension; i++)
        widths[i] = sqrt(widths[i]);
}

double metric_log_volume(const metric *metric) {
    double total = 0;
    for (size_t i = 0; i < metric->dimension; i++)
        total += log(metric->scales[i]);
    for (size_t k = 0; k < metric->rank; k++)
        total += log1p(metric->stretches[k]);
    return total;
}
