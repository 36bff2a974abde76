/* Measures of mixing: acceptance rate, autocorrelation and asymptotic variance. */
#pragma once

#include "runtime/fit/fit.h"

const char *mixing_as_text(job *job, const fit *fit);

/* The same for each column, as extras for fit_as_json. */
json_object *mixing_as_json(job *job, const fit *fit);
double mixing_acceptance_rate(job *job, const draws *draws);
