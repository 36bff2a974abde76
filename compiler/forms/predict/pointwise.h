/* The whole log density, split by row. */
#pragma once

#include "compiler/forms/predict/row_filter.h"

/* A function of the output row, for analysis only. It adds each unit's log likelihood to that
 * unit's value, and all the other terms to one more value. It also makes every check that can
 * reject. A filter, which may be NULL, gives the units other values. */
const ir_function *pointwise_with_prior(const outcome_tables *all, const row_filter *filter);

/* The log likelihood in the filter's columns. A row's own discrete values may be summed out. */
const draw_function *pointwise_filtered(const outcome_tables *all, const row_filter *filter,
                                        bool sums_latents, size_t call_count);

/* Within a density, adds the rows of a likelihood that the filter takes. */
void pointwise_add_to_target(lowering *l, const outcome_tables *all, const term *term,
                             row_filter filter);
