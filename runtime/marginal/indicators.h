/* Discrete parameters that switch a continuous one on and off, as in spike and slab. Summing one
 * out leaves a spike that no step size suits, and changing it alone is nearly always refused. */
#pragma once

#include "base/list.h"
#include "runtime/model/model.h"

typedef struct {
    size_t element; /* Among the discrete values. */
    int64_t lowest, value_count;
} indicator;

typedef struct {
    indicator *items;
    size_t count;
    bool are_few;
    bool are_hidden; /* The model as written has none. */
} indicators;

/* NULL if the model has none. */
const indicators *indicators_find(job *job, const model *model);

/* Whether so many can each be flipped in every iteration. */
bool indicators_are_few(const model *model, size_t count);

/* The ratio of curvatures that marks a spike. */
#define INDICATORS_LEAST_CHANGE 6.0
/* Curvatures are compared at this many settings of the scales, since the data's own
 * would hide the priors' where the noise is taken to be much less than it is. */
enum { INDICATORS_SCALE_COUNT = 3 };
void indicators_set_trial_position(const model *model, const element_kind *kinds, size_t setting,
                                   double *position);
