/* The precision matrix of a latent form, as sums that are laid out once and added up for each
 * setting of the hyperparameters. Each term of the form that is not quadratic is represented by a
 * parabola in its predictor. */
#pragma once

#include "runtime/sparse/dense_rows.h"
#include "runtime/sparse/scaled_sums.h"

typedef struct {
    const latent_form *form;
    const factor_plan *plan;
    scaled_sums matrix; /* Minus the Hessian, in the plan's cells. */
    scaled_sums linear; /* The gradient where the unknowns are zero, by rank. */
    dense_rows dense;   /* What those two leave out. */
    double cost;        /* The operations in adding up the matrix. */
} assembly;

/* The numbers that one thread adds up. The parabola of predictor x is
 * slope * x + curvature * x^2 / 2. */
typedef struct {
    double *weights; /* The form's factors, and then the next two. */
    double *curvatures, *slopes;
    double *predictors, *scratch, *dense_scratch;
} assembly_values;

/* Returns NULL if adding up and factoring the matrix would take more than so many operations. */
const assembly *assembly_new(job *job, const latent_form *form, double most_cost);
/* The same with the parabolas fixed, so that its cost no longer grows with their number. */
const assembly *assembly_freeze(job *job, const assembly *source, const assembly_values *values);

/* The sums with no plan. Their places number the entries of the pattern, which is a lower triangle,
 * and the unknowns. */
typedef struct {
    sparse_pattern pattern;
    const int *columns; /* Of each entry. */
    scaled_sums matrix, linear;
} gathered_sums;

/* Returns false if they would take more than so many operations to add up, or have dense rows. */
bool assembly_gather(job *scratch, const latent_form *form, double most_cost,
                     gathered_sums *gathered);

assembly_values assembly_values_new(job *job, const assembly *assembly);
void assembly_set_hyperparameters(const assembly *assembly, const assembly_values *values,
                                  const double *position);

/* Sets the cells and, unless it is NULL, the gradient at zero. */
void assembly_add_up(const assembly *assembly, const assembly_values *values, double *cells,
                     double *linear);
