#include "base/parallel.h"

#include "base/job.h"
#include "base/thread.h"

#include <stdatomic.h>

/* About a millisecond's work, which is ten times the cost of a thread. */
#define OPERATIONS_PER_THREAD 4e6

typedef struct {
    size_t count;
    parallel_task *task;
    void *context;
    atomic_size_t next;
} task_queue;

/* The workers from first up to end. Each starts half of the rest, so starting is parallel too. */
typedef struct {
    task_queue *queue;
    size_t first, end;
} worker_range;

static void *run_workers(void *argument) {
    const worker_range *range = argument;
    task_queue *queue = range->queue;
    if (range->end - range->first <= 1) {
        for (size_t index; (index = atomic_fetch_add(&queue->next, 1)) < queue->count;)
            queue->task(queue->context, index, range->first);
        return NULL;
    }
    size_t middle = (range->first + range->end) / 2;
    worker_range own = {queue, range->first, middle}, other = {queue, middle, range->end};
    pthread_t thread;
    bool has_started = thread_start(&thread, run_workers, &other);
    run_workers(&own);
    if (has_started)
        pthread_join(thread, NULL);
    return NULL;
}

void parallel_run(size_t count, size_t workers, parallel_task *task, void *context) {
    task_queue queue = {count, task, context, 0};
    run_workers(&(worker_range){&queue, 0, MIN(workers, count)});
}

size_t parallel_workers(size_t threads, double operations) {
    double repaid = 1 + operations / OPERATIONS_PER_THREAD;
    return repaid < (double)threads ? (size_t)repaid : threads;
}
