#include "runtime/optimum/newton.h"

#include "runtime/chain/derivatives.h"
#include "runtime/optimum/estimation.h"

#include <math.h>
#include <string.h>

enum { MOST_NEWTON_STEPS = 8, MOST_HALVINGS = 10 };

/* In standard errors: the distance at which curvature is checked. */
#define CHECKED_DISTANCE 0.03
/* A Hessian that comes from differences cannot tell a smaller eigenvalue from zero. */
#define LEAST_CURVATURE 1e-9
/* The squares of distances from the top, in standard errors. */
#define POLISHED 1e-10
#define NEAR_ENOUGH 1e-5

point *newton_visit(newton_state *newton, const double *direction, double length) {
    chain *chain = newton->chain;
    point *there = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    for (size_t i = 0; i < newton->dimension; i++)
        there->position[i] = chain->here->position[i] + length * direction[i];
    bool is_valid = chain_evaluate(chain, there);
    estimation_check(newton->job, chain);
    return is_valid ? there : NULL;
}

double newton_drop(newton_state *newton, const double *direction, double length) {
    const point *there = newton_visit(newton, direction, length);
    return there ? newton->chain->here->lp - there->lp : INFINITY;
}

static axis_kind classify(newton_state *newton, const double *standard_error) {
    double expected = CHECKED_DISTANCE * CHECKED_DISTANCE / 2, reach = 0;
    double ahead = newton_drop(newton, standard_error, CHECKED_DISTANCE);
    double behind = newton_drop(newton, standard_error, -CHECKED_DISTANCE);
    double ratio = (ahead + behind) / (2 * expected);
    if (ratio > 0.7 && ratio < 1.5)
        return AXIS_CURVED;
    for (size_t i = 0; i < newton->dimension; i++)
        reach = fmax(reach, CHECKED_DISTANCE * fabs(standard_error[i]));
    return reach > 1 ? AXIS_LEVEL : AXIS_IRREGULAR;
}

/* Right on a corner the slope and the curvature are zero too, but the density falls both ways. */
static bool is_level(newton_state *newton, size_t i, const double *unit) {
    const point *here = newton->chain->here;
    double length = 1e-3 * (1 + fabs(here->position[i]));
    return fabs(here->gradient[i]) + fabs(newton->hessian[i * newton->chain->stride + i]) < 1e-6 &&
           fmin(newton_drop(newton, unit, length), newton_drop(newton, unit, -length)) < 1e-6;
}

/* Fills a row of minus the Hessian. */
static axis_kind measure_coordinate(newton_state *newton, size_t i, double *unit) {
    chain *chain = newton->chain;
    point *trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    double *row = newton->hessian + i * chain->stride;
    unit[i] = -1;
    bool is_measured = derivative_of_gradient(chain, chain->here, unit, trial, row);
    estimation_check(newton->job, chain);
    unit[i] = 1;
    if (!is_measured)
        return AXIS_IRREGULAR;
    if (!(row[i] > 0))
        return is_level(newton, i, unit) ? AXIS_LEVEL : AXIS_IRREGULAR;
    unit[i] = newton->scales[i] = 1 / sqrt(row[i]);
    return classify(newton, unit);
}

/* The first axes become the eigenvectors of the Hessian in the curved coordinates. */
static void find_principal_axes(newton_state *newton, size_t count) {
    size_t dimension = newton->dimension, stride = newton->chain->stride,
           *kept = newton->coordinates;
    double *matrix = JOB_BLOCK(newton->job, double, (count * count));
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; b < count; b++)
            matrix[a * count + b] = (newton->hessian[kept[a] * stride + kept[b]] +
                                     newton->hessian[kept[b] * stride + kept[a]]) /
                                    2 * newton->scales[kept[a]] * newton->scales[kept[b]];
    estimation_diagonalise(newton->job, matrix, count, newton->curvatures);
    for (size_t k = 0; k < count; k++) {
        principal_axis *each = &newton->axes[k];
        double curvature = newton->curvatures[k];
        bool is_curved = curvature > LEAST_CURVATURE;
        memset(each->direction, 0, dimension * sizeof(double));
        for (size_t a = 0; a < count; a++)
            each->direction[kept[a]] =
                matrix[k * count + a] * newton->scales[kept[a]] / (is_curved ? sqrt(curvature) : 1);
        each->kind = curvature < -1e-4 ? AXIS_IRREGULAR : AXIS_LEVEL;
        if (is_curved)
            each->kind = classify(newton, each->direction);
    }
    job_block_free(newton->job, matrix);
}

static void finder(newton_state *newton) {
    size_t curved_count = 0, last = newton->dimension;
    for (size_t i = 0; i < newton->dimension; i++) {
        principal_axis *spare = &newton->axes[last - 1];
        memset(spare->direction, 0, newton->dimension * sizeof(double));
        spare->kind = measure_coordinate(newton, i, spare->direction);
        if (spare->kind == AXIS_CURVED)
            newton->coordinates[curved_count++] = i;
        else
            last--;
    }
    if (curved_count)
        find_principal_axes(newton, curved_count);
}

/* Returns the square of the step's length in standard errors. */
static double newton_step(const newton_state *newton, double *step) {
    size_t stride = newton->chain->stride;
    double square = 0;
    memset(step, 0, stride * sizeof *step);
    for (const principal_axis *each = newton->axes; each < newton->axes + newton->dimension;
         each++) {
        if (each->kind != AXIS_CURVED)
            continue;
        double slope = vector_dot(each->direction, newton->chain->here->gradient, stride);
        vector_add_scaled(step, slope, each->direction, stride);
        square += slope * slope;
    }
    return square;
}

/* The last steps gain less than the density's rounding error. */
static bool advance(newton_state *newton, const double *step) {
    double lowest = newton->chain->here->lp - 1e-13 * fabs(newton->chain->here->lp);
    for (int halvings = 0; halvings < MOST_HALVINGS; halvings++) {
        point *there = newton_visit(newton, step, ldexp(1, -halvings));
        if (there && there->lp >= lowest) {
            newton->chain->here = there;
            return true;
        }
    }
    return false;
}

bool newton_polish(newton_state *newton) {
    job *job = newton->job;
    size_t dimension = newton->dimension, stride = newton->chain->stride;
    newton->hessian = vectors_new(job, dimension, stride);
    newton->scales = JOB_ARRAY(job, double, dimension);
    newton->curvatures = JOB_ARRAY(job, double, dimension);
    newton->coordinates = JOB_ARRAY(job, size_t, dimension);
    newton->axes = JOB_ARRAY(job, principal_axis, dimension);
    double *step = vectors_new(job, dimension + 1, stride);
    for (size_t k = 0; k < dimension; k++)
        newton->axes[k].direction = step + (k + 1) * stride;
    for (int count = 1;; count++) {
        finder(newton);
        double square = newton_step(newton, step);
        if (count == MOST_NEWTON_STEPS || !advance(newton, step) || square < POLISHED)
            return square < NEAR_ENOUGH;
    }
}
