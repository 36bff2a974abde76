/* The public options for data: checking them, and how a fit records them. */
#pragma once

#include "mcmcc.h"
#include "runtime/data/data.h"
#include "runtime/document.h"

/* The options must be valid. The result holds copies of all that it needs. */
data_options inputs_read_options(job *job, const mc_data_options *options, mc_listener listener);

/* How the data were read, but not where they are. */
void inputs_record(job *job, json_object *inputs, const mc_data_options *options);
mc_data_options inputs_recall(job *job, json_object *inputs);
