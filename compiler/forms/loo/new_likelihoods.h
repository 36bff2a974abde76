/* The log likelihood of new rows, given a draw. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"

typedef struct {
    const draw_function *function; /* A column for each outcome of the model, and each row. */
    size_t row_count;
    bool is_random; /* It draws what the rows need and the data lack, such as a new level's effect.
                     */
    outcome_list outcomes;    /* Those that are scored, with the new values. */
    const data_value *column; /* One of those as it was read, or NULL. */
} new_likelihoods;

/* The tables say which outcomes are scored, and those must have the same rows. */
new_likelihoods new_likelihoods_find(const outcome_tables *all, data_files *files,
                                     size_t call_count);
