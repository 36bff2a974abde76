/* Whether a latent form is a normal prior times a log-concave likelihood, as in a generalised
 * linear mixed model. The unknowns then have one mode, given the hyperparameters. */
#pragma once

#include "base/list.h"
#include "runtime/model/latent_form.h"

/* At the position's hyperparameters. A few terms may be exceptions, such as the Student-t prior of
 * an intercept. */
bool concavity_holds(job *scratch, const latent_form *form, const double *position);

enum { CONCAVITY_MOST_EXCEPTIONS = 10 };

/* A term whose slope rises somewhere. */
typedef struct {
    size_t predictor;
    double stiffness; /* The greatest size of its curvature that was seen. */
} convex_term;
typedef LIST(convex_term) convex_terms;

/* Looks to both sides of these values of the predictors. It lists at most one more than the most
 * exceptions. */
convex_terms concavity_find_exceptions(job *scratch, const latent_form *form, const double *factors,
                                       const double *centres);
