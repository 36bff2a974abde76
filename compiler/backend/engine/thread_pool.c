#include "compiler/backend/engine/thread_pool.h"

#include "base/clock.h"
#include "base/platform/attributes.h"
#include "base/thread.h"
#include "compiler/backend/machine/machine_state.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* In simple operations. Waking a thread costs some tens of thousands. */
enum { LEAST_SHARED_COST = 2000000, LEAST_BLOCK_COST = 250000, BLOCK_COST_PER_SUM = 64 };
enum { MOST_BLOCKS = 256, LONG_BLOCK = 8 * LANES_POOL };

/* About as long as it takes to sleep and be woken. */
enum { NANOSECONDS_AWAKE = 100 * 1000 };

typedef struct {
    thread_pool *thread_pool;
    machine *machine;
    pthread_t thread;
} pool_thread;

/* A counter that only increases, for threads to wait on. It changes under the pool's lock. */
typedef struct {
    atomic_uint count;
    pthread_cond_t has_risen;
} signal_count;

struct thread_pool {
    pthread_mutex_t lock;
    signal_count orders, endings;
    bool is_dismissed;

    const thread_pool_work *work; /* NULL while the pool is idle. */
    double *sums;
    int64_t next_block, end_block, running;
    machine *failed; /* The machine that ran end_block, if that failed. */
    run_status status;

    size_t helper_count;
    pool_thread helpers[];
};

thread_pool_blocks thread_pool_cut(int64_t rows, double cost, int64_t sum_count) {
    if (cost < LEAST_SHARED_COST)
        return (thread_pool_blocks){1, rows};
    double block_cost = fmax(LEAST_BLOCK_COST, BLOCK_COST_PER_SUM * (double)sum_count);
    double most = fmin(fmin(cost / block_cost, MOST_BLOCKS), (double)rows);
    if (most < 2)
        return (thread_pool_blocks){1, rows};
    /* A power of two divides evenly among the usual numbers of threads. */
    int64_t count = (int64_t)exp2(floor(log2(most))), length = (rows + count - 1) / count;
    if (length >= LONG_BLOCK)
        length = (length + LANES_POOL - 1) / LANES_POOL * LANES_POOL;
    return (thread_pool_blocks){(rows + length - 1) / length, length};
}

static void raise_signal(signal_count *signal) {
    signal->count++;
    pthread_cond_broadcast(&signal->has_risen);
}

/* Starts and ends with the lock held. The next gradient usually follows at once, so the thread
 * spins for a moment before it sleeps, yielding to any other that wants its core. */
static void await_signal(thread_pool *thread_pool, signal_count *signal) {
    unsigned seen = signal->count;
    pthread_mutex_unlock(&thread_pool->lock);
    long long until = clock_nanoseconds() + NANOSECONDS_AWAKE;
    while (signal->count == seen && clock_nanoseconds() < until)
        sched_yield();
    pthread_mutex_lock(&thread_pool->lock);
    while (signal->count == seen)
        pthread_cond_wait(&signal->has_risen, &thread_pool->lock);
}

/* Each block's sums have cache lines of their own. */
static int64_t stride_of(const thread_pool_work *work) {
    return (work->sum_count + LANES - 1) / LANES * LANES;
}

static run_status run_block(machine *worker, const thread_pool_work *work, int64_t block,
                            double *sums) {
    memset(sums, 0, (size_t)work->sum_count * sizeof *sums);
    char *mark = worker->stack_top;
    run_status status = work->task(worker, work->context, block, sums);
    machine_release(worker, mark);
    return status;
}

/* Starts and ends with the lock held. Blocks are taken in order, so all those before a failed one
 * have been taken, and will be finished. */
static void take_blocks(thread_pool *thread_pool, machine *worker) {
    while (thread_pool->next_block < thread_pool->end_block) {
        int64_t block = thread_pool->next_block++;
        thread_pool->running++;
        pthread_mutex_unlock(&thread_pool->lock);
        run_status status = run_block(worker, thread_pool->work, block,
                                      thread_pool->sums + block * stride_of(thread_pool->work));
        pthread_mutex_lock(&thread_pool->lock);
        if (status != RUN_OK && block < thread_pool->end_block) {
            thread_pool->end_block = block;
            thread_pool->failed = worker;
            thread_pool->status = status;
        }
        if (--thread_pool->running == 0 && thread_pool->next_block >= thread_pool->end_block)
            raise_signal(&thread_pool->endings);
    }
}

static void *serve(void *argument) {
    const pool_thread *self = argument;
    thread_pool *thread_pool = self->thread_pool;
    pthread_mutex_lock(&thread_pool->lock);
    for (take_blocks(thread_pool, self->machine); !thread_pool->is_dismissed;
         take_blocks(thread_pool, self->machine))
        await_signal(thread_pool, &thread_pool->orders);
    pthread_mutex_unlock(&thread_pool->lock);
    return NULL;
}

