/* Where the chains begin. */
#pragma once

#include "runtime/ensemble/ensemble.h"

enum { START_ATTEMPTS = 100 };

/* Tries random positions until the density and its gradient are finite. The elements of initial
 * that are not NaN are kept; it may be NULL. On failure the model can explain the last attempt. */
bool start_find(chain *chain, random_stream *random, const double *initial,
                const int64_t *initial_discrete);

/* The same within a radius, which only the usual one may leave. */
bool start_find_given(chain *chain, random_stream *random, given_start given,
                      const int64_t *initial_discrete);

/* Positions that an earlier search has found to be in separate modes. All are NULL if it found no
 * second one. */
typedef struct {
    const double *places[2];
} known_modes;

/* Finds each chain a start, or fails the job; explores the posterior from there; and moves the
 * chains to the mass that was found. The explored model is the ensemble's, or that with its
 * discrete parameters summed out, or NULL for no exploration. The first chains start at the known
 * modes. */
void start_chains(ensemble *ensemble, const model *explored, known_modes known);

/* Whether the density costs so much that a surrogate for it would repay its fit, and the options
 * allow one. */
bool start_wants_surrogate(const ensemble *ensemble);
/* Whether it is so costly that a kernel whose draws are nearly independent should make fewer. */
bool start_allows_few_draws(const ensemble *ensemble);

/* NULL, or the blocks for the collapsed kernel. The chains are then still at their first points. */
const block_cover *start_cover(const ensemble *ensemble);
