/* A model's output rows at some seeded points, and at their images under a symmetry. The first
 * points lie around a given position, and the rest ever further from it. */
#pragma once

#include "compiler/forms/symmetry/symmetry.h"
#include "compiler/forms/symmetry/unknowns.h"

enum { TRIAL_COUNT = 32, TRIAL_NEAR_COUNT = 20 };

typedef struct {
    job *job;
    const model *model;
    symmetries *all; /* It gives the state's layout, and counts the evaluations. */
    workspace *work;
    size_t count, near_count; /* Of the points that the model accepts. */
    double *states;
    /* A row for each point. The errors show how much rounding may change each value. */
    double *rows, *errors, *images;
    bool *is_random; /* For each column. */
    double *state, *position;
    int64_t *discrete;
} trials;

/* The points are spread over the images of the position under the groups. NULL if the model accepts
 * too few of them. */
trials *trials_new(job *job, const symmetry_request *request, const unknowns *unknowns,
                   label_groups groups, symmetries *all);

/* Fills in the images. Returns false if the model as it really runs tells a point from its image.
 */
bool trials_move(trials *t, const involution *change);

/* Draws the row once more at the first point or, given a change, at its image. */
bool trials_redraw(trials *t, const involution *change, uint64_t seed, double *row);