/* If a thread cannot be started, the others do its share. */
static thread_pool *thread_pool_new(const machine *leader) {
    size_t wanted = MIN(leader->thread_count, MOST_BLOCKS) - 1;
    thread_pool *made = calloc(1, sizeof *made + wanted * sizeof(pool_thread));
    if (!made)
        return NULL;
    made->lock = (pthread_mutex_t)PLATFORM_BRIEF_MUTEX;
    made->orders.has_risen = made->endings.has_risen = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (; made->helper_count < wanted; made->helper_count++) {
        pool_thread *next = &made->helpers[made->helper_count];
        *next = (pool_thread){.thread_pool = made, .machine = machine_new(leader->engine)};
        if (!next->machine || !thread_start(&next->thread, serve, next)) {
            machine_free(next->machine);
            break;
        }
    }
    return made;
}

void thread_pool_free(thread_pool *thread_pool) {
    if (!thread_pool)
        return;
    pthread_mutex_lock(&thread_pool->lock);
    thread_pool->is_dismissed = true;
    raise_signal(&thread_pool->orders);
    pthread_mutex_unlock(&thread_pool->lock);
    for (size_t i = 0; i < thread_pool->helper_count; i++) {
        pthread_join(thread_pool->helpers[i].thread, NULL);
        machine_free(thread_pool->helpers[i].machine);
    }
    pthread_cond_destroy(&thread_pool->orders.has_risen);
    pthread_cond_destroy(&thread_pool->endings.has_risen);
    pthread_mutex_destroy(&thread_pool->lock);
    free(thread_pool);
}

static void add_sums(const machine *leader, double *totals, const double *sums, int64_t count) {
    lanes_operand block = {(const ir_scalar *)sums, LANES};
    leader->routines->add_to((ir_scalar *)totals, &block, (size_t)count);
}

static run_status run_alone(machine *leader, const thread_pool_work *work, double *totals) {
    double *sums = machine_scratch(leader, (size_t)work->sum_count, sizeof *sums);
    run_status status = sums ? RUN_OK : RUN_FATAL;
    for (int64_t block = 0; status == RUN_OK && block < work->block_count; block++) {
        status = run_block(leader, work, block, sums);
        add_sums(leader, totals, sums, work->sum_count);
    }
    return status;
}

/* The leader takes blocks too, so it never waits for a helper that has yet to wake. */
static run_status run_together(machine *leader, const thread_pool_work *work, double *totals) {
    thread_pool *thread_pool = leader->thread_pool;
    double *sums =
        machine_scratch(leader, (size_t)(work->block_count * stride_of(work)), sizeof *sums);
    if (!sums)
        return RUN_FATAL;
    pthread_mutex_lock(&thread_pool->lock);
    for (size_t i = 0; i < thread_pool->helper_count; i++) {
        thread_pool->helpers[i].machine->depth = leader->depth;
        thread_pool->helpers[i].machine->is_muted = leader->is_muted;
    }
    thread_pool->work = work;
    thread_pool->sums = sums;
    thread_pool->next_block = 0;
    thread_pool->end_block = work->block_count;
    thread_pool->failed = NULL;
    thread_pool->status = RUN_OK;
    raise_signal(&thread_pool->orders);
    take_blocks(thread_pool, leader);
    if (thread_pool->running > 0)
        await_signal(thread_pool, &thread_pool->endings);
    thread_pool->work = NULL;
    pthread_mutex_unlock(&thread_pool->lock);
    if (thread_pool->failed && thread_pool->failed != leader) {
        span where;
        machine_fail(leader, thread_pool->status, "%s",
                     machine_failure(thread_pool->failed, &where));
        leader->failed_at = where;
    }
    for (int64_t block = 0; !thread_pool->failed && block < work->block_count; block++)
        add_sums(leader, totals, sums + block * stride_of(work), work->sum_count);
    return thread_pool->status;
}

run_status thread_pool_run(machine *leader, const thread_pool_work *work, double **totals) {
    if (!(*totals = machine_scratch(leader, (size_t)work->sum_count, sizeof **totals)))
        return RUN_FATAL;
    memset(*totals, 0, (size_t)work->sum_count * sizeof **totals);
    if (!leader->thread_pool && leader->thread_count > 1)
        leader->thread_pool = thread_pool_new(leader);
    /* Nested work, inside a block, finds the pool busy and runs on its own thread. */
    bool is_free = leader->thread_pool && !leader->thread_pool->work;
    return (is_free ? run_together : run_alone)(leader, work, *totals);
}
