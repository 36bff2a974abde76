/* Predictions for new rows, given what those rows supply and what the guards allow. */
#pragma once

#include "compiler/forms/predict/new_rows.h"

/* Stores the log density of each outcome's supplied cells, by outcome and then by row, in the
 * query's values from this offset. */
void conditioning_weigh(const query *query, const new_rows *rows, size_t offset);

/* The proposal predicts and weighs one block of rows. Its input is the parameters and then the
 * number of the block's first row. The result predicts all the rows, in the layout of `outcomes`.
 */
const draw_function *conditioning_repeat(const model_info *info, const new_rows *rows,
                                         const bool *is_wanted, prediction_function proposal,
                                         outcome_list outcomes);
