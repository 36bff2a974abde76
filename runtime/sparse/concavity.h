/* Whether a latent form is a normal prior times a log-concave likelihood, as in a generalised
 * linear mixed model. The unknowns then have one mode, given the hyperparameters. */
#pragma once

#include "runtime/model/latent_form.h"

/* At the position's hyperparameters. A few terms may be exceptions, such as the Student-t prior of
 * an intercept. */
bool concavity_holds(job *scratch, const latent_form *form, const double *position);
