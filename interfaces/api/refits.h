/* Fitting a model again for each fold, and scoring what was left out. */
#pragma once

#include "compiler/forms/loo/refit.h"
#include "interfaces/api/fit.h"
#include "runtime/comparison/folds.h"

/* As many refits as the default budget of counted operations allows. */
size_t refits_affordable(const mc_fit *fit);

typedef struct {
    mc_fit *fit;
    const refit_plan *plan;
    const partition *folds;
    bool changes_scales, may_shift; /* As outcome_scales_find does. */
    size_t most_rungs;              /* The further refits that imprecise cases may take. */
    const mc_loo_options *options;
    atomic_bool *stop;
} refits_request;

/* Scores the folds' cases, and adds the refits to the subject. Returns NULL, or the error of the
 * first fold that could not be scored, whose cases stay as they were. */
const char *refits_run(job *job, const refits_request *request, loo_fit *subject);
