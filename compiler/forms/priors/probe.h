/* Setting a fit's draws against the distributions that the program gives them. */
#pragma once

#include "compiler/forms/original.h"
#include "runtime/model/priors.h"

/* It lasts as long as the job, and lowers each of its functions when that is first needed. */
prior_probe *probe_new(job *job, original_model original);
