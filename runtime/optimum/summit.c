#include "runtime/optimum/summit.h"

#include "base/blas.h"

#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { MOST_NEWTON_STEPS = 8, MOST_HALVINGS = 10, MOST_SHRINKS = 4 };

/* In standard errors: the step of a difference, and the distance at which curvature is checked. */
#define DIFFERENCE_STEP 1e-4
#define CHECKED_DISTANCE 0.03
/* Differences cannot tell a smaller eigenvalue from zero. */
#define LEAST_CURVATURE 1e-9
/* The squares of distances from the top, in standard errors. */
#define POLISHED 1e-10
#define NEAR_ENOUGH 1e-5

void summit_check(const summit *summit) {
    chain *chain = summit->chain;
    if (chain_must_stop(chain))
        job_fail(summit->job, "%s",
                 chain->has_failed ? chain->model->explain(chain->work) : "interrupted");
}

/* Evaluates the density so far along a direction, and returns NULL if the model refuses. The point
 * lasts until the next visit. */
static point *summit_visit(summit *summit, const double *direction, double length) {
    chain *chain = summit->chain;
    point *there = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    for (size_t i = 0; i < summit->dimension; i++)
        there->position[i] = chain->here->position[i] + length * direction[i];
    bool is_valid = chain_evaluate(chain, there);
    summit_check(summit);
    return is_valid ? there : NULL;
}

double summit_drop(summit *summit, const double *direction, double length) {
    const point *there = summit_visit(summit, direction, length);
    return there ? summit->chain->here->lp - there->lp : INFINITY;
}

static axis_kind classify(summit *summit, const double *standard_error) {
    double expected = CHECKED_DISTANCE * CHECKED_DISTANCE / 2, reach = 0;
    double ahead = summit_drop(summit, standard_error, CHECKED_DISTANCE);
    double behind = summit_drop(summit, standard_error, -CHECKED_DISTANCE);
    double ratio = (ahead + behind) / (2 * expected);
    if (ratio > 0.7 && ratio < 1.5)
        return AXIS_CURVED;
    for (size_t i = 0; i < summit->dimension; i++)
        reach = fmax(reach, CHECKED_DISTANCE * fabs(standard_error[i]));
    return reach > 1 ? AXIS_LEVEL : AXIS_ROUGH;
}

static bool differentiate(summit *summit, const double *unit, double step, double *row) {
    memset(row, 0, summit->dimension * sizeof *row);
    for (int side = -1; side <= 1; side += 2) {
        const point *there = summit_visit(summit, unit, side * step);
        if (!there)
            return false;
        for (size_t j = 0; j < summit->dimension; j++)
            row[j] -= side * there->gradient[j] / (2 * step);
    }
    return true;
}

/* Fills a row of minus the Hessian, with a step that suits the coordinate's own scale. */
static axis_kind measure_coordinate(summit *summit, size_t i, double *unit) {
    double *row = summit->hessian + i * summit->dimension, at = summit->chain->here->position[i];
    double step = 1e-5 * (1 + fabs(at));
    bool is_measured = false;
    unit[i] = 1;
    for (int tries = 0; tries < MOST_SHRINKS && (step = (at + step) - at) > 0; tries++) {
        is_measured = differentiate(summit, unit, step, row);
        if (is_measured && !(step * sqrt(row[i]) > 10 * DIFFERENCE_STEP))
            break;
        step = is_measured ? DIFFERENCE_STEP / sqrt(row[i]) : step / 100;
    }
    if (!is_measured)
        return AXIS_ROUGH;
    if (!(row[i] > 0))
        return fabs(summit->chain->here->gradient[i]) + fabs(row[i]) < 1e-6 ? AXIS_LEVEL
                                                                            : AXIS_ROUGH;
    unit[i] = summit->scales[i] = 1 / sqrt(row[i]);
    return classify(summit, unit);
}

