/* The function of a draw that integrates a left-out case's own unknowns out of its density. */
#pragma once

#include "compiler/forms/conditionals/node_code.h"
#include "runtime/predict/cubature.h"
#include "runtime/predict/outcomes.h"

typedef struct {
    size_t element; /* Its place in the state, and so its register. */
    interval support;
    double observed; /* For a blank of the case; otherwise NaN. */
} case_unknown;

/* Some unknowns that share terms, with those terms. It may have no unknown. The pattern has one
 * more term for each unknown, which is its log Jacobian. */
typedef struct {
    const case_unknown *unknowns;
    tape terms;
    term_pattern pattern;
} integral_factor;

typedef LIST(integral_factor) integral_factors;

typedef struct {
    bool is_known;
    size_t column;
    LIST(case_unknown) unknowns;
    integral_factors without, with; /* The case's data. Their tapes are in this order. */
} case_integral;

typedef struct {
    size_t count;                 /* Of the columns. One that nothing below gives is NaN. */
    tape closed_forms;            /* Its outputs are whole columns. It is the first tape. */
    const size_t *closed_columns; /* Which those are. */
    LIST(case_integral) cases;
    /* For each element of the state, its place in a draw's row, or SIZE_MAX if it keeps the value
     * that its register starts with. */
    const size_t *places;
    size_t state_size;
    const bool *reads;
} case_integral_list;

const draw_function *case_integrals_function(job *job, case_integral_list integrals,
                                             const tape_writer *writer);
