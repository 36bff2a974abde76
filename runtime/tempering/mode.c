/* Laplace's method: the precision is minus the Hessian, and the mass is the peak density times the
 * volume of that normal. The estimates only shape proposals, so an error costs only efficiency. */
#include "runtime/tempering/mode.h"

#include "runtime/chain/metric_matrix.h"

#include <math.h>
#include <string.h>

enum { MOST_MEASUREMENTS = 6, VALLEY_POINTS = 9 };
/* The finite-difference step, as a share of the width. It is wide enough to see past a kink. */
#define DIFFERENCE 0.1
/* In log density. Chains cross a shallower valley by themselves. */
#define VALLEY_DEPTH 1.0

/* Evaluates a point on the line through two others. NULL if the model refuses it. */
static point *probe(chain *chain, const double *from, const double *to, double share) {
    point *trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    for (size_t i = 0; i < chain->stride; i++)
        trial->position[i] = from[i] + share * (to[i] - from[i]);
    return chain_try(chain, trial) ? trial : NULL;
}

/* Central differences of the gradient. The slopes are the gradient averaged across the centre. */
static bool find_precision(chain *chain, const mode *mode, const double *scales, double *rows,
                           double *slopes) {
    size_t dimension = chain->model->dimension, stride = chain->stride;
    double *moved = chain->scratch[0];
    memset(rows, 0, dimension * stride * sizeof *rows);
    for (size_t i = 0; i < dimension; i++) {
        memcpy(moved, mode->centre, stride * sizeof *moved);
        moved[i] += DIFFERENCE * scales[i];
        slopes[i] = 0;
        for (int side = -1; side <= 1; side += 2) {
            const point *near = probe(chain, mode->centre, moved, side);
            if (!near)
                return false;
            slopes[i] += near->gradient[i] / 2;
            for (size_t j = 0; j < dimension; j++) {
                double part = -side * near->gradient[j] / (4 * DIFFERENCE * scales[i]);
                rows[i * stride + j] += part;
                rows[j * stride + i] += part;
            }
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
    for (int k = 1; k <= VALLEY_POINTS; k++) {
        const point *between =
            probe(chain, first->centre, second->centre, k / (VALLEY_POINTS + 1.0));
        if (!between || between->lp < fmin(first->lp, second->lp) - VALLEY_DEPTH)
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
