/* Leave-one-out cross-validation by importance sampling (Vehtari, Gelman and Gabry, 2017). */
#pragma once

#include "mcmcc.h"
#include "runtime/comparison/likelihoods.h"
#include "runtime/fit/fit.h"

typedef struct {
    const fit *fit;
    likelihoods source;
    mc_loo_estimate estimate;
    const size_t *units; /* The source's unit for each row. */
    size_t high_k_count;
    const model *model; /* NULL for bare draws. */
} loo_fit;

typedef struct {
    loo_fit *fits; /* In the order given. */
    size_t count;
    const size_t *ranking; /* The best first. */
} loo_analysis;

/* Takes the fits with their sources and names, and fills in the rest. Fails if they cannot be
 * ranked. */
loo_analysis loo_analyse(job *job, loo_fit *fits, size_t count, size_t threads);

/* Every fit is trusted, and no Pareto k is high. */
bool loo_is_trusted(const loo_analysis *analysis);

const char *loo_as_text(job *job, const loo_analysis *analysis, table_style style);
const char *loo_as_json(job *job, const loo_analysis *analysis);
