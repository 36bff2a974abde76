/* Differences and averages of predictions, each taken within a draw. */
#pragma once

#include "runtime/predict/shown_rows.h"

/* The second less the first. Both take the same random numbers, so whatever they draw alike, such
 * as a new level, adds no noise to the difference. The count is of the model's variables. */
const draw_function *effects_subtract(job *job, const draw_function *first,
                                      const draw_function *second, size_t variable_count);

/* The whole, with the part's values in place of its own from the offset on. */
const draw_function *effects_overlay(job *job, const draw_function *whole,
                                     const draw_function *part, size_t offset,
                                     size_t variable_count);

/* Changes the outcomes to those with a row for each group. An element with no distribution is left
 * out of its group's mean. Each thread holds the rows of one draw at a time. */
const draw_function *effects_average(job *job, const draw_function *function,
                                     outcome_list *outcomes, const row_groups *groups);
