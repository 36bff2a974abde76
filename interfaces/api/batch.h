/* Many fits at once, each on one of the threads. */
#pragma once

#include "interfaces/api/fit.h"

typedef struct {
    job *job; /* The caller's, which only `keep` may use. */
    const atomic_bool *stop;
    size_t count, threads;
    void *context;
    /* Works in the handle's own job, and may fail it. What it returns lasts until it is kept. */
    void *(*run)(void *context, size_t index, mc_fit *handle);
    /* Called for one fit at a time, with the result or else the error. */
    void (*keep)(void *context, size_t index, void *result, const char *error);

    void (*progress)(void *context, const mc_progress *fits, size_t count); /* Or NULL. */
    void *progress_context;
    mc_progress so_far; /* Its counts are of any earlier batches. */
} fit_batch;

/* Fails the job after an interrupt, a lack of memory, or a failure of `keep`. */
void batch_run(const fit_batch *batch);
