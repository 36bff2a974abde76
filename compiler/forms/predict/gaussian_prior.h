/* Exact draws of a parameter whose prior is normal as a whole, though no statement says so. */
#pragma once

#include "compiler/forms/predict/query.h"

typedef struct {
    size_t count;       /* Of its elements; 0 if it cannot be drawn in this way. */
    double *mean;       /* These two are job blocks, with the first index varying fastest. */
    double *root;       /* A square root of the covariance. */
    const char *reason; /* NULL, or why a prior of this kind cannot be drawn. */
} gaussian_prior;

gaussian_prior gaussian_prior_find(const model_info *info, const ast_variable *parameter,
                                   size_t most_elements);
/* Binds the parameter to a draw. */
void gaussian_prior_draw(const query *query, const ast_variable *parameter, gaussian_prior prior);
