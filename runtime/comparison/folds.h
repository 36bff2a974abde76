/* Dividing a fit's rows into cases, and the cases into folds, each of which takes one refit. */
#pragma once

#include "runtime/comparison/averages.h"
#include "runtime/comparison/loo.h"
#include "runtime/predict/fold.h"

typedef struct {
    size_t unit_count, fold_count;
    size_t *case_of; /* By unit, or NO_CASE if it is not scored. */
    size_t *fold_of; /* By unit, or NO_REFIT if it is never left out. */
    bool takes_whole_rows;
    bool blanks_later_folds;
} partition;

/* A fold for each of these cases of a fit that has been smoothed. */
partition folds_of_cases(job *job, const loo_fit *subject, const size_t *cases, size_t count);

/* The rest give the fit its cases. They fail if there are too few. */

/* The same seed deals the shared rows of every fit alike. */
partition folds_at_random(job *job, loo_fit *subject, size_t fold_count, uint64_t seed);
/* The labels are by unit, and NULL for a row in no known group. With no count, each group is a
 * fold. */
partition folds_of_groups(job *job, loo_fit *subject, const char *const *labels, size_t fold_count,
                          uint64_t seed);
partition folds_of_future(job *job, loo_fit *subject, size_t count);

typedef struct {
    fold fold;
    LIST(size_t) cases;       /* The fit's number for each of the fold's. */
    LIST(size_t) case_of_row; /* For each scored unit in order, the fold's case from 0. */
} fold_contents;

/* With a case, only that is scored. */
fold_contents folds_take(job *job, const partition *all, size_t number, size_t only_case);
