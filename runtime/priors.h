/* What the runtime can ask of a model's priors. The compiler implements it. */
#pragma once

#include "runtime/model.h"

/* Makes rough draws from the prior, on the thread of the job that it lasts as long as. */
struct prior_sampler {
    /* For each of the model's variables: whether it is drawn, or one that is drawn reads it. */
    const bool *is_involved;
    /* Overwrites the elements of the position that have a prior. The others must be given, and
     * serve as parents. After a failure, the position holds anything. */
    bool (*draw)(const prior_sampler *sampler, random_stream *random, double *position);
};
