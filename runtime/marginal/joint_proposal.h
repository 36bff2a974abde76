/* Proposes all the hyperparameters at once, from what the scans of the greatest peak found. */
#pragma once

#include "runtime/marginal/exploration.h"

typedef struct {
    size_t count;
    const scan *scans[MOST_HYPERPARAMETERS];
    const metric *correlation;
} joint_proposal;

/* All those scans must exist. Returns NULL if the peak's covariance is not positive definite. */
const joint_proposal *joint_proposal_new(job *job, const exploration *exploration);

/* Returns the log of the Hastings ratio, which is not finite if no move may be made. */
double joint_proposal_draw(const joint_proposal *proposal, const double *from,
                           random_stream *random, double *to);
