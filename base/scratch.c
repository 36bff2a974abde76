#include "base/scratch.h"

#include "base/capacity.h"

typedef struct {
    job *scratch;
    void (*work)(job *, void *);
    void *context;
} scratch_call;

static void release(void *scratch) {
    job_free(scratch);
}

job *scratch_new(job *owner) {
    return job_own(owner, release, job_new());
}

static void take(void *argument) {
    const scratch_call *taken = argument;
    taken->work(taken->scratch, taken->context);
}

void scratch_run(job *owner, void (*work)(job *scratch, void *context), void *context) {
    job *scratch = scratch_new(owner);
    if (!job_run(scratch, take, &(scratch_call){scratch, work, context}))
        job_fail(owner, "%s", job_error(scratch));
    job_release(owner, scratch);
}

bool scratch_try(job *owner, job *worker, void (*work)(void *), void *argument) {
    bool has_worked = job_run(worker, work, argument);
    job_poll(owner);
    if (!has_worked && capacity_was_short(worker))
        job_fail(owner, "%s", job_error(worker));
    return has_worked;
}
