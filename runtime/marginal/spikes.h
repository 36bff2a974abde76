/* Priors with a spike at zero whose indicators the user has summed out, as with log_mix. */
#pragma once

#include "runtime/marginal/indicators.h"

/* If there are any, gives the model with a hidden indicator for each, and sets those; otherwise
 * NULL. Its outputs are the first model's, which must have no discrete values. */
const model *spikes_add_indicators(job *job, const model *base, const indicators **added);
