/* Rough draws from the prior, as positions at which chains can start. */
#pragma once

#include "compiler/forms/original.h"
#include "runtime/model/priors.h"

/* The find_prior_sampler of a compiled model. */
const prior_sampler *starts_find_sampler(job *job, original_model original);
