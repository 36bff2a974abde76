#include "runtime/sampling/metric_fit.h"

#include "runtime/sampling/directions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_SCALE 1e-50
#define GREATEST_SCALE 1e50
enum { LEAST_SEARCH = 8 };

double metric_fit_scale(double draw_squares, double gradient_squares, double old_scale) {
    if (!(draw_squares > 0) || !isfinite(draw_squares + gradient_squares))
        return old_scale;
    /* Where the density is flat or linear, the draws' own reach is all that is known. */
    double scale =
        fmin(sqrt(sqrt(draw_squares / gradient_squares)), 10 * fmax(old_scale, sqrt(draw_squares)));
    return fmin(fmax(scale, LEAST_SCALE), GREATEST_SCALE);
}

/* Returns the mean variance that is left, which is 1 for independent normal elements. */
static double fit_scales(job *scratch, sample *sample, double *scales) {
    const double *of_draws = sample_squares(scratch, sample, sample->coordinates);
    const double *of_gradients = sample_squares(scratch, sample, sample->gradients);
    double *inverses = vectors_new(scratch, 1, sample->stride), total = 0;
    double count = (double)sample->count;
    for (size_t i = 0; i < sample->dimension; i++) {
        scales[i] = metric_fit_scale(of_draws[i] / count, of_gradients[i] / count, 1);
        inverses[i] = 1 / scales[i];
        total += of_draws[i] * inverses[i] * inverses[i] + of_gradients[i] * scales[i] * scales[i];
    }
    for (size_t row = 0; row < sample->count; row++)
        for (size_t i = 0; i < sample->stride; i += VECTOR_LANES) {
            LANES(sample->coordinates, row * sample->stride + i) *= LANES(inverses, i);
            LANES(sample->gradients, row * sample->stride + i) *= LANES(scales, i);
        }
    return total / (2 * count * (double)sample->dimension);
}

/* What the held-out draws say of one direction. */
typedef struct {
    const double *direction;
    double width, stiffness; /* The variances of the draws and of the gradients along it. */
    double log_stretch;      /* Zero if it is within the noise. */
} candidate;

VECTORISED static candidate judge(const sample *sample, const double *direction) {
    double count = (double)(sample->count - sample->training_count);
    double width = 0, stiffness = 0, product = 0;
    for (size_t row = sample->training_count; row < sample->count; row++) {
        size_t stride = sample->stride;
        double along = vector_dot(direction, sample->coordinates + row * stride, stride);
        double slope = vector_dot(direction, sample->gradients + row * stride, stride);
        width += along * along / count;
        stiffness += slope * slope / count;
        product += along * slope / count;
    }
    double log_stretch = 0.25 * log(width / stiffness);
    /* Noise that the draws share with their gradients cancels in the ratio. */
    double noise = 0.5 * sqrt(fmax(1 - product * product / (width * stiffness), 0) / count);
    bool is_clear = isfinite(log_stretch) && fabs(log_stretch) > 2 * noise;
    return (candidate){direction, width, stiffness, is_clear ? log_stretch : 0};
}

static int by_falling_stretch(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    if (fabs(a->log_stretch) != fabs(b->log_stretch))
        return fabs(a->log_stretch) < fabs(b->log_stretch) ? 1 : -1;
    return (a->direction > b->direction) - (a->direction < b->direction);
}

/* Steps for each effective draw, up to a constant, if the first candidates are stretched: the
 * widest direction sets a trajectory's length, and the stiff ones together set its step. */
static double steps_needed(const candidate *candidates, size_t count, size_t rank) {
    double widest = 1, excess = 0;
    for (size_t k = 0; k < count; k++) {
        double variance = k < rank ? exp(2 * candidates[k].log_stretch) : 1;
        double stiffness = candidates[k].stiffness * variance;
        widest = fmax(widest, candidates[k].width / variance);
        excess += (stiffness - 1) * (stiffness - 1);
    }
    return sqrt(widest * (1 + sqrt(excess)));
}

static size_t choose_rank(const candidate *candidates, size_t count, size_t dimension,
                          double step_cost) {
    size_t best = 0;
    double least_effort = INFINITY;
    for (size_t rank = 0; rank <= count; rank++) {
        if (rank > 0 && candidates[rank - 1].log_stretch == 0)
            break;
        double effort =
            steps_needed(candidates, count, rank) * (step_cost + metric_cost(dimension, rank));
        if (effort < least_effort) {
            least_effort = effort;
            best = rank;
        }
    }
    return best;
}

/* Fewer directions than draws, since a covariance from fewer draws is singular. */
static size_t search_size(const sample *sample, double allowance) {
    size_t dimension = sample->dimension;
    if (3 * dimension <= 2 * sample->training_count &&
        (dimension <= 2 * LEAST_SEARCH || directions_cost(sample, dimension) <= allowance))
        return dimension;
    size_t most = MIN(dimension, sample->training_count / 2), size = MIN(most, LEAST_SEARCH);
    while (size < most && directions_cost(sample, size + 1) <= allowance)
        size++;
    return size;
}

metric metric_fit(job *job, struct job *scratch, sample *sample, metric_budget budget) {
    size_t dimension = sample->dimension, stride = sample->stride;
    double *scales = vectors_new(scratch, 1, stride);
    bool is_finite = isfinite(fit_scales(scratch, sample, scales));
    size_t count = is_finite && dimension > 1 ? search_size(sample, budget.allowance) : 0;
    const double *directions = count ? directions_find(scratch, sample, count) : NULL;
    if (!directions)
        count = 0;

    candidate *candidates = JOB_ARRAY(scratch, candidate, count);
    for (size_t k = 0; k < count; k++)
        candidates[k] = judge(sample, directions + k * stride);
    qsort(candidates, count, sizeof *candidates, by_falling_stretch);
    size_t rank = choose_rank(candidates, count, dimension, budget.step_cost);

    metric fitted = metric_new(job, dimension, rank);
    memcpy(fitted.scales, scales, stride * sizeof *scales);
    for (size_t k = 0; k < rank; k++) {
        memcpy(fitted.directions + k * stride, candidates[k].direction, stride * sizeof(double));
        fitted.stretches[k] = expm1(candidates[k].log_stretch);
    }
    metric_finish(job, &fitted);
    return fitted;
}
