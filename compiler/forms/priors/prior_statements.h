/* The statements that a prior probe looks at, and their places in the model's hierarchies. */
#pragma once

#include "compiler/forms/predict/model_info.h"
#include "runtime/model/priors.h"

/* Keeps only those of the study's terms, and returns a description of each. */
const density_statement *statements_describe(model_info *info);

/* The name of the distribution that each element of the term has. */
const char *statements_family(job *job, const term *term);
/* Its location and scale, if the values are centred on that location. */
location_scale_form statements_centring(job *job, const term *term);
