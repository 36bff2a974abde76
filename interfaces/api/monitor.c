#include "interfaces/api/monitor.h"

#include "base/latch.h"

#include <pthread.h>

enum { PERIOD_MILLISECONDS = 100 };

typedef struct {
    job *job;
    const model *model;
    const mc_fit_options *options;
    sampling_options sampling;
    sampling_result result;
    mc_progress *snapshot;
    latch has_ended;
} monitor;

static void *watch(void *argument) {
    monitor *monitor = argument;
    const mc_fit_options *options = monitor->options;
    while (!latch_wait(&monitor->has_ended, PERIOD_MILLISECONDS)) {
        for (int c = 0; c < options->chains; c++) {
            sampling_progress *chain = &monitor->sampling.progress[c];
            monitor->snapshot[c] = (mc_progress){chain->phase < PHASE_SAMPLING, chain->done,
                                                 chain->planned, .divergences = chain->divergences};
        }
        options->progress(options->progress_context, monitor->snapshot, (size_t)options->chains);
    }
    options->progress(options->progress_context, NULL, 0);
    return NULL;
}

static void sample(void *argument) {
    monitor *monitor = argument;
    monitor->result = sampling_run(monitor->job, monitor->model, &monitor->sampling);
}

sampling_result monitor_sampling(job *job, const model *model, sampling_options sampling,
                                 const mc_fit_options *options) {
    if (!options->progress)
        return sampling_run(job, model, &sampling);
    /* A spare entry leaves room to align the rest on cache lines. */
    char *memory = job_alloc(job, (size_t)options->chains + 1, sizeof(sampling_progress));
    sampling.progress = (void *)(memory + -(uintptr_t)memory % _Alignof(sampling_progress));
    monitor monitor = {job,
                       model,
                       options,
                       sampling,
                       .snapshot = JOB_ARRAY(job, mc_progress, (size_t)options->chains),
                       .has_ended = LATCH_CLOSED};
    pthread_t thread;
    bool is_watched = pthread_create(&thread, NULL, watch, &monitor) == 0;
    bool is_done = job_run(job, sample, &monitor);
    latch_open(&monitor.has_ended);
    if (is_watched)
        pthread_join(thread, NULL);
    latch_destroy(&monitor.has_ended);
    if (!is_done)
        job_fail(job, "%s", job_error(job));
    return monitor.result;
}
