/* Taylor models of the second order, for a block of rows: a polynomial in the predictors, and a
 * proved bound on how far a value can be from it while each predictor is within its radius. */
#pragma once

#include "compiler/backend/vector/routines.h"
#include "runtime/model/rowwise_form.h"

typedef double taylor_block[ROW_BLOCK];

typedef struct {
    uint64_t monomials; /* Those that have coefficients. The constant always has. */
    /* Bounds on the size of the linear part, of the quadratic part, and of the remainder. */
    taylor_block linear, quadratic, error;
    taylor_block low, high; /* Of the value. Both are NaN if nothing is known. */
    taylor_block coefficients[];
} taylor;

typedef struct {
    const lanes_routines *routines;
    size_t predictor_count;
    const row_values *radii; /* If NULL, only the polynomials are worked out. */
} taylor_space;

size_t taylor_size(size_t predictor_count);

/* In all of these, the result is none of the operands. */
void taylor_constant(const taylor_space *s, taylor *out, const double *values);
void taylor_predictor(const taylor_space *s, taylor *out, const double *values, size_t predictor);
/* x + sign * y, where a NULL x is zero. */
void taylor_add(const taylor_space *s, taylor *out, const taylor *x, double sign, const taylor *y);
void taylor_multiply(const taylor_space *s, taylor *out, const taylor *x, const taylor *y);
void taylor_select(const taylor_space *s, taylor *out, const ir_scalar *condition, const taylor *x,
                   const taylor *y);
/* A function of one argument, with IR_DIV for the reciprocal. One with no rule gives NaN. */
void taylor_apply(const taylor_space *s, taylor *out, ir_op op, const taylor *x);
/* Its third derivative is far smaller than those of its two parts suggest. */
void taylor_log1p_exp(const taylor_space *s, taylor *out, const taylor *x);
