/* The rows of a model that `loo` scores: which outcomes count, and what tells the rows apart. */
#pragma once

#include "compiler/forms/loo/outcome_scales.h"
#include "interfaces/api/fit.h"
#include "runtime/comparison/likelihoods.h"

/* An outcome that is scored on the scale of a column has that column's values. */
outcome_list loo_rows_scored(job *job, const outcome_tables *all, outcome_scales scales);
/* The table of the scored outcomes. Fails, in the option's name, if they have several. */
const row_table *loo_rows_table(const outcome_tables *all, const char *name, const char *option);

const row_identity *loo_rows_identify(job *job, const outcome_tables *all, outcome_list scored);
/* By unit, the labels in a column of that table, with NULL for the units of others. */
const char **loo_rows_labels(job *job, const outcome_tables *all, const row_table *table,
                             const char *name, const char *column);

typedef struct {
    likelihoods source; /* It has no values. */
    quantity *table;
    bool is_random;
} new_scores;

new_scores loo_rows_read(job *job, mc_fit *fit, outcome_tables *all, const char *name,
                         data_files *files);
