/* A fitted model with some rows left out, and the functions of a draw that score those rows. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"
#include "runtime/predict/fold.h"

typedef struct {
    ast_variables sources;   /* The data that hold it: itself, unless it is transformed data. */
    const bool *is_observed; /* By unit, whether a statement gives it a distribution there. */
    bool is_read;            /* The density may read it as a value too. */
    bool is_lagged;          /* One row's terms do read another's. */
    const char *obstacle;    /* NULL, or why no parameter can stand for a blank. */
} refit_outcome;

/* What all the refits of one fit share. Any thread may read it. */
typedef struct {
    const outcome_tables *fitted;
    refit_outcome *outcomes;
} refit_plan;

/* Takes is_observed for each outcome. Fails if the model's rows cannot be left out. */
const refit_plan *refit_plan_new(const outcome_tables *fitted, const bool *const *is_observed);
/* NULL, or the error for a lagged outcome that is scored and cannot be integrated out. */
const char *refit_plan_refusal(const refit_plan *plan);
bool refit_plan_has_lags(const refit_plan *plan);
/* For refit_plan_new: sets is_lagged in the plan that is the context. */
void refit_find_lags(job *scratch, void *context);
/* The error for an outcome that has an obstacle. */
const char *refit_refusal(job *job, const refit_plan *plan, size_t number);

typedef struct refit {
    const refit_plan *plan;
    fold fold;
    bool keeps_summaries; /* Those of the outcomes stay the fit's. */
    /* These are set as it is lowered. */
    bool *is_imputed; /* For each outcome: parameters stand for its blanks. */
    bool imputes;
    const outcome_tables *tables; /* Of the same model with every row's terms. */
} refit;

/* In place of lower_program. The options' tree must be the job's own. */
const lowered *refit_lower(job *job, const lower_options *options, refit *refit);
/* Sets only the tables, in a tree of its own. */
void refit_prepare(job *job, refit *refit);
/* Whether the refit leaves out that outcome's cells in the unit. */
bool refit_blanks(const refit *refit, size_t outcome, size_t unit);

/* A column for each scored unit, in order, with its log likelihood given all the parameters. For a
 * refit that imputes, it means nothing. */
const draw_function *refit_likelihoods(const refit *refit, size_t call_count);

typedef struct {
    const draw_function *function; /* NULL if there is nothing to integrate. */
    double operations;             /* For each draw. */
} case_integrals;

/* A column for each of these cases, which are numbered from 0: the log of an unbiased estimate of
 * its density, with its own effects and its blanks integrated out. It is NaN where that fails. */
case_integrals refit_integrals(const refit *refit, const size_t *cases, size_t count);
/* For a fold with a case for each row: a function of the fit's own draws, with a column for each
 * unit, which gives the row's density conditional on all the others. Units that are skipped, by
 * flags that may be NULL, give NaN. */
case_integrals refit_conditionals(const refit *refit, const bool *is_skipped);
