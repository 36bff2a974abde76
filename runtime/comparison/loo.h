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

    /* NULL, or gives the likelihoods of some units with their own effects integrated out. */
    integrated_likelihoods (*integrate)(job *job, void *context, const size_t *units,
                                        size_t unit_count, size_t most_effects);
    void *context;
    size_t integrated_count;    /* Of the rows whose estimates come from those. */
    bool *is_integrated;        /* By unit. */
    name_list integrated_names; /* The variables that their effects belong to. */
    bool is_limited;            /* The limit on the work may have left out other rows. */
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
