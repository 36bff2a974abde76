/* A fit as the arrays of ArviZ's InferenceData, for NetCDF files and for callers of the library. */
#pragma once

#include "interfaces/api/fit.h"

typedef LIST(mc_array) fit_arrays;

/* Each group's arrays are together. What the model cannot give is left out with a warning. */
fit_arrays arrays_list(job *job, mc_fit *fit, bool with_outcomes, const char *rows);
void arrays_copy(job *job, mc_fit *fit, const mc_array *array, uint64_t seed, double *values);
