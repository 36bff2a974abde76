/* A variable whose rows have one multivariate normal distribution is drawn given those that are
 * known. The formulas are in library/multivariate/conditionals.functions. */
#pragma once

#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/pieces.h"

typedef struct joint_outcome {
    size_t known_count, new_count; /* The first rows are known, and any copies follow the new. */
    bool predicts_known;
    /* The fit's mean of the known rows, from which their residuals are taken. If other rows are
     * predicted, it may be NULL, for the same mean as the statement gives. */
    const value *fitted_mean;
} joint_outcome;

/* NULL, or the covariance operand of a variable's only distribution, if that is of this kind. */
const ast_expression *joint_covariance(job *job, const drawn *d);
/* Fills the place of the piece, which is all of the variable. */
void joint_put(lowering *l, const term *term, const drawn *d, const density_piece *piece,
               drawing_goal goal);
