/* Computing a table's numbers from the draws. */
#include "base/parallel.h"
#include "runtime/predict/outcomes.h"

#include <stdatomic.h>
#include <string.h>

/* A block of this many numbers is quick to fill, and to read back from the cache. */
enum { NUMBERS_IN_A_BLOCK = 1 << 19, DRAWS_IN_A_LINE = 8 };

typedef struct quantity_worker {
    const quantity *table;
    draw_workspace *work;
    const atomic_bool *stop;
    double *row, *values;
    size_t draw;
    bool has_failed;
} quantity_worker;

static void release_worker(void *held) {
    quantity_worker *worker = held;
    worker->table->function->workspace_free(worker->work);
}

static quantity_worker *worker_new(job *job, const quantity *table) {
    quantity_worker *worker = JOB_NEW(job, quantity_worker);
    *worker = (quantity_worker){.table = table,
                                .stop = job_watched(job),
                                .row = JOB_BLOCK(job, double, table->row_size + 1),
                                .values = JOB_BLOCK(job, double, table->width + 1)};
    memset(worker->row, 0, (table->row_size + 1) * sizeof(double));
    if (!table->function)
        return worker;
    worker->work = table->function->workspace_new(table->function);
    job_require_memory(job, worker->work);
    job_defer(job, release_worker, worker);
    return worker;
}

static bool compute(quantity_worker *worker, size_t draw, double *values) {
    const quantity *table = worker->table;
    double *row = table->function ? worker->row : values;
    for (size_t i = 0; i < table->copies.count; i++) {
        quantity_copy copy = table->copies.items[i];
        size_t length = table->draws->length;
        draws_read(table->draws, draw / length, (draws_range){draw % length, 1},
                   (draws_range){copy.field, copy.count}, row + copy.place);
    }
    worker->draw = draw;
    /* Streams are numbered from the top, since a fit with this seed used the low ones. */
    random_stream random = random_seeded(table->seed, ~(uint64_t)draw, RANDOM_OUTPUT);
    uint64_t key = random_seeded(table->fit_seed, ~(uint64_t)draw, RANDOM_DATA).state[0];
    worker->has_failed = (worker->stop && *worker->stop) ||
                         (table->function &&
                          table->function->run(worker->work, row, key, &random, values) != RUN_OK);
    return !worker->has_failed;
}

static _Noreturn void fail(job *job, quantity_worker *worker) {
    const quantity *table = worker->table;
    if (worker->stop && *worker->stop)
        job_fail(job, "interrupted");
    const char *cause = table->function->explain(job, worker->work);
    if (!table->draws)
        job_fail(job, "%s", cause);
    job_fail(job, "%s\nThis is with draw %zu of chain %zu.", cause,
             worker->draw % table->draws->length + 1, worker->draw / table->draws->length + 1);
}

typedef struct {
    quantity *table;
    size_t first, step, count; /* Of the draws or, for fill_line, the columns. */
    double *values;
    atomic_bool has_failed;
} quantity_task;

static void fill_draw(void *context, size_t index, size_t worker) {
    quantity_task *f = context;
    if (!f->has_failed && !compute(f->table->workers.items[worker], f->first + index * f->step,
                                   f->values + index * f->table->width))
        f->has_failed = true;
}

/* Each cache line is filled by one thread, to avoid false sharing. */
static void fill_line(void *context, size_t index, size_t worker) {
    quantity_task *f = context;
    size_t draws = f->table->draw_count, end = MIN((index + 1) * DRAWS_IN_A_LINE, draws);
    for (size_t draw = index * DRAWS_IN_A_LINE; draw < end && !f->has_failed; draw++) {
        quantity_worker *own = f->table->workers.items[worker];
        if (!compute(own, draw, own->values))
            f->has_failed = true;
        for (size_t c = 0; !own->has_failed && c < f->count; c++)
            f->values[c * draws + draw] = own->values[f->first + c];
    }
}

static void run_tasks(job *job, quantity_task *f, size_t count, parallel_task *task) {
    quantity *table = f->table;
    size_t threads = MAX(MIN(table->threads, count), 1);
    while (table->workers.count < threads)
        LIST_PUSH(job, table->workers, worker_new(job, table));
    parallel_run(count, threads, task, f);
    quantity_worker *earliest = NULL;
    for (size_t i = 0; f->has_failed && i < threads; i++) {
        quantity_worker *worker = table->workers.items[i];
        if (worker->has_failed && (!earliest || worker->draw < earliest->draw))
            earliest = worker;
    }
    if (earliest)
        fail(job, earliest);
    if (table->draws)
        draws_check_in(job, table->draws);
}

void quantity_fill(job *job, quantity *table, size_t first, size_t step, size_t count,
                   double *values) {
    run_tasks(job, &(quantity_task){table, first, step, count, values, false}, count, fill_draw);
}

size_t quantity_block_size(const quantity *table) {
    size_t size = MAX(NUMBERS_IN_A_BLOCK / MAX(table->width, 1), 4 * table->threads);
    return MAX(MIN(size, table->draw_count), 1);
}

void quantity_fill_columns(job *job, quantity *table, size_t first, size_t count, double *values) {
    size_t lines = (table->draw_count + DRAWS_IN_A_LINE - 1) / DRAWS_IN_A_LINE;
    run_tasks(job, &(quantity_task){table, first, 1, count, values, false}, lines, fill_line);
}
