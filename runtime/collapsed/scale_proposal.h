/* Proposes the hyperparameters of one block, from what warm-up has seen of them. */
#pragma once

#include "runtime/chain/history.h"
#include "runtime/marginal/marginal.h"

typedef struct {
    size_t count;
    const size_t *elements;         /* Of the position. */
    hyper_vector centre, widths[2]; /* The widths below the centre, and above it. */
    const metric *correlation;
} scale_proposal;

/* A standard one. */
scale_proposal scale_proposal_new(job *job, const size_t *elements, size_t count);

/* The proposal as it was counts as a few more draws. */
void scale_proposal_fit(job *job, scale_proposal *proposal, const window *draws);

/* Returns the log of the Hastings ratio. */
double scale_proposal_draw(const scale_proposal *proposal, const double *from,
                           random_stream *random, double *to);

void scale_proposal_transfer(archive *archive, scale_proposal *proposal);
