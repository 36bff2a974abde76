/* Cheap stand-ins for the density of a rowwise form, and Newton's method on them. */
#pragma once

#include "runtime/subsampling/row_sums.h"

#include <stdatomic.h>

/* The form's rest, plus a quadratic that stands for some rows, plus the true terms of others. With
 * all the rows and no quadratic, it is the model's density. */
typedef struct {
    const quadratic *quadratic; /* It may be NULL. */
    row_set rows;
} row_surrogate;

/* What one thread needs to evaluate any surrogate. */
typedef struct {
    const rowwise_form *form;
    size_t dimension;
    row_reader *reader;
    workspace *work;
    /* Of the rest: the model's elements, and then one for each input. */
    double *position, *gradient;
    const double *inputs;    /* At the latest position. */
    const atomic_bool *stop; /* It may be NULL. Once it is set, every position is refused. */
} row_surrogate_space;

row_surrogate_space row_surrogate_space_new(job *job, const rowwise_form *form);

/* Sets the space's inputs, and returns the rest. That is minus infinity if the model refuses. */
double row_surrogate_rest(row_surrogate_space *space, const double *position);
/* Likewise, with the whole log density. */
double row_surrogate_density(row_surrogate_space *space, row_surrogate s, const double *position);

/* A normal approximation at the top of a surrogate. */
typedef struct {
    student_t shape; /* Its centre is where a climb starts, and where it ends. */
    double log_density;
    /* Scratch. */
    quadratic local;
    double *slopes, *precision, *factor, *step, *trial;
} normal_fit;

normal_fit normal_fit_new(job *job, const row_surrogate_space *space, double freedom);

/* Climbs until a whole Newton step gains what it predicts, to within the tolerance. Returns false,
 * with the centre as high as it got, if that takes more steps. */
bool row_surrogate_climb(row_surrogate_space *space, row_surrogate s, normal_fit *top,
                         double tolerance, int most_steps);
