/* The proximal bundle method (Kiwiel, 1990). Near a top the density lies under each of its tangent
 * planes. Each step maximises the least of those planes, less a quadratic with the curvature of the
 * smooth parts, and then adds the plane at the point that it tried. That maximum bounds what a step
 * can gain, so once it is negligible some mixture of nearby gradients is zero, which is what a top
 * means at a corner. A cliff or a wall gives no such plane, so is never taken for one. A saddle on
 * a ridge has such a mixture too, so a top must also hold against a second climb from nearby. */
#include "runtime/optimum/corner.h"

#include "runtime/optimum/estimation.h"

#include <gsl/gsl_statistics_double.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

enum {
    MOST_PLANES = 400,
    MOST_STEPS = 2000,
    MOST_PIVOTS = 100,
    MOST_HALVINGS = 40,
    MOST_CLIMBS = 5
};
#define NEGLIGIBLE_GAIN 1e-7
/* A step is taken if it gains this share of what the planes allow. */
#define LEAST_SHARE 0.1
/* How far away a second climb starts, and the gain by which it overturns the first. */
#define NUDGE 0.01
#define REAL_GAIN 1e-5
/* As a share of the log density. */
#define ROUNDING 1e-11
#define LEAST_REACH 1e-9
#define NEARLY_BEST 0.9
/* It lets planes that depend on each other be solved for. */
#define RIDGE 1e-12
/* In the scaled Hessian. It keeps steps finite where the density has no curvature. */
#define LEAST_CURVATURE 1e-3
/* Of a plane through the point. Rounding in steeper ones' products would hide a small gain. */
#define STEEPEST 100

/* Slopes and steps are in coordinates in which the quadratic is half the squared length. */
typedef struct {
    newton_state *newton;
    size_t dimension, stride, count;
    double *basis; /* Each row is one of those coordinates, as a direction. */
    double *slopes;
    double *origins, origin_lp[MOST_PLANES]; /* Where each plane touches the density. */
    double *products;                        /* Of each pair of slopes. */
    double gaps[MOST_PLANES];                /* How far each plane lies above the present point. */
    double weights[MOST_PLANES];             /* In the mixture. */
    double reach;                            /* The share of a step that is tried. */
    bool is_dilated;                         /* Since the products were found. */
    double *step, *direction, *system;
} bundle;

static double *slope_of(const bundle *b, size_t plane) {
    return b->slopes + plane * b->stride;
}

static void find_basis(bundle *b, double least_curvature) {
    const newton_state *newton = b->newton;
    size_t count = b->dimension;
    double *matrix = JOB_BLOCK(newton->job, double, (count * count));
    double *scales = JOB_ARRAY(newton->job, double, 2 * count), *curvatures = scales + count;
    for (size_t i = 0; i < count; i++)
        scales[i] = fmin(1 / sqrt(fabs(newton->hessian[i * b->stride + i])),
                         1 + fabs(newton->chain->here->position[i]));
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < count; k++) {
            double entry = newton->hessian[i * b->stride + k] * scales[i] * scales[k];
            matrix[i * count + k] = isfinite(entry) ? entry : 0;
        }
    estimation_diagonalise(newton->job, matrix, count, curvatures);
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < count; i++)
            b->basis[k * b->stride + i] = matrix[k * count + i] * scales[i] /
                                          sqrt(fmax(fabs(curvatures[k]), least_curvature));
    job_block_free(newton->job, matrix);
}

static void find_products(bundle *b, size_t plane, size_t count) {
    for (size_t k = 0; k < count; k++)
        b->products[plane * MOST_PLANES + k] = b->products[k * MOST_PLANES + plane] =
            vector_dot(slope_of(b, plane), slope_of(b, k), b->stride);
}

/* With no room left, it takes the place of the least weighted one. Returns its number. */
static size_t add_plane(bundle *b, const point *origin) {
    bool is_full = b->count == MOST_PLANES;
    size_t plane = is_full ? 0 : b->count++;
    for (size_t k = 0; is_full && k < b->count; k++)
        if (b->weights[k] < b->weights[plane] ||
            (b->weights[k] == b->weights[plane] && b->gaps[k] > b->gaps[plane]))
            plane = k;
    for (size_t k = 0; k < b->dimension; k++)
        slope_of(b, plane)[k] = vector_dot(b->basis + k * b->stride, origin->gradient, b->stride);
    memcpy(b->origins + plane * b->stride, origin->position, b->stride * sizeof(double));
    b->origin_lp[plane] = origin->lp;
    find_products(b, plane, b->count);
    return plane;
}

