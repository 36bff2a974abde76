#include "runtime/chain/metric.h"

#include <string.h>

metric metric_new(job *job, size_t dimension, size_t rank) {
    size_t stride = vector_stride(dimension);
    metric made = {.dimension = dimension,
                   .stride = stride,
                   .rank = rank,
                   .scales = vectors_new(job, 1, stride),
                   .directions = vectors_new(job, rank, stride),
                   .stretches = JOB_ARRAY(job, double, rank)};
    vector_fill(made.scales, dimension, 1);
    return made;
}

static bool is_cheaper_dense(size_t dimension, size_t rank) {
    return rank > 0 && 3 * rank >= dimension;
}

double metric_cost(size_t dimension, size_t rank) {
    /* Vector instructions do several of these multiplications in the time of one scalar one. */
    size_t passes = is_cheaper_dense(dimension, rank) ? dimension : 3 * rank;
    return 2.0 * (double)passes * (double)vector_stride(dimension) / VECTOR_LANES;
}

VECTORISED void metric_finish(job *job, metric *metric) {
    size_t stride = metric->stride;
    if (!is_cheaper_dense(metric->dimension, metric->rank))
        return;
    metric->dense = vectors_new(job, stride, stride);
    for (size_t i = 0; i < metric->dimension; i++) {
        double *row = metric->dense + i * stride;
        row[i] = 1;
        for (size_t k = 0; k < metric->rank; k++) {
            const double *direction = metric->directions + k * stride;
            vector_add_scaled(row, metric->stretches[k] * direction[i], direction, stride);
        }
    }
}

static void stretch_dense(const metric *metric, const double *in, double *out) {
    size_t stride = metric->stride;
    for (size_t i = 0; i < stride; i += VECTOR_LANES) {
        /* Separate sums let the additions overlap. */
        lanes first = {0}, second = {0}, third = {0}, fourth = {0};
        for (size_t j = 0; j < stride; j += 4) {
            const double *rows = metric->dense + j * stride + i;
            first += in[j] * LANES(rows, 0);
            second += in[j + 1] * LANES(rows, stride);
            third += in[j + 2] * LANES(rows, 2 * stride);
            fourth += in[j + 3] * LANES(rows, 3 * stride);
        }
        LANES(out, i) = (first + second) + (third + fourth);
    }
}

VECTORISED void metric_stretch(const metric *metric, const double *in, double *out) {
    if (metric->dense) {
        stretch_dense(metric, in, out);
        return;
    }
    size_t stride = metric->stride;
    memcpy(out, in, stride * sizeof *out);
    for (size_t k = 0; k < metric->rank; k++) {
        const double *direction = metric->directions + k * stride;
        vector_add_scaled(out, metric->stretches[k] * vector_dot(direction, in, stride), direction,
                          stride);
    }
}

void metric_variances(const metric *metric, double *variances) {
    for (size_t i = 0; i < metric->dimension; i++) {
        double square = 1;
        for (size_t k = 0; k < metric->rank; k++) {
            double part = metric->directions[k * metric->stride + i];
            square += metric->stretches[k] * (2 + metric->stretches[k]) * part * part;
        }
        variances[i] = square * metric->scales[i] * metric->scales[i];
    }
}

const char *metric_name(const metric *metric) {
    if (metric->dense)
        return "dense";
    return metric->rank ? "low-rank" : "diagonal";
}

const metric *metric_transfer(archive *archive, const metric *shared, size_t dimension) {
    const void *known = shared;
    if (!archive_reference(archive, &known))
        return known;
    size_t rank = archive_length(archive, shared ? shared->rank : 0, dimension + 1);
    bool is_dense = archive_number(archive, shared && shared->dense, 1);
    archive_require(archive, rank <= dimension);
    metric *made = (metric *)shared;
    if (archive->is_loading || !made) {
        made = JOB_NEW(archive->job, metric);
        *made = metric_new(archive->job, dimension, rank);
    }
    archive_share(archive, made);
    archive_reals(archive, made->scales, dimension);
    archive_reals(archive, made->stretches, rank);
    for (size_t k = 0; k < rank; k++)
        archive_reals(archive, made->directions + k * made->stride, dimension);
    if (archive->is_loading && is_dense)
        metric_finish(archive->job, made);
    return made;
}
