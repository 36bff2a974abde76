/* What the searches for the joint and the marginal mode share. */
#pragma once

#include "runtime/chain/chain.h"
#include "runtime/optimum/optimum.h"

#define ESTIMATION_NOT_SMOOTH                                                                      \
    "The search did not reach a smooth maximum. The density may have a jump or an edge there, "    \
    "and these are only the best values found."

/* The model with its discrete parameters summed out. Fails if there is nothing to climb. */
const model *estimation_continuous_form(job *job, const model *model);

/* Fails if the model has failed or the user has interrupted. */
void estimation_check(job *job, const chain *chain);

/* Puts the chain at the start of that number, from 0, or returns false if there are no more. Fails
 * if there is none at all. */
bool estimation_start(job *job, chain *chain, random_stream *random, const optimum_options *options,
                      int number);

/* Replaces a symmetric matrix by its eigenvectors, one in each row. */
void estimation_diagonalise(job *job, double *matrix, size_t count, double *eigenvalues);

/* Names the marked elements of parameters in an output row, and clears the marks. Returns NULL if
 * there are none. */
const char *estimation_take_marked(job *job, const model *model, const draws *layout,
                                   bool *is_marked);

/* Output rows. Either of the last two may be NULL, or hold NaN where there is no figure. */
typedef struct {
    const double *values, *variances, *conditional_variances;
} output_estimates;

void estimation_list_estimates(job *job, const model *model, const draws *layout,
                               const output_estimates *rows, optimum *result);
void estimation_add_notes(job *job, const model *model, bool is_on_boundary, bool has_rivals,
                          optimum *result);