/* The first axes become the eigenvectors of the Hessian in the curved coordinates. */
static void find_principal_axes(summit *summit, size_t count) {
    size_t dimension = summit->dimension, *kept = summit->coordinates;
    double *matrix = JOB_BLOCK(summit->job, double, (count * count));
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; b < count; b++)
            matrix[a * count + b] = (summit->hessian[kept[a] * dimension + kept[b]] +
                                     summit->hessian[kept[b] * dimension + kept[a]]) /
                                    2 * summit->scales[kept[a]] * summit->scales[kept[b]];
    blas_require(summit->job);
    int status = LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'U', (int)count, matrix, (int)count,
                                summit->curvatures);
    job_require_memory(summit->job, status != LAPACK_WORK_MEMORY_ERROR);
    if (status)
        job_fail(summit->job, "error: the Hessian's eigenvalues could not be found");
    for (size_t k = 0; k < count; k++) {
        axis *each = &summit->axes[k];
        double curvature = summit->curvatures[k];
        bool is_curved = curvature > LEAST_CURVATURE;
        memset(each->direction, 0, dimension * sizeof(double));
        for (size_t a = 0; a < count; a++)
            each->direction[kept[a]] =
                matrix[k * count + a] * summit->scales[kept[a]] / (is_curved ? sqrt(curvature) : 1);
        each->kind = curvature < -1e-4 ? AXIS_ROUGH : AXIS_LEVEL;
        if (is_curved)
            each->kind = classify(summit, each->direction);
    }
    job_block_free(summit->job, matrix);
}

static void survey(summit *summit) {
    size_t curved_count = 0, last = summit->dimension;
    for (size_t i = 0; i < summit->dimension; i++) {
        axis *spare = &summit->axes[last - 1];
        memset(spare->direction, 0, summit->dimension * sizeof(double));
        spare->kind = measure_coordinate(summit, i, spare->direction);
        if (spare->kind == AXIS_CURVED)
            summit->coordinates[curved_count++] = i;
        else
            last--;
    }
    if (curved_count)
        find_principal_axes(summit, curved_count);
}

/* Returns the square of the step's length in standard errors. */
static double newton_step(const summit *summit, double *step) {
    size_t stride = summit->chain->stride;
    double square = 0;
    memset(step, 0, stride * sizeof *step);
    for (const axis *each = summit->axes; each < summit->axes + summit->dimension; each++) {
        if (each->kind != AXIS_CURVED)
            continue;
        double slope = vector_dot(each->direction, summit->chain->here->gradient, stride);
        vector_add_scaled(step, slope, each->direction, stride);
        square += slope * slope;
    }
    return square;
}

/* The last steps gain less than the density's rounding error. */
static bool advance(summit *summit, const double *step) {
    double lowest = summit->chain->here->lp - 1e-13 * fabs(summit->chain->here->lp);
    for (int halvings = 0; halvings < MOST_HALVINGS; halvings++) {
        point *there = summit_visit(summit, step, ldexp(1, -halvings));
        if (there && there->lp >= lowest) {
            summit->chain->here = there;
            return true;
        }
    }
    return false;
}

bool summit_polish(summit *summit) {
    job *job = summit->job;
    size_t dimension = summit->dimension, stride = summit->chain->stride;
    summit->hessian = JOB_ARRAY(job, double, (dimension * dimension));
    summit->scales = JOB_ARRAY(job, double, dimension);
    summit->curvatures = JOB_ARRAY(job, double, dimension);
    summit->coordinates = JOB_ARRAY(job, size_t, dimension);
    summit->axes = JOB_ARRAY(job, axis, dimension);
    double *step = vectors_new(job, dimension + 1, stride);
    for (size_t k = 0; k < dimension; k++)
        summit->axes[k].direction = step + (k + 1) * stride;
    for (int count = 1;; count++) {
        survey(summit);
        double square = newton_step(summit, step);
        if (count == MOST_NEWTON_STEPS || !advance(summit, step) || square < POLISHED)
            return square < NEAR_ENOUGH;
    }
}
