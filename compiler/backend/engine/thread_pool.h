/* The thread pool that shares one machine's long loops. Its threads start when first needed. */
#pragma once

#include "compiler/backend/engine/engine.h"

typedef struct thread_pool thread_pool;

/* Runs one block of some work on the machine of whichever thread takes it. The sums are the
 * block's own, and start as zero. */
typedef run_status thread_pool_task(machine *worker, const void *context, int64_t block,
                                    double *sums);

typedef struct {
    thread_pool_task *task;
    const void *context;
    int64_t block_count, sum_count;
} thread_pool_work;

/* Runs every block, and gives the totals of their sums in scratch memory. The blocks are added in
 * order, and a failure is that of the first block that fails, so the result does not depend on the
 * number of threads. */
run_status thread_pool_run(machine *leader, const thread_pool_work *work, double **totals);

void thread_pool_free(thread_pool *thread_pool);

/* How some rows are cut. This never depends on the machine or on its threads. */
typedef struct {
    int64_t count, length; /* The last block may be shorter. */
} thread_pool_blocks;

/* For rows that cost so many operations in all, and add to so many sums. It gives one block if
 * more would not repay their overhead. */
thread_pool_blocks thread_pool_cut(int64_t rows, double cost, int64_t sum_count);
