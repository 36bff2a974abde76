/* The report on a fit: one HTML page. */
#pragma once

#include "mcmcc.h"
#include "runtime/fit/fit.h"
#include "runtime/predict/outcomes.h"

/* What the page can learn from a fit's model. Each function may fail the job with its reason, which
 * the page then gives in place of a section. */
typedef struct {
    const model *(*find_model)(job *job, void *context);
    const source *const *(*find_sources)(job *job, void *context, size_t *count);
    prior_draws (*find_prior)(job *job, void *context, size_t count);
    quantity *(*find_predictions)(job *job, void *context, bool is_expected,
                                  outcome_list *outcomes);
    constant_data (*find_data)(job *job, void *context);
    mc_loo_estimate (*find_loo)(job *job, void *context, size_t most_rows, size_t most_integrated);
    density_parts (*find_parts)(job *job, void *context);
    void *context;
} report_model;

typedef struct {
    const fit *fit;
    const char *title;
    const char *keep; /* NULL, or the names of the variables to show, separated by commas. */
    report_model model;
} report_request;

/* Returns the page. Adds the keys "failed_checks", "sensitivity" and "left_out" to the findings. */
const char *report_make(job *job, const report_request *request, json_object *findings);

/* The verdict and a short table, to put in another page. */
const char *report_make_fragment(job *job, const fit *fit);
