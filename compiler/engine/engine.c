#include "compiler/engine/machine.h"
#include "compiler/evaluator/evaluator.h"

#include <assert.h>
#include <stdlib.h>

/* Function n is routine 2n, and its derivative is the next. */
struct engine {
    size_t routine_count;
    const evaluator_routine **routines;
    const atomic_bool *interrupt;
};

static const atomic_bool never_interrupted = false;

engine *engine_new(job *job, const ir_program *program) {
    engine *result = JOB_NEW(job, engine);
    result->routine_count = 2 * program->entries.count;
    result->routines = JOB_ARRAY(job, const evaluator_routine *, result->routine_count);
    result->interrupt = &never_interrupted;
    for (size_t i = 0; i < result->routine_count; i++) {
        const ir_entry *entry = &program->entries.items[i / 2];
        const ir_function *function = i % 2 ? entry->derivative : entry->function;
        if (function)
            result->routines[i] = evaluator_prepare(job, function);
    }
    return result;
}

void engine_set_interrupt(engine *engine, const atomic_bool *flag) {
    engine->interrupt = flag ? flag : &never_interrupted;
}

machine *machine_new(const engine *engine) {
    machine *result = calloc(1, sizeof *result);
    if (!result)
        return NULL;
    result->engine = engine;
    result->spare_frames = calloc(engine->routine_count + 1, sizeof(evaluator_frame *));
    if (!result->spare_frames || !machine_take(result, 0) || machine_grow_tape(result) != RUN_OK) {
        machine_free(result);
        return NULL;
    }
    return result;
}

void machine_free(machine *machine) {
    if (!machine)
        return;
    for (size_t i = 0; machine->spare_frames && i < machine->engine->routine_count; i++)
        evaluator_free_frames(machine->spare_frames[i]);
    for (size_t i = 0; i < machine->log_count; i++)
        free(machine->logs[i].bytes);
    machine_free_stack(machine);
    free(machine->spare_frames);
    free(machine->logs);
    for (size_t i = 0; i < machine->stash_count; i++)
        free(machine->stashes[i].bytes);
    free(machine->stashes);
    free(machine->tape);
    free(machine->pending_line.bytes);
    free(machine->failure.bytes);
    free(machine);
}

void machine_set_random(machine *machine, random_stream *random) {
    machine->random = random;
}

random_stream *machine_random(machine *machine) {
    return machine->random;
}

void machine_set_muted(machine *machine, bool is_muted) {
    machine->is_muted = is_muted;
}

static run_status call(machine *machine, size_t number, void *const *arguments) {
    const engine *engine = machine->engine;
    assert(number < engine->routine_count && engine->routines[number]);
    if (machine->depth == MACHINE_MOST_DEPTH)
        return machine_fail(machine, RUN_FATAL, "function calls are nested more than %d deep",
                            MACHINE_MOST_DEPTH);
    machine->cursors.interrupt = engine->interrupt;
    if (*engine->interrupt && machine->depth > 0)
        return machine_fail(machine, RUN_FATAL, "this call was interrupted");
    char *mark = machine->stack_top;
    ptrdiff_t tape_used = machine->cursors.tape_top - machine->tape;
    machine->depth++;
    run_status status =
        evaluator_run(engine->routines[number], &machine->spare_frames[number], machine, arguments);
    machine->depth--;
    machine->cursors.tape_top = machine->tape + tape_used;
    machine_release(machine, mark);
    if (status != RUN_OK)
        machine->pending_line.size = 0;
    return status;
}

run_status machine_call(machine *machine, size_t function, void *const *arguments) {
    return call(machine, 2 * function, arguments);
}

run_status machine_call_derivative(machine *machine, size_t function, void *const *arguments) {
    return call(machine, 2 * function + 1, arguments);
}
