/* The whole log density, split by row. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"

/* A function of the output row, for analysis only. It adds each unit's log likelihood to that
 * unit's value, and all the other terms to one more value. It also makes every check that can
 * reject. */
const ir_function *pointwise_with_prior(const outcome_tables *all);
