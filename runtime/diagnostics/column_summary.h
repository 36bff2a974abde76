/* The summary of one column of draws. */
#pragma once

#include "runtime/diagnostics/diagnostics.h"

/* The table of normal scores, which all columns share. */
const double *column_scores(job *job, size_t chain_count, size_t length);

typedef struct column_workspace column_workspace;

column_workspace *column_workspace_new(job *job, size_t chain_count, size_t length,
                                       const double *scores);

/* The values are chain after chain. It leaves lacks_ess and fails_r_hat to the caller, and also
 * whether a rare column is to be judged after all. */
column_summary column_summarise(column_workspace *work, const double *values, double interval);
