/* Cross-validation: by importance sampling (Vehtari, Gelman and Gabry, 2017), or by refits. */
#pragma once

#include "mcmcc.h"
#include "runtime/comparison/likelihoods.h"
#include "runtime/comparison/screening.h"
#include "runtime/fit/fit.h"

/* A case whose Monte Carlo error is greater is not trusted. */
#define LOO_MOST_ERROR 0.25
#define NO_REFIT SIZE_MAX

typedef enum { LOO_PSIS, LOO_KFOLD, LOO_BY, LOO_FUTURE, LOO_DATA } loo_method;

typedef struct {
    double error;      /* The Monte Carlo error of the sum of its cases. */
    const char *doubt; /* NULL, or why its draws are not trusted. */
    size_t rung_count; /* The further refits that its cases took. */
} loo_refit;

/* A case is what gets one score: a row, or with --by a group. */
typedef struct {
    double elpd, within; /* Without the case, and from the fit itself. */
    double k;            /* NaN unless it was estimated by importance sampling. */
    double error;        /* NaN if its estimate is still from that. */
    size_t refit;        /* Or NO_REFIT. */
    bool is_integrated;  /* Over its own effects. */
} loo_case;

typedef struct {
    const fit *fit;
    likelihoods source;
    mc_loo_estimate estimate;
    const model *model; /* NULL for bare draws. */

    const size_t *units; /* The source's unit for each row that all the fits have. */
    size_t shared_count, own_count;
    loo_case *cases;           /* As many as the estimate has rows. */
    const size_t *case_units;  /* The first unit of each. */
    const char *const *labels; /* NULL unless they are groups. */

    /* NULL, or gives the likelihoods of some units with their own effects integrated out. */
    integrated_likelihoods (*integrate)(job *job, void *context, const size_t *units,
                                        size_t unit_count, size_t most_effects);
    void *context;
    size_t integrated_count;    /* Of the rows whose estimates come from those. */
    name_list integrated_names; /* The variables that their effects belong to. */
    bool is_limited;            /* The limit on the work may have left out other rows. */
    bool has_lags;      /* Each row's outcome was integrated out of the others that read it. */
    screening screened; /* The source need not give the units that this settled. */

    LIST(loo_refit) refits;
    size_t budget;       /* The most refits that were allowed, beyond those that were asked for. */
    const char *refusal; /* NULL, or the error that kept rows with a high k from being refitted. */
} loo_fit;

typedef struct {
    loo_method method;
    loo_fit *fits; /* In the order given. */
    size_t count;
    const size_t *ranking; /* The best first. */
} loo_analysis;

/* Takes the fits with their sources and names, and finds the rows that they share. Fails if they
 * cannot be ranked. */
void loo_share_rows(job *job, loo_fit *fits, size_t count);

/* Gives the fit so many cases, with no scores yet. */
void loo_begin_cases(job *job, loo_fit *subject, const size_t *case_units, size_t count);
/* Makes each shared row a case, and scores it by importance sampling. */
void loo_smooth(job *job, loo_fit *subject, size_t threads);
/* The cases that have a high Pareto k and no refit, the worst first. */
size_t *loo_high_cases(job *job, const loo_fit *subject, size_t *count);

/* Adds up each fit's cases, and ranks the fits. */
loo_analysis loo_conclude(job *job, loo_method method, loo_fit *fits, size_t count);

typedef struct {
    size_t high_k, imprecise; /* Cases. */
    size_t doubtful;          /* Refits. */
} loo_faults;

loo_faults loo_count_faults(const loo_fit *subject);
bool loo_fit_is_trusted(const loo_fit *subject);
bool loo_is_trusted(const loo_analysis *analysis);

const char *loo_case_label(job *job, const loo_fit *subject, size_t number);
/* A row's or a group's label if the refit has one case, and otherwise "fold 3". */
const char **loo_refit_labels(job *job, const loo_fit *subject);
const char *loo_verdict(job *job, const loo_analysis *analysis);
/* NULL, or a sentence that says that only the shared rows count. */
const char *loo_sharing(job *job, const loo_analysis *analysis);
const char *loo_as_text(job *job, const loo_analysis *analysis, table_style style);
const char *loo_as_json(job *job, const loo_analysis *analysis);
