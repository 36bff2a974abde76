/* Which operations of a density can bear on how it varies with the latent values. */
#pragma once

#include "compiler/ir/ir.h"

/* By id: those that some term needs which may read a latent element. Checks are not needed. */
const bool *relevance_find(job *job, const ir_function *density, const bool *is_hyper,
                           size_t dimension);
