/* Memory for one step of a long job. */
#pragma once

#include "base/job.h"

/* A job that is freed with its owner, or earlier by job_release. */
job *scratch_new(job *owner);

/* Calls work with a job of its own, which is freed afterwards, or with the owner if work fails
 * that. A failure of the scratch becomes the owner's. */
void scratch_run(job *owner, void (*work)(job *scratch, void *context), void *context);
/* For work that the owner can do without: runs it in the worker, which may be the owner, and
 * returns false if it failed. An interrupt or a lack of memory still fails the owner, since falling
 * back after those would make results depend on the machine. */
bool scratch_try(job *owner, job *worker, void (*work)(void *), void *argument);
