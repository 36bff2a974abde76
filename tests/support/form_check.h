/* Compares a latent Gaussian form with the model that it is of. */
#pragma once

#include "runtime/model/latent_form.h"

/* The largest errors, each relative to the summed magnitudes of what was added. */
typedef struct {
    double gradient, hessian; /* NaN where the model has no finite value to compare with. */
    bool is_hessian_exact;    /* Otherwise the model's came from differences. */
} form_errors;

/* At a random position, and along a random direction. Fails the job if the form is malformed. */
form_errors form_check(job *job, const model *model, const latent_form *form, const bool *is_hyper,
                       random_stream *random);

/* The flags that the default sampler would pass. */
const bool *form_check_hyperparameters(job *job, const model *model);
