/* The inside of the public fit handle. */
#pragma once

#include "base/privacy.h"
#include "interfaces/api/entry.h"
#include "runtime/fit/folder.h"
#include "runtime/predict/outcomes.h"

struct mc_fit {
    session session;
    fit fit;
    const char *path; /* The first that it was read from, or NULL. */
    mc_model *model;  /* NULL for a fit that was read from files, until fit_model opens it. */
    privacy privacy;  /* Of all that it was made or read from. */
    /* For saving a fit that has just run. */
    json_object *settings;
    folder_copies copies;
    stan_csv_header header;
    long warmup; /* As the options gave it. */
    size_t threads;
    bool has_setup;
};

/* Its folder could not say how to resume it, or how to open its model again. */
#define FIT_UNSAVEABLE "a fit with a setup, or with constants dropped, cannot be saved"

/* Where the fit is saved or was read from, if anywhere. */
const char *fit_path(const mc_fit *fit, const char *otherwise);

/* False for bare draws: Stan CSV files, or InferenceData. */
bool fit_has_model(const mc_fit *fit);

/* Each of these fails the job, which need not be the fit's, with a message for the user. */

void fit_require_finished(job *job, const mc_fit *fit);

/* The model with its data, which is opened from the copies in the fit's folder if need be. It
 * belongs to the fit. */
mc_model *fit_model(job *job, mc_fit *fit);
/* The same, with a limit on the threads that read its data. */
mc_model *fit_open_model(job *job, mc_fit *fit, int threads);

/* The results of the rest last as long as the job, which must not outlive the fit. */

outcome_list fit_outcomes(job *job, mc_fit *fit);
constant_data fit_constant_data(job *job, mc_fit *fit);
pointwise fit_log_likelihood(job *job, mc_fit *fit);
/* For the own effects of some units of that likelihood, in their order, up to so many effects. The
 * flags are NULL, or say which outcomes count. */
integrated_likelihoods fit_integrated_likelihoods(job *job, mc_fit *fit, const bool *is_scored,
                                                  const size_t *units, size_t unit_count,
                                                  size_t most_effects);
density_parts fit_density_parts(job *job, mc_fit *fit, bool with_likelihood);
/* For the fitted rows: draws of the outcomes or, if is_expected, their means given each draw. The
 * columns are those of fit_outcomes, and it is an error if there are none. */
quantity *fit_predictions(job *job, mc_fit *fit, bool is_expected, uint64_t seed);
prior_draws fit_prior_draws(job *job, mc_fit *fit, size_t count, uint64_t seed);
