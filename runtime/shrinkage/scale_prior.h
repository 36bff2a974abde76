/* The scales of a regression: which coefficient each local one governs, and a table of its prior.
 * All of this is measured, and only guides proposals. Values are on the unconstrained scale. */
#pragma once

#include "runtime/marginal/partition.h"
#include "runtime/shrinkage/regression.h"

enum { MOST_GLOBAL_SCALES = MOST_HYPERPARAMETERS, MOST_LOCAL_VARIABLES = 6 };
#define NO_COEFFICIENT SIZE_MAX

/* A variable whose elements have one prior, and each govern at most one coefficient. */
typedef struct {
    size_t first, count; /* In the position. */
    size_t *coefficients;
    bool are_alike; /* Swapping two elements swaps their coefficients' variances. */

    /* Its log prior on a grid, where the global scales are 0, and that prior's moments. */
    double *table, origin;
    size_t table_size;
    double mean, sd;
    bool has_heavy_tail;
    /* For each global scale: how fast that prior shifts with it, and how fast an element must move
     * with it for its coefficient's variance to stay the same. */
    double shifts[MOST_GLOBAL_SCALES], ridges[MOST_GLOBAL_SCALES];
} local_scales;

/* A direction for the global scales, and the rates at which things change along it. */
typedef struct {
    size_t global; /* The one that it is mainly for. */
    double direction[MOST_GLOBAL_SCALES];
    /* Of the logarithms, where the local scales shift with their prior. */
    double noise_rate, variance_rate;
    double ridge_rates[MOST_LOCAL_VARIABLES]; /* Less those shifts. */
} scale_line;

typedef struct {
    const regression *regression;
    size_t globals[MOST_GLOBAL_SCALES]; /* Elements of the position. */
    size_t global_count;
    LIST(local_scales) locals;
    /* One for each global scale. The leading ones are for the variances and the noise. */
    scale_line lines[MOST_GLOBAL_SCALES];
    size_t leading_count;
} scale_prior;

/* Returns NULL unless the chain's model is a regression with local scales, within that cost. The
 * result depends on the model alone. */
const scale_prior *scale_prior_find(job *job, const partition *partition, chain *chain,
                                    double most_cost);

/* The log prior of all the scales at a position, up to a constant, or minus infinity. The scales
 * must be the position's. It sets the latent elements to their prior means. */
double scale_prior_evaluate(const regression *r, const regression_scales *scales, chain *chain,
                            point *point);

/* The sum of the rates times the position's global scales. */
double scale_prior_offset(const scale_prior *prior, const double *rates, const double *position);

/* The table's value at an element less the offset of its shifts. */
double scale_prior_look_up(const local_scales *locals, double value);