/* Scales the coordinates along the step, as Shor's space dilation does. */
static void dilate(bundle *b, double factor) {
    const double *along = b->step;
    b->is_dilated = true;
    double change = (factor - 1) / vector_dot(along, along, b->stride);
    for (size_t k = 0; k < b->count; k++)
        vector_add_scaled(slope_of(b, k), change * vector_dot(slope_of(b, k), along, b->stride),
                          along, b->stride);
    memset(b->direction, 0, b->stride * sizeof(double));
    for (size_t k = 0; k < b->dimension; k++)
        vector_add_scaled(b->direction, along[k], b->basis + k * b->stride, b->stride);
    for (size_t k = 0; k < b->dimension; k++)
        vector_add_scaled(b->basis + k * b->stride, change * along[k], b->direction, b->stride);
}

/* The Hessian says nothing of the scale of a density that is made of planes, so the planes set it.
 * One that lies far above the point may be steep, since it says little of the density here. */
static void flatten_planes(bundle *b) {
    for (size_t k = 0; k < b->count; k++) {
        double factor = STEEPEST * (1 + b->gaps[k]) /
                        sqrt(vector_dot(slope_of(b, k), slope_of(b, k), b->stride));
        if (factor < 0.25) {
            memcpy(b->step, slope_of(b, k), b->stride * sizeof(double));
            dilate(b, fmax(factor, 1e-6));
        }
    }
    for (size_t k = 0; b->is_dilated && k < b->count; k++)
        find_products(b, k, k + 1);
    b->is_dilated = false;
}

/* Finds each plane's height at the present mixture's step, and returns the mixture's own. */
static double find_heights(const bundle *b, double *heights) {
    double gain = 0;
    memcpy(heights, b->gaps, b->count * sizeof *heights);
    for (size_t j = 0; j < b->count; j++)
        for (size_t k = 0; b->weights[j] > 0 && k < b->count; k++)
            heights[k] += b->weights[j] * b->products[j * MOST_PLANES + k];
    for (size_t k = 0; k < b->count; k++)
        gain += b->weights[k] * heights[k];
    return gain;
}

/* Moves the weights towards those that level the planes in use and one more, until one of them
 * reaches zero. Returns whether none did. */
static bool level_planes(bundle *b, const double *heights, size_t added) {
    size_t used[MOST_PLANES], count = 0;
    for (size_t k = 0; k < b->count; k++)
        if (b->weights[k] > 0 || k == added)
            used[count++] = k;
    size_t size = count + 1;
    double changes[MOST_PLANES + 1], length = 1;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++)
            b->system[i * size + j] =
                b->products[used[i] * MOST_PLANES + used[j]] * (i == j ? 1 + RIDGE : 1);
        b->system[i * size + count] = b->system[count * size + i] = 1;
        changes[i] = -heights[used[i]];
    }
    b->system[size * size - 1] = changes[count] = 0;
    lapack_int pivots[MOST_PLANES + 1], n = (lapack_int)size;
    if (LAPACKE_dgesv(LAPACK_COL_MAJOR, n, 1, b->system, n, pivots, changes, n))
        return true;
    size_t dropped = SIZE_MAX;
    for (size_t i = 0; i < count; i++)
        if (b->weights[used[i]] + length * changes[i] < 0) {
            length = b->weights[used[i]] / -changes[i];
            dropped = i;
        }
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += changes[i] = i == dropped ? 0 : fmax(b->weights[used[i]] + length * changes[i], 0);
    for (size_t i = 0; total > 0 && i < count; i++)
        b->weights[used[i]] = changes[i] / total;
    return dropped == SIZE_MAX;
}

/* The dual problem is to minimise the mixture's gap plus half its squared slope, which Wolfe's
 * active-set method does. Any weights give a valid bound on the gain. It returns that as a sum of
 * positive terms, since the heights can cancel to nothing by rounding. */
static double choose_step(bundle *b) {
    double heights[MOST_PLANES], gain = find_heights(b, heights);
    bool is_level = false;
    for (int pivots = 0; pivots < MOST_PIVOTS && gain >= NEGLIGIBLE_GAIN; pivots++) {
        size_t lowest = gsl_stats_min_index(heights, 1, b->count);
        if (heights[lowest] > NEARLY_BEST * gain)
            break;
        is_level = level_planes(b, heights, is_level ? lowest : SIZE_MAX);
        gain = find_heights(b, heights);
    }
    memset(b->step, 0, b->stride * sizeof(double));
    memset(b->direction, 0, b->stride * sizeof(double));
    double gap = 0;
    for (size_t k = 0; k < b->count; k++) {
        gap += b->weights[k] * b->gaps[k];
        vector_add_scaled(b->step, b->weights[k], slope_of(b, k), b->stride);
    }
    for (size_t k = 0; k < b->dimension; k++)
        vector_add_scaled(b->direction, b->step[k], b->basis + k * b->stride, b->stride);
    return gap + vector_dot(b->step, b->step, b->stride);
}

/* Where the density is not concave a plane can pass under the point. Its distance then counts as
 * its gap, which keeps far planes out of the mixture. */
