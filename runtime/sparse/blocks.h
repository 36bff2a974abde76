/* Covers the unknowns of a latent form with a few overlapping blocks, each of which has a cheap
 * factor, where the whole precision has none. */
#pragma once

#include "runtime/sparse/restriction.h"

typedef struct {
    restriction restriction;
    const int *unknowns; /* By rank. */
    LIST(size_t) hypers; /* The elements of the position that are best moved with this block. */
} latent_block;

typedef struct {
    latent_block *blocks;
    size_t count;
    double cost; /* The operations in coupling and factoring each block once. */
} block_cover;

typedef struct {
    const model *model;
    const latent_form *form;
    const double *position; /* Any that the model accepts. */
    const size_t *hypers;
    size_t hyper_count;
    double step_cost; /* The operations in a leapfrog step. */
    double most_cost;
} cover_request;

/* Returns NULL if there is no such cover, or the form is not nearly normal. */
const block_cover *block_cover_new(job *job, const cover_request *request);
