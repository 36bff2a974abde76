/* Laplace's method: the precision is minus the Hessian, and the mass is the peak density times the
 * volume of that normal. The estimates only shape proposals, so an error costs only efficiency. */
#include "runtime/tempering/mode.h"

#include "runtime/chain/derivatives.h"
#include "runtime/chain/metric_matrix.h"

#include <math.h>
#include <string.h>

enum { MOST_MEASUREMENTS = 6, VALLEY_POINTS = 9 };
/* The curvature is averaged over this share of the width, since the exact one misses a kink. */
#define DIFFERENCE 0.1
/* In log density. Chains cross a shallower valley by themselves. */
#define VALLEY_DEPTH 1.0

/* The slopes are the gradient averaged across the centre. */
static bool find_precision(chain *chain, const mode *mode, const double *scales, double *rows,
                           double *slopes) {
    size_t dimension = chain->model->dimension, stride = chain->stride;
    point *trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    double *unit = memset(chain->scratch[0], 0, stride * sizeof *unit), *column = chain->scratch[1];
    memset(rows, 0, dimension * stride * sizeof *rows);
    for (size_t i = 0; i < dimension; unit[i++] = 0) {
        unit[i] = 1;
        if (!derivative_across(chain, mode->centre, unit, DIFFERENCE * scales[i], trial, column))
            return false;
        slopes[i] = trial->gradient[i] - DIFFERENCE * scales[i] * column[i];
        for (size_t j = 0; j < dimension; j++) {
            rows[i * stride + j] -= column[j] / 2;
            rows[j * stride + i] -= column[j] / 2;
        }
    }
    return true;
}

/* Newton's step is short at a peak, and not where a climb has merely stalled. */
static bool is_level(chain *chain, const metric *shape, double *slopes) {
    for (size_t i = 0; i < shape->dimension; i++)
        slopes[i] *= shape->scales[i];
    metric_stretch(shape, slopes, chain->scratch[0]);
    return vector_dot(chain->scratch[0], chain->scratch[0], chain->stride) < 1;
}

void mode_measure(job *job, chain *chain, mode *mode) {
    size_t dimension = chain->model->dimension, stride = chain->stride;
    double *rows = JOB_BLOCK(job, double, dimension *stride);
    double *scales = vectors_new(job, 2, stride), *slopes = scales + stride;
    memcpy(scales, mode->widths, dimension * sizeof *scales);
    bool is_measured = false;
    for (int pass = 0; pass < MOST_MEASUREMENTS && !is_measured; pass++) {
        bool is_finite = find_precision(chain, mode, scales, rows, slopes);
        is_measured = is_finite;
        /* Differences that reach beyond the peak say little about it, so they are narrowed. */
        for (size_t i = 0; i < dimension; i++) {
            double curvature = is_finite ? rows[i * stride + i] : 0;
            bool is_peak = curvature > 0 && slopes[i] * slopes[i] < curvature;
            double scale = is_peak ? 1 / sqrt(curvature) : scales[i] / 10;
            is_measured &= scale > scales[i] / 4;
            scales[i] = fmin(scale, scales[i]);
        }
    }
    const metric *shape = is_measured ? metric_of_precision(job, rows, dimension) : NULL;
    job_block_free(job, rows);
    if (!shape || !is_level(chain, shape, slopes))
        return;
    mode->shape = shape;
    mode->log_mass = mode->lp + metric_log_volume(shape);
    metric_widths(shape, mode->widths);
}

bool mode_holds(const mode *mode, const point *point, size_t dimension) {
    if (point->lp > mode->lp + 1)
        return false;
    double room = 0.1 + 0.1 * (double)dimension;
    for (size_t i = 0; i < dimension && room > 0; i++) {
        double distance = (point->position[i] - mode->centre[i]) / mode->widths[i];
        room -= distance * distance;
    }
    return room > 0;
}

bool mode_is_apart(chain *chain, const mode *first, const mode *second) {
    point *between = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    const double *from = first->centre, *to = second->centre;
    for (int k = 1; k <= VALLEY_POINTS; k++) {
        for (size_t i = 0; i < chain->stride; i++)
            between->position[i] = from[i] + k / (VALLEY_POINTS + 1.0) * (to[i] - from[i]);
        if (!chain_try(chain, between) || between->lp < fmin(first->lp, second->lp) - VALLEY_DEPTH)
            return true;
    }
    return false;
}

void mode_transfer_list(archive *archive, mode_list *modes, size_t dimension) {
    size_t count = archive_length(archive, modes->count, 2 * dimension + 5);
    for (size_t k = 0; k < count; k++) {
        if (archive->is_loading) {
            double *vectors = vectors_new(archive->job, 2, vector_stride(dimension));
            LIST_PUSH(archive->job, *modes,
                      (mode){.centre = vectors, .widths = vectors + vector_stride(dimension)});
        }
        mode *mode = &modes->items[k];
        archive_reals(archive, (double *)mode->centre, dimension);
        archive_reals(archive, mode->widths, dimension);
        archive_real(archive, &mode->lp);
        archive_real(archive, &mode->log_mass);
        archive_real(archive, &mode->weight);
        archive_real(archive, &mode->log_height);
        mode->shape = metric_transfer(archive, mode->shape, dimension);
        archive_require(archive, mode->shape || mode->log_mass == -INFINITY);
    }
}
