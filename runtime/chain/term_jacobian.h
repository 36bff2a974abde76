/* The derivatives of a model's location-scale terms by the position. */
#pragma once

#include "base/list.h"
#include "runtime/chain/chain.h"

/* A list of slopes holds at most one more. A term that reads far more elements has no slopes. */
enum { JACOBIAN_MOST_INPUTS = 64 };

/* In order of element. */
typedef LIST(affine_input) slope_list;

typedef struct {
    slope_list outcome, residual, log_scale; /* The residual is the outcome less the location. */
} term_slopes;

typedef struct {
    const double *position;
    const location_scale *terms; /* At the position. */
    term_slopes *slopes;
    size_t count;
    size_t *appearances; /* Of each element, in outcomes. */
} term_jacobian;

/* Surveys the terms at the chain's position. A hierarchy is listed a number of times that grows
 * with the logarithm of its size. The count is zero if the work would be too great. */
term_jacobian term_jacobian_find(job *job, chain *chain);
