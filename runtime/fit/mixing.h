/* Measures of mixing: acceptance rate, autocorrelation and asymptotic variance. */
#pragma once

#include "runtime/fit/fit.h"

const char *mixing_as_text(job *job, const fit *fit);

/* Adds the same to an object that fit_as_json has filled. */
void mixing_as_json(job *job, const fit *fit, json_object *object);
