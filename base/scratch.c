#include "base/scratch.h"

typedef struct {
    job *scratch;
    void (*work)(job *, void *);
    void *context;
} step;

static void release(void *resource) {
    step *taken = resource;
    job_free(taken->scratch);
    taken->scratch = NULL;
}

static void take(void *argument) {
    const step *taken = argument;
    taken->work(taken->scratch, taken->context);
}

void scratch_run(job *owner, void (*work)(job *scratch, void *context), void *context) {
    step *taken = JOB_NEW(owner, step);
    *taken = (step){job_new(), work, context};
    job_defer(owner, release, taken);
    if (!taken->scratch)
        job_fail(owner, "error: out of memory");
    if (!job_run(taken->scratch, take, taken))
        job_fail(owner, "%s", job_error(taken->scratch));
    release(taken);
}
