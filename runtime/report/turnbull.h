/* The distribution of values that are known only to lie in intervals. */
#pragma once

#include "runtime/predict/outcomes.h"

/* The estimated share at or above each of the steps + 1 evenly spaced points from low to high. */
const double *turnbull_shares(job *job, const censored_value *values, size_t count, double low,
                              double high, size_t steps);
