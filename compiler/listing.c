#include "compiler/listing.h"

#include "compiler/engine/engine.h"
#include "compiler/passes/noncentre.h"

#include <stdlib.h>

struct listing {
    job *job;
    const past_call *call;
    machine *machine; /* NULL if the model has no such terms. */
    location_scale *terms;
    int64_t capacity, count;
};

static void prepare(void *argument) {
    listing *l = argument;
    const lowered *plain = l->call->plain;
    const ir_function *function =
        noncentre_listing(l->job, plain->program.entries.items[plain->density].function);
    if (!function)
        return;
    ir_program *program = lower_with_callbacks(l->job, &plain->program, l->call->optimised);
    program->entries.items[plain->density] = (ir_entry){.function = function};
    l->machine = machine_new(engine_new(l->job, program));
    if (l->machine)
        machine_set_muted(l->machine, true);
}

static void list(void *argument) {
    listing *l = argument;
    double sums[2] = {0};
    do {
        if (l->count > l->capacity) {
            l->terms = JOB_BLOCK(l->job, location_scale, (size_t)l->count);
            l->capacity = l->count;
        }
        l->count = 0;
        void *arguments[] = {l->call->position, l->call->discrete, &sums[0], &sums[1],
                             &l->capacity,      &l->count,         l->terms};
        if (machine_call(l->machine, l->call->plain->density, arguments) != RUN_OK)
            l->count = 0;
    } while (l->count > l->capacity);
}

const location_scale *listing_run(listing **held, const past_call *call, size_t *count) {
    *count = 0;
    listing *l = *held;
    if (!l) {
        if (!(l = *held = calloc(1, sizeof *l)))
            return NULL;
        *l = (listing){.job = job_new(), .call = call};
        if (l->job)
            job_run(l->job, prepare, l);
    }
    if (l->machine && job_run(l->job, list, l))
        *count = (size_t)l->count;
    return l->terms;
}

void listing_free(listing *listing) {
    if (!listing)
        return;
    machine_free(listing->machine);
    job_free(listing->job);
    free(listing);
}
