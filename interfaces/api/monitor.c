#include "interfaces/api/monitor.h"

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

enum { PERIOD_NANOSECONDS = 100000000, SECOND_NANOSECONDS = 1000000000 };

typedef struct {
    job *job;
    const model *model;
    const mc_fit_options *options;
    sampling_options sampling;
    sampling_result result;
    mc_progress *snapshot;
    sem_t has_ended;
} monitor;

static bool ends_within_period(monitor *monitor) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += PERIOD_NANOSECONDS;
    until.tv_sec += until.tv_nsec / SECOND_NANOSECONDS;
    until.tv_nsec %= SECOND_NANOSECONDS;
    return sem_timedwait(&monitor->has_ended, &until) == 0;
}

static void *watch(void *argument) {
    monitor *monitor = argument;
    const mc_fit_options *options = monitor->options;
    while (!ends_within_period(monitor)) {
        for (int c = 0; c < options->chains; c++) {
            sampling_progress *chain = &monitor->sampling.progress[c];
            monitor->snapshot[c] = (mc_progress){chain->phase < PHASE_SAMPLING, chain->done,
                                                 chain->planned, chain->divergences, false};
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
    monitor monitor = {job, model, options, sampling,
                       .snapshot = JOB_ARRAY(job, mc_progress, (size_t)options->chains)};
    sem_init(&monitor.has_ended, 0, 0);
    pthread_t thread;
    bool is_watched = pthread_create(&thread, NULL, watch, &monitor) == 0;
    bool is_done = job_run(job, sample, &monitor);
    sem_post(&monitor.has_ended);
    if (is_watched)
        pthread_join(thread, NULL);
    sem_destroy(&monitor.has_ended);
    if (!is_done)
        job_fail(job, "%s", job_error(job));
    return monitor.result;
}
