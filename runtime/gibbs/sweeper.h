/* One chain's sweeps through a model's full conditionals. It keeps the chain's discrete values. */
#pragma once

#include "base/archive.h"
#include "runtime/model/conditionals.h"

#include <stdatomic.h>

typedef struct sweeper sweeper;

/* It tells the workspace whenever the discrete values change. */
sweeper *sweeper_new(job *job, const model *model, const conditionals *all, workspace *work,
                     const atomic_bool *stop);

/* Chooses discrete values for an attempt at a start, and returns whether any was left to chance.
 * Given values may be NULL, and hold SWEEPER_ANY where none is given. */
#define SWEEPER_ANY INT64_MIN
bool sweeper_scatter(sweeper *s, random_stream *random, int attempt, const int64_t *given);
void sweeper_copy_discrete(sweeper *to, const sweeper *from);
const int64_t *sweeper_discrete(const sweeper *s);
void sweeper_set_discrete(sweeper *s, const int64_t *values);
void sweeper_set_one(sweeper *s, size_t element, int64_t value);

void sweeper_transfer(archive *archive, sweeper *s);

/* Sets the continuous values. Loading what was just stored costs no transforms. */
void sweeper_load(sweeper *s, const double *position);
void sweeper_store(sweeper *s, double *position);

/* Makes every update once, or only those of discrete values. Slices learn their widths until the
 * sweeper is frozen. */
void sweeper_run(sweeper *s, random_stream *random, bool only_discrete);
void sweeper_freeze(sweeper *s);
/* Takes back the latest sweep. */
void sweeper_undo(sweeper *s);

/* NULL, or a variable whose conditional has been no proper distribution for many sweeps. */
const model_variable *sweeper_improper(const sweeper *s);
