/* Independent tasks on several threads. */
#pragma once

#include <stddef.h>

typedef void parallel_task(void *context, size_t index, size_t worker);

/* Calls task once for each index below count, and waits for all. The caller is worker zero, and
 * does the share of any thread that cannot be started. Tasks must not use a job. */
void parallel_run(size_t count, size_t workers, parallel_task *task, void *context);

/* As many of the threads as so many counted operations repay starting, and at least one. */
size_t parallel_workers(size_t threads, double operations);
