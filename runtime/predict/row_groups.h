/* Sorting the rows of a prediction into groups to average over. */
#pragma once

#include "base/text.h"
#include "runtime/predict/shown_rows.h"

typedef struct {
    name_list columns;   /* With none, all the rows are one group. */
    const char *weights; /* A column, or NULL. */
    const data_files *files;
    bool is_of_fitted_rows;
} grouping_request;

/* The groups are those that have rows, in the order of a factor's levels, first column first. */
const row_groups *row_groups_find(job *job, const shown_rows *rows, grouping_request request);
