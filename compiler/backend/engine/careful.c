#include "compiler/backend/engine/careful.h"

#include <pthread.h>

struct careful_engine {
    const ir_careful_source *source;
    int width;
    pthread_mutex_t lock;
    job *job; /* Its own, since the program's job belongs to another thread. */
    engine *engine;
    atomic_llong nanoseconds;
};

static void release(void *resource) {
    careful_engine *careful = resource;
    job_free(careful->job);
    careful->job = NULL;
}

careful_engine *careful_new(job *job, const ir_program *program, int width) {
    if (!program->careful)
        return NULL;
    careful_engine *made = JOB_NEW(job, careful_engine);
    *made = (careful_engine){
        .source = program->careful, .width = width, .lock = PTHREAD_MUTEX_INITIALIZER};
    job_defer(job, release, made);
    return made;
}

static void compile(void *argument) {
    careful_engine *careful = argument;
    const ir_program *program = careful->source->make(careful->job, careful->source);
    careful->engine = engine_new_with_width(careful->job, program, careful->width);
}

machine *careful_machine_new(careful_engine *careful, const atomic_bool *interrupt) {
    pthread_mutex_lock(&careful->lock);
    if (!careful->engine && (careful->job = job_new())) {
        job_watch(careful->job, interrupt);
        if (!job_run(careful->job, compile, careful))
            release(careful);
    }
    const engine *ready = careful->engine;
    pthread_mutex_unlock(&careful->lock);
    return ready ? machine_new(ready) : NULL;
}

void careful_charge(careful_engine *careful, long long nanoseconds, bool must_wait) {
    long long before = atomic_fetch_add(&careful->nanoseconds, nanoseconds);
    if (must_wait || (before <= ENGINE_NANOSECONDS_BEFORE_BUILD &&
                      before + nanoseconds > ENGINE_NANOSECONDS_BEFORE_BUILD))
        engine_start_native(careful->engine);
    if (must_wait)
        engine_await_native(careful->engine);
}
