/* The model's source, from a file or from text, and the language that it is read in. */
#pragma once

#include "base/source.h"
#include "mcmcc.h"

/* The ending of the result's path gives the language, as it does for a file. */
const source *language_read_model(job *job, const mc_model_options *options);
