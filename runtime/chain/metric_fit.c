/* The best diagonal scale is (Var(draw) / Var(gradient))^(1/4). Low-rank directions are found on
 * training draws and judged on held-out ones, so that noise is not fitted. Any metric gives exact
 * sampling; it affects only the cost. */
#include "runtime/chain/metric_fit.h"

#include "runtime/chain/directions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_SCALE 1e-50
#define GREATEST_SCALE 1e50
enum { LEAST_SEARCH = 8, FIRST_LOOK = 6 };

double metric_fit_scale(double draw_squares, double gradient_squares, double old_scale) {
    if (!(draw_squares > 0) || !isfinite(draw_squares + gradient_squares))
        return old_scale;
    /* Where the density is flat or linear, only the spread of the draws limits the scale. */
    double scale =
        fmin(sqrt(sqrt(draw_squares / gradient_squares)), 10 * fmax(old_scale, sqrt(draw_squares)));
    return fmin(fmax(scale, LEAST_SCALE), GREATEST_SCALE);
}

/* Multiplies the scales by the factors, and whitens the sample to match. */
VECTORISED static void rescale(warmup_sample *sample, double *scales, const double *factors) {
    for (size_t i = 0; i < sample->dimension; i++)
        scales[i] *= factors[i];
    for (size_t row = 0; row < sample->count; row++)
        for (size_t i = 0; i < sample->stride; i += VECTOR_LANES) {
            LANES(sample->coordinates, row * sample->stride + i) /= LANES(factors, i);
            LANES(sample->gradients, row * sample->stride + i) *= LANES(factors, i);
        }
}

/* What the held-out draws say of one direction. */
typedef struct {
    const double *direction;
    double width, stiffness; /* The variances of the draws and of the gradients along it. */
    double log_stretch;      /* Zero if it is within the noise. */
} direction_candidate;

VECTORISED static direction_candidate judge(const warmup_sample *sample, const double *direction) {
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
    bool is_clear = isfinite(log_stretch) && fabs(log_stretch) > 1.5 * noise;
    return (direction_candidate){direction, width, stiffness, is_clear ? log_stretch : 0};
}

static int by_falling_stretch(const void *first, const void *second) {
    const direction_candidate *a = first, *b = second;
    if (fabs(a->log_stretch) != fabs(b->log_stretch))
        return fabs(a->log_stretch) < fabs(b->log_stretch) ? 1 : -1;
    return (a->direction > b->direction) - (a->direction < b->direction);
}

/* Steps for each effective draw, up to a constant, if the first candidates are stretched: the
 * widest direction sets a trajectory's length, and the stiff ones together set its step. */
static double steps_needed(const direction_candidate *candidates, size_t count, size_t rank) {
    double widest = 1, excess = 0;
    for (size_t k = 0; k < count; k++) {
        double variance = k < rank ? exp(2 * candidates[k].log_stretch) : 1;
        double stiffness = candidates[k].stiffness * variance;
        widest = fmax(widest, candidates[k].width / variance);
        excess += (stiffness - 1) * (stiffness - 1);
    }
    return sqrt(widest * (1 + sqrt(excess)));
}

static size_t choose_rank(const direction_candidate *candidates, size_t count, size_t dimension,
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
static size_t search_size(const warmup_sample *sample, double allowance) {
    size_t dimension = sample->dimension;
    if (3 * dimension <= 2 * sample->training_count &&
        (dimension <= 2 * LEAST_SEARCH || directions_cost(sample, dimension) <= allowance))
        return dimension;
    size_t most = MIN(dimension, sample->training_count / 2), size = MIN(most, LEAST_SEARCH);
    while (size < most && directions_cost(sample, size + 1) <= allowance)
        size++;
    return size;
}

typedef struct {
    const direction_candidate *best_first;
    size_t rank;
} direction_choice;

static direction_choice choose_directions(job *scratch, const warmup_sample *sample, size_t count,
                                          double step_cost) {
    const double *directions = count > 1 ? directions_find(scratch, sample, count) : NULL;
    if (!directions)
        return (direction_choice){0};
    direction_candidate *candidates = JOB_ARRAY(scratch, direction_candidate, count);
    for (size_t k = 0; k < count; k++)
        candidates[k] = judge(sample, directions + k * sample->stride);
    qsort(candidates, count, sizeof *candidates, by_falling_stretch);
    return (direction_choice){candidates,
                              choose_rank(candidates, count, sample->dimension, step_cost)};
}

/* Each element's sum of squares over the rows, outside the chosen directions. */
VECTORISED static double *remaining_squares(job *scratch, const warmup_sample *sample,
                                            const double *rows, direction_choice chosen) {
    size_t stride = sample->stride;
    double *squares = vectors_new(scratch, 2, stride), *rest = squares + stride;
    for (size_t row = 0; row < sample->count; row++) {
        memcpy(rest, rows + row * stride, stride * sizeof *rest);
        for (size_t k = 0; k < chosen.rank; k++) {
            const double *direction = chosen.best_first[k].direction;
            vector_add_scaled(rest, -vector_dot(direction, rest, stride), direction, stride);
        }
        for (size_t i = 0; i < stride; i += VECTOR_LANES)
            LANES(squares, i) += LANES(rest, i) * LANES(rest, i);
    }
    return squares;
}

/* Fits the scales to what the chosen directions leave, as far as each element lies outside them. */
static void fit_scales(job *scratch, warmup_sample *sample, direction_choice chosen,
                       double *scales) {
    const double *of_draws = remaining_squares(scratch, sample, sample->coordinates, chosen);
    const double *of_gradients = remaining_squares(scratch, sample, sample->gradients, chosen);
    double count = (double)sample->count, *factors = vectors_new(scratch, 1, sample->stride);
    for (size_t i = 0; i < sample->stride; i++) {
        double outside = 1;
        for (size_t k = 0; k < chosen.rank; k++)
            outside -= chosen.best_first[k].direction[i] * chosen.best_first[k].direction[i];
        factors[i] =
            pow(metric_fit_scale(of_draws[i] / count, of_gradients[i] / count, 1), outside);
    }
    rescale(sample, scales, factors);
}

metric metric_fit(job *job, struct job *scratch, warmup_sample *sample, metric_budget budget) {
    size_t dimension = sample->dimension, stride = sample->stride;
    double *scales = metric_new(scratch, dimension, 0).scales;
    fit_scales(scratch, sample, (direction_choice){0}, scales);
    size_t count = search_size(sample, budget.allowance);
    /* A factor that many elements share inflates all their scales, and no few directions could undo
     * that. So a first look finds such factors, and the scales are fitted again without them. */
    if (count < dimension)
        fit_scales(scratch, sample,
                   choose_directions(scratch, sample, MIN(count, FIRST_LOOK), budget.step_cost),
                   scales);
    direction_choice chosen = choose_directions(scratch, sample, count, budget.step_cost);

    metric fitted = metric_new(job, dimension, chosen.rank);
    memcpy(fitted.scales, scales, stride * sizeof *scales);
    for (size_t k = 0; k < chosen.rank; k++) {
        const direction_candidate *kept = &chosen.best_first[k];
        memcpy(fitted.directions + k * stride, kept->direction, stride * sizeof(double));
        fitted.stretches[k] = expm1(kept->log_stretch);
    }
    metric_finish(job, &fitted);
    return fitted;
}
