/* Scoring the cases that a refit has left out, from its draws. */
#pragma once

#include "runtime/comparison/folds.h"

/* A greater Monte Carlo error is worth more work. */
#define SCORING_FAIR_ERROR 0.1

typedef struct {
    const fold_contents *contents;
    /* A column for each scored unit. NULL if only the integrals are right. */
    quantity *likelihoods;
    /* A column for each of these cases, or NULL if there is nothing to integrate out. It sets the
     * operations for each draw, and may fail the job. */
    quantity *(*integrate)(void *context, const size_t *cases, size_t count, double *operations);
    void *context;
} refit_draws;

/* How many draws are read at first, for so many rows. */
size_t scoring_draws_for(size_t width);
/* For each of the fold's cases. Its log mean is NaN if it could not be scored. */
average *scoring_score(job *job, const refit_draws *draws);
/* The Monte Carlo error of the sum of those whose own is fair. */
double scoring_fair_error(const average *scores, size_t count);

/* Sets each case's density under the fit itself, from a table with a column for each unit. */
void scoring_within(job *job, loo_fit *subject, const partition *folds, quantity *table);
/* Scores each shared row of new data. Each of the table's columns belongs to the row that is its
 * number modulo the count of units. If it is random, it is drawn again until it is precise. */
void scoring_new_rows(job *job, loo_fit *subject, quantity *table, bool is_random);
