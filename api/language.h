/* The model's source, from a file or from text, and the language that it is read in. */
#pragma once

#include "base/source.h"
#include "mcmcc.h"

/* The choices of the option `language`, which are also the endings of their files. */
extern const char *const language_names[];

/* The ending of the result's path gives the language, as it does for a file. */
const source *language_read_model(job *job, const mc_model_options *options);
