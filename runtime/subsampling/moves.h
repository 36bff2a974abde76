/* The exact transition of the subsampling kernel. */
#pragma once

#include "runtime/chain/chain.h"
#include "runtime/subsampling/row_surrogate.h"

/* What the surrogate lacks along a scale, as a cubic in standard deviations from the centre. */
typedef struct {
    size_t element;
    double centre, sd, cubic;
} scale_skew;

/* All that the kernel knows. It is fixed before any chain moves. */
typedef struct subsampling_plan {
    const rowwise_form *form;
    const element_kind *kinds;
    /* Each row is either in its quadratic, with a bound, or among its true terms. */
    row_surrogate surrogate;
    row_region region;
    double *totals; /* By row: the sum of the bounds, up to and with its own. */
    student_t proposal;
    LIST(scale_skew) skews; /* One for each scale. */
    int steps;              /* On the surrogate, before each test. */
    double *start;
    double top_density; /* Of the surrogate. */
    double work;        /* That of an iteration, in gradients of the model. */
} subsampling_plan;

double subsampling_skew(const subsampling_plan *plan, const double *position);

typedef struct {
    double *position, *inputs;
    /* Log densities. The steps keep to the last, which is the surrogate with the skews. */
    double surrogate, proposal, stepped;
} surrogate_point;

typedef struct {
    const subsampling_plan *plan;
    row_surrogate_space space;
    surrogate_point here, moved, trial;
    double *whitened;
    /* Counts, since they were last cleared. */
    struct {
        double proposals, acceptances; /* Of independent draws, on the surrogate. */
        double tests, passes, picks;   /* A pass is a test that read every row. */
        double refusals;
    } counts;
} subsampler;

subsampler *subsampler_new(job *job, const subsampling_plan *plan);

/* Sets the point `moved`. Returns false if the surrogate refuses it. */
bool subsampler_enter(subsampler *s, const double *position);
/* Moves that point by one step that keeps the surrogate invariant. Returns whether it changed. */
bool subsampler_step(subsampler *s, random_stream *random);

/* Moves the chain's position so as to keep the posterior invariant. Returns whether it changed. */
bool subsampler_move(subsampler *s, chain *chain, random_stream *random);

/* Sets a whitened move of one unit, along which the other elements keep to their means given this
 * one. */
void subsampler_direction(const student_t *shape, size_t element, double *whitened);
