/* The options of a fit: their defaults and limits, and what they mean to the samplers. */
#pragma once

#include "interfaces/api/model.h"
#include "runtime/sampling/sampling.h"

/* The options must be valid. It reads any starting values, and fails on an unknown variable. */
sampling_options options_for_sampling(job *job, mc_model *model, const mc_fit_options *options);
