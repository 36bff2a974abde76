/* Tables that are read once, and then bound one group of rows at a time. */
#pragma once

#include "runtime/data/data.h"

/* Reads the columns that the requests need, and groups the rows of every table that has the column
 * named. Threads may share the result. */
const data_groups *groups_split(job *job, data_files *files, const data_request *requests,
                                size_t count, const char *column);

/* Sorted as a factor's levels are. */
label_set groups_labels(const data_groups *groups);
size_t groups_row_count(const data_groups *groups, size_t group);

/* Files to bind with the same requests, as if they held no rows of other groups. */
data_files *groups_files(job *job, const data_groups *groups, size_t group);
