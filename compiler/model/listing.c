#include "compiler/model/listing.h"

#include "base/capacity.h"
#include "compiler/backend/engine/engine.h"
#include "compiler/passes/noncentre.h"
#include "compiler/passes/pass.h"

#include <stdlib.h>

struct term_listing {
    job *job;
    const past_call *call;
    machine *machine; /* NULL if the model has no such terms. */
    bool has_slopes;
    const double *direction;
    location_scale *terms; /* Their slopes follow, after room for as many as the capacity. */
    int64_t capacity, count;
};

static void prepare(void *argument) {
    term_listing *l = argument;
    const lowered *plain = l->call->plain;
    const ir_function *function =
        noncentre_listing(l->job, plain->program.entries.items[plain->density].function);
    if (!function)
        return;
    const ir_function *tangent = pass_tangent(&(optimiser){.job = l->job}, function);
    l->has_slopes = tangent != NULL;
    ir_program *program = lower_with_callbacks(l->job, &plain->program, l->call->optimised);
    program->entries.items[plain->density] = (ir_entry){.function = tangent ? tangent : function};
    l->machine = machine_for_program(l->job, program, l->call->stop);
}

static void list(void *argument) {
    term_listing *l = argument;
    double sums[2] = {0};
    do {
        if (l->count > l->capacity) {
            l->terms = JOB_ARRAY(l->job, location_scale, 2 * (size_t)l->count);
            l->capacity = l->count;
        }
        l->count = 0;
        void *slopes = l->capacity ? l->terms + l->capacity : NULL;
        void *arguments[] = {l->call->position, l->call->discrete,      &sums[0],
                             &sums[1],          &l->capacity,           &l->count,
                             l->terms,          (double *)l->direction, slopes};
        if (machine_call(l->machine, l->call->plain->density, arguments) != RUN_OK)
            l->count = 0;
    } while (l->count > l->capacity);
}

bool listing_run(term_listing **held, const past_call *call, const double *direction,
                 const location_scale **terms, size_t *count) {
    *count = 0;
    term_listing *l = *held;
    if (!l) {
        if (!(l = *held = calloc(1, sizeof *l)))
            return false;
        *l = (term_listing){.job = job_new(), .call = call};
        if (!l->job || (!job_run(l->job, prepare, l) && capacity_was_short(l->job)))
            return false;
    }
    if (!l->machine || (direction && !l->has_slopes))
        return true;
    l->direction = direction ? direction : call->position;
    if (!job_run(l->job, list, l) || machine_is_exhausted(l->machine))
        return false;
    *terms = direction ? l->terms + l->capacity : l->terms;
    *count = (size_t)l->count;
    return true;
}

void listing_free(term_listing *listing) {
    if (!listing)
        return;
    job_free(listing->job);
    free(listing);
}
