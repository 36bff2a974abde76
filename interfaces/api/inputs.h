/* The public options for data: checking them, and their form for the reader. */
#pragma once

#include "base/document.h"
#include "mcmcc.h"
#include "runtime/data/data.h"

/* The options must be valid. The result holds copies of all that it needs. */
data_options inputs_read_options(job *job, const mc_data_options *options, mc_listener listener);
/* New rows for a fit, whose own options settle what these leave open. */
data_options inputs_for_new_rows(job *job, const mc_data_options *options,
                                 const data_options *fitted, mc_listener listener, int threads);
