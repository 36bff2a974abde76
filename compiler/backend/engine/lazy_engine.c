#include "compiler/backend/engine/lazy_engine.h"

#include <pthread.h>

struct lazy_engine {
    const ir_lazy_source *source;
    ir_lazy_kind kind;
    int width;
    pthread_mutex_t lock;
    job *job; /* Its own, since the program's job belongs to another thread. */
    engine *engine;
    atomic_llong nanoseconds;
};

static void release(void *resource) {
    lazy_engine *lazy = resource;
    job_free(lazy->job);
    lazy->job = NULL;
}

lazy_engine *lazy_engine_new(job *job, const ir_program *program, ir_lazy_kind kind, int width) {
    if (!program->lazy)
        return NULL;
    lazy_engine *made = JOB_NEW(job, lazy_engine);
    *made = (lazy_engine){
        .source = program->lazy, .kind = kind, .width = width, .lock = PTHREAD_MUTEX_INITIALIZER};
    job_defer(job, release, made);
    return made;
}

static void compile(void *argument) {
    lazy_engine *lazy = argument;
    const ir_program *program = lazy->source->make(lazy->job, lazy->source, lazy->kind);
    lazy->engine = engine_new_with_width(lazy->job, program, lazy->width);
}

machine *lazy_machine_new(lazy_engine *lazy, const atomic_bool *interrupt) {
    pthread_mutex_lock(&lazy->lock);
    if (!lazy->engine && (lazy->job = job_new())) {
        job_watch(lazy->job, interrupt);
        if (!job_run(lazy->job, compile, lazy))
            release(lazy);
    }
    const engine *ready = lazy->engine;
    pthread_mutex_unlock(&lazy->lock);
    return ready ? machine_new(ready) : NULL;
}

void lazy_engine_charge(lazy_engine *lazy, long long nanoseconds, bool must_wait) {
    long long before = atomic_fetch_add(&lazy->nanoseconds, nanoseconds);
    if (must_wait || (before <= ENGINE_NANOSECONDS_OF_BUILD &&
                      before + nanoseconds > ENGINE_NANOSECONDS_OF_BUILD))
        engine_start_native(lazy->engine);
    if (must_wait)
        engine_await_native(lazy->engine);
}
