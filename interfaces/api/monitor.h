/* Reports the chains' progress to the caller's function, from a thread of its own. */
#pragma once

#include "mcmcc.h"
#include "runtime/sampling/sampling.h"

/* sampling_run, watched if the options ask for progress. */
sampling_result monitor_sampling(job *job, const model *model, sampling_options sampling,
                                 const mc_fit_options *options);
