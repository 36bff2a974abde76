#include "interfaces/api/batch.h"

#include "base/capacity.h"
#include "base/clock.h"
#include "base/parallel.h"

#define PROGRESS_SECONDS 0.1

typedef struct {
    const fit_batch *batch;
    /* Guards the batch's job, and the rest. */
    pthread_mutex_t lock;
    mc_progress progress;
    double shown;
    atomic_bool is_short, has_failed;
} batch_state;

typedef struct {
    const fit_batch *batch;
    size_t index;
    mc_fit *handle;
    void *result;
    const char *error;
} batch_item;

static void run_item(void *argument) {
    batch_item *item = argument;
    item->result = item->batch->run(item->batch->context, item->index, item->handle);
}

static void keep_item(void *argument) {
    const batch_item *item = argument;
    item->batch->keep(item->batch->context, item->index, item->result, item->error);
}

static void show_progress(batch_state *state) {
    const fit_batch *batch = state->batch;
    state->progress.done++;
    if (!batch->progress || clock_seconds() - state->shown <= PROGRESS_SECONDS)
        return;
    batch->progress(batch->progress_context, &state->progress, 1);
    state->shown = clock_seconds();
}

static void take_item(void *context, size_t index, size_t worker) {
    (void)worker;
    batch_state *state = context;
    const fit_batch *batch = state->batch;
    if (*batch->stop || state->is_short || state->has_failed)
        return;
    batch_item item = {batch, index,
                       .handle = call_new_handle(sizeof(mc_fit), (mc_listener){0}, NULL)};
    job *own = item.handle ? item.handle->session.job : NULL;
    if (own && !call_run(&item.handle->session, run_item, &item, NULL))
        item.error = job_error(own);
    pthread_mutex_lock(&state->lock);
    if (!own || (!item.result && (!item.error || capacity_was_short(own))))
        state->is_short = true;
    else if (!*batch->stop && !state->has_failed && !job_run(batch->job, keep_item, &item))
        state->has_failed = true;
    show_progress(state);
    pthread_mutex_unlock(&state->lock);
    if (own)
        job_free(own);
}

void batch_run(const fit_batch *batch) {
    batch_state state = {batch, .lock = PTHREAD_MUTEX_INITIALIZER, .progress = batch->so_far,
                         .shown = clock_seconds()};
    state.progress.planned += (long)batch->count;
    parallel_run(batch->count, batch->threads, take_item, &state);
    if (batch->progress)
        batch->progress(batch->progress_context, NULL, 0);
    if (*batch->stop)
        job_fail(batch->job, "interrupted");
    job_require_memory(batch->job, !state.is_short);
    if (state.has_failed)
        job_fail(batch->job, "%s", job_error(batch->job));
}
