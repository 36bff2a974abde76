/* A density whose rows are divided among processes. Rank 0 sends each position and adds the other
 * ranks' sums to its own. compiler/analysis/division.h proves that the total is the whole
 * density. */
#pragma once

#include "runtime/model/communicator.h"
#include "runtime/model/model.h"

typedef struct shards shards;

/* For rank 0. The others are dismissed when the job is freed. */
shards *shards_lead(job *job, const mc_team *team, size_t dimension);
/* For the other ranks, whose models hold only their rows' terms. Returns once dismissed. */
void shards_serve(job *job, const mc_team *team, const model *model);

/* For the other ranks' sums. */
void shards_set_threads(shards *shards, size_t count);

/* Between these two calls the leader does its own part, and other threads wait. The second returns
 * the worst status of the other ranks. The gradient may be NULL. */
void shards_ask(shards *shards, const double *position, bool needs_gradient);
run_status shards_collect(shards *shards, double *lp, double *gradient);

/* Why another rank's part fails or is not finite there, or NULL. */
const char *shards_explain(job *job, shards *shards, const double *position);