static bool try_step(bundle *b, double allowed_gain) {
    chain *chain = b->newton->chain;
    double length = b->reach;
    point *there;
    for (int halvings = 0; !(there = newton_visit(b->newton, b->direction, length)); length /= 2)
        if (++halvings == MOST_HALVINGS)
            return false;
    double gain = there->lp - chain->here->lp;
    size_t plane = add_plane(b, there);
    double rise = vector_dot(slope_of(b, plane), b->step, b->stride);
    b->gaps[plane] = fabs(gain - length * rise);
    if (gain < LEAST_SHARE * length * allowed_gain) {
        /* If the new plane does not rule this step out, only a shorter one can differ. */
        if (b->gaps[plane] + rise < allowed_gain / 2)
            return true;
        b->reach /= 4;
        return b->reach > LEAST_REACH;
    }
    b->reach = 1;
    for (size_t k = 0; k < b->count; k++)
        b->gaps[k] =
            fabs(b->gaps[k] + length * vector_dot(slope_of(b, k), b->step, b->stride) - gain);
    b->gaps[plane] = 0;
    chain->here = there;
    /* A step that met no corner and no curvature was too short. */
    if (gain > NEARLY_BEST * allowed_gain && rise > allowed_gain / 2)
        dilate(b, 2);
    return true;
}

/* A plane from far away can cut through the point by chance. On the way to its origin a concave
 * density lies between the chord and the plane, so one that does not is lifted by the excess.
 * Returns whether that matters to the mixture. */
static bool lift_false_planes(bundle *b) {
    const point *here = b->newton->chain->here;
    double lifted = 0;
    for (size_t k = 0; k < b->count; k++) {
        if (b->weights[k] == 0)
            continue;
        for (size_t i = 0; i < b->dimension; i++)
            b->direction[i] = b->origins[k * b->stride + i] - here->position[i];
        double over_chord =
            -newton_drop(b->newton, b->direction, NUDGE) - NUDGE * (b->origin_lp[k] - here->lp);
        double excess = fmax(-over_chord, over_chord - b->gaps[k]) - ROUNDING * fabs(here->lp);
        double gap = fmax(b->gaps[k], fmin(excess / NUDGE, 1));
        lifted += b->weights[k] * (gap - b->gaps[k]);
        b->gaps[k] = gap;
    }
    return lifted > NEGLIGIBLE_GAIN;
}

static bool climb(bundle *b) {
    b->count = 0;
    b->reach = 1;
    memset(b->weights, 0, sizeof b->weights);
    size_t first = add_plane(b, b->newton->chain->here);
    b->gaps[first] = 0;
    b->weights[first] = 1;
    for (int steps = 0; steps < MOST_STEPS; steps++) {
        flatten_planes(b);
        double allowed_gain = choose_step(b);
        if (allowed_gain < NEGLIGIBLE_GAIN && !lift_false_planes(b))
            return true;
        if (allowed_gain >= NEGLIGIBLE_GAIN && !try_step(b, allowed_gain))
            return false;
    }
    return false;
}

/* The direction has a share of every coordinate, and no two are alike. */
static void nudge(bundle *b) {
    memset(b->direction, 0, b->stride * sizeof(double));
    for (size_t k = 0; k < b->dimension; k++)
        vector_add_scaled(b->direction, sin((double)k + 1), b->basis + k * b->stride, b->stride);
    point *there = newton_visit(b->newton, b->direction, NUDGE);
    if (there)
        b->newton->chain->here = there;
}

/* A Hessian from differences is huge across a corner, and would make any step look useless. */
bool corner_climb(newton_state *newton) {
    job *job = newton->job;
    size_t dimension = newton->dimension, stride = newton->chain->stride;
    if (!newton->chain->model->hessian_product)
        return false;
    bundle b = {newton,
                dimension,
                stride,
                .basis = vectors_new(job, dimension, stride),
                .slopes = vectors_new(job, MOST_PLANES, stride),
                .origins = vectors_new(job, MOST_PLANES, stride),
                .products = JOB_ARRAY(job, double, (size_t)MOST_PLANES *MOST_PLANES),
                .system = JOB_ARRAY(job, double, (size_t)(MOST_PLANES + 1) * (MOST_PLANES + 1)),
                .step = vectors_new(job, 1, stride),
                .direction = vectors_new(job, 1, stride)};
    find_basis(&b, LEAST_CURVATURE);
    chain *chain = newton->chain;
    double *top = vectors_new(job, 1, stride);
    bool is_top = climb(&b);
    for (int climbs = 1; is_top && climbs < MOST_CLIMBS; climbs++) {
        double height = chain->here->lp;
        memcpy(top, chain->here->position, stride * sizeof *top);
        nudge(&b);
        /* A large density may rise gently for a long way, which only long steps show. */
        find_basis(&b, LEAST_CURVATURE / (1 + fabs(height)));
        is_top = climb(&b);
        if (chain->here->lp < height + REAL_GAIN + ROUNDING * fabs(height)) {
            memcpy(chain->here->position, top, stride * sizeof *top);
            return chain_evaluate(chain, chain->here);
        }
    }
    return false;
}
