#include "compiler/backend/native/native.h"

#include "base/thread.h"
#include "compiler/backend/native/cache.h"
#include "compiler/backend/native/toolchain.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum {
    LONGEST_PROBLEM = 512,
    LEDGER_ACCOUNTS = 1 << 14,
    NANOSECONDS_OF_A_BUILD = 200 * 1000 * 1000,
    NANOSECONDS_FOR_A_CHARACTER = 2000 /* Of C, in a longer build. */
};

/* Programs whose hashes collide share a total, which only makes them build sooner. */
struct build_ledger {
    atomic_llong nanoseconds[LEDGER_ACCOUNTS];
};

struct native {
    const ir_program *program;
    const lanes_routines *routines;
    int width;

    /* Guards what follows, which belongs to the builder thread while that runs. */
    pthread_mutex_t lock;
    enum { UNTOUCHED, NOT_CACHED, BUILDING, FINISHED } state;
    pthread_t builder;
    job *job, *build_job;
    toolchain tools;
    const char *folder, *key;
    native_source source;
    long long build_nanoseconds; /* As expected. */
    void *library;
    char problem[LONGEST_PROBLEM];

    native_code code;
    atomic_bool is_ready, has_failed;
};

static bool load(native *n, job *job) {
    n->library = cache_load(job, n->folder, n->key);
    n->code = (native_code){n->library ? dlsym(n->library, NATIVE_ENTRIES) : NULL, n->source.links};
    if (n->code.entries)
        atomic_store(&n->is_ready, true);
    return n->code.entries != NULL;
}

static void note_problem(native *n, const char *problem) {
    snprintf(n->problem, sizeof n->problem, "%s", problem);
    n->has_failed = true;
}

/* Runs work in a new job, and notes why if it fails. */
static void attempt(native *n, job **job, void (*work)(void *)) {
    *job = job_new();
    if (!*job || !job_run(*job, work, n))
        note_problem(n, *job ? job_error(*job) : "there is not enough memory to build native code");
}

static void look_up(void *context) {
    native *n = context;
    toolchain_find(n->job, &n->tools, n->routines->flags);
    n->folder = cache_folder(n->job);
    n->source = native_generate(n->job, n->program, n->routines, n->width);
    if (n->source.lacks_derivative)
        job_fail(n->job, "the model is too long for a C compiler to build in a few seconds");
    n->build_nanoseconds = MAX((long long)strlen(n->source.text) * NANOSECONDS_FOR_A_CHARACTER,
                               (long long)NANOSECONDS_OF_A_BUILD);
    n->key = toolchain_key(n->job, &n->tools, n->source.text);
    load(n, n->job);
}

static void build(void *context) {
    native *n = context;
    job *job = n->build_job;
    if (load(n, job))
        return; /* Another run has built it since the look-up. */
    const char *staging = cache_staging(job, n->folder);
    cache_add(job, n->folder, n->key, toolchain_build(job, &n->tools, n->source.text, staging));
    if (!load(n, job)) {
        const char *cause = dlerror();
        job_fail(job, "the built code could not be loaded (%s)", cause ? cause : n->folder);
    }
}

static void *run_builder(void *context) {
    native *n = context;
    attempt(n, &n->build_job, build);
    job_free(n->build_job);
    return NULL;
}

void native_look_up(native *n) {
    pthread_mutex_lock(&n->lock);
    if (n->state == UNTOUCHED) {
        attempt(n, &n->job, look_up);
        n->state = n->has_failed || native_ready(n) ? FINISHED : NOT_CACHED;
    }
    pthread_mutex_unlock(&n->lock);
}

void native_start(native *n) {
    native_look_up(n);
    pthread_mutex_lock(&n->lock);
    if (n->state == NOT_CACHED) {
        n->state = thread_start(&n->builder, run_builder, n) ? BUILDING : FINISHED;
        if (n->state == FINISHED)
            note_problem(n, "no thread could be started for the C compiler");
    }
    pthread_mutex_unlock(&n->lock);
}

void native_await(native *n) {
    pthread_mutex_lock(&n->lock);
    if (n->state == BUILDING) {
        pthread_join(n->builder, NULL);
        n->state = FINISHED;
    }
    pthread_mutex_unlock(&n->lock);
}

build_ledger *native_ledger_new(job *job) {
    return JOB_NEW(job, build_ledger);
}

void native_charge(native *n, build_ledger *ledger, long long nanoseconds) {
    native_look_up(n);
    if (n->has_failed || native_ready(n))
        return;
    atomic_llong *spent =
        &ledger->nanoseconds[XXH3_64bits(n->key, strlen(n->key)) % LEDGER_ACCOUNTS];
    if (atomic_fetch_add(spent, nanoseconds) + nanoseconds < n->build_nanoseconds ||
        atomic_exchange(spent, 0) < n->build_nanoseconds)
        return;
    native_start(n);
    native_await(n);
}

const char *native_problem(const native *n) {
    return n->has_failed ? n->problem : NULL;
}

const native_code *native_ready(const native *n) {
    return atomic_load_explicit(&n->is_ready, memory_order_acquire) ? &n->code : NULL;
}

static void release(void *context) {
    native *n = context;
    toolchain_cancel(&n->tools);
    native_await(n);
    if (n->library)
        dlclose(n->library);
    job_free(n->job);
}

native *native_new(job *job, const ir_program *program, const lanes_routines *routines, int width) {
    native *n = JOB_KEEP(job, (native){.program = program,
                                       .routines = routines,
                                       .width = width,
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .tools.lock = PTHREAD_MUTEX_INITIALIZER});
    job_defer(job, release, n);
    return n;
}
