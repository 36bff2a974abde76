/* The latent Gaussian form of a model, which the compiler has proved. Given the hyperparameters,
 * and up to terms that depend on them alone, the log density is
 *
 *     sum of products(row, row)  +  sum of f_i(predictor_i)
 *
 * where rows and predictors are affine in the unknowns. Each coefficient is a fixed number times a
 * factor, which is a function of the hyperparameters, so the Hessian's pattern is fixed.
 *
 * An unknown is usually an element of the position. Where a running value has the sparser
 * precision, as the state of a non-centred autoregression does, that is the unknown instead.
 *
 * The form holds wherever the model accepts the position. It knows nothing of where that is, so a
 * sampler uses it to propose, and the model's own density decides. */
#pragma once

#include "runtime/model/model.h"

/* Factor 0 is the number 1. */
enum { LATENT_UNIT_FACTOR = 0 };

/* number * factors[factor] * unknowns[unknown]. The unknown numbered unknown_count is the number 1.
 * A row may name an unknown more than once, with different factors. */
typedef struct {
    int32_t unknown, factor;
    double number;
} latent_entry;

/* Row r is the sum of the entries from starts[r] up to starts[r + 1]. */
typedef struct {
    size_t count;
    const size_t *starts;
    const latent_entry *entries;
} latent_rows;

/* Adds number * factors[factor] * rows[left] * rows[right] to the log density. A square names one
 * row twice, and a linear term names a row that is constant. */
typedef struct {
    int32_t left, right, factor;
    double number;
} latent_product;

struct latent_form {
    size_t unknown_count;
    const size_t *latents; /* The element of the position that each unknown stands for. */
    /* Row k is that element. It names unknown k exactly once, and otherwise only earlier ones and
     * the constant. The count is 0 if every unknown is its own element. */
    latent_rows elements;

    latent_rows rows;
    const latent_product *products;
    size_t product_count;
    /* One for each term that is not quadratic. With none, the unknowns are exactly normal. */
    latent_rows predictors;

    size_t factor_count;
    size_t scratch_size; /* The doubles that either function needs. Threads share the form. */
    double factor_cost, predictor_cost; /* The operations in one call of each. */
    /* Reads only the hyperparameters of the position. */
    void (*compute_factors)(const latent_form *form, const double *position, double *factors,
                            double *scratch);
    /* Sets each f_i' and f_i'' at the predictors. All three arrays are padded vectors. */
    void (*differentiate)(const latent_form *form, const double *factors, const double *predictors,
                          double *slopes, double *curvatures, double *scratch);
};
