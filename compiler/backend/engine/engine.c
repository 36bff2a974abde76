#include "base/clock.h"
#include "compiler/backend/engine/lazy_engine.h"
#include "compiler/backend/engine/thread_pool.h"
#include "compiler/backend/evaluator/evaluator.h"
#include "compiler/backend/machine/machine_state.h"
#include "compiler/backend/native/native.h"

#include <assert.h>
#include <stdlib.h>

/* Native code keeps its values on the thread's stack, so deeper calls go to the evaluator. */
enum { MOST_NATIVE_DEPTH = 64 };

struct engine {
    size_t routine_count;
    const evaluator_routine **routines;
    ir_program program;
    const lanes_routines *block_routines;
    int width;
    native *native;
    atomic_bool awaits_native;
    lazy_engine *lazy[IR_LAZY_KINDS];
    const atomic_bool *interrupt;
};

static const atomic_bool never_interrupted = false;

engine *engine_new_with_width(job *job, const ir_program *program, int width) {
    engine *result = JOB_NEW(job, engine);
    size_t count = machine_routine_count(program);
    *result = (engine){
        .routine_count = count,
        .routines = JOB_ARRAY(job, const evaluator_routine *, count),
        .program = *program,
        .block_routines = lanes_routines_up_to(LANES),
        .width = width,
        .lazy = {lazy_engine_new(job, program, IR_CAREFUL, width),
                 lazy_engine_new(job, program, IR_SECOND_ORDER, width)},
        .interrupt = job_watched(job) ? job_watched(job) : &never_interrupted,
    };
    for (size_t i = 0; i < count; i++)
        if (machine_routine(program, i))
            result->routines[i] = evaluator_prepare(job, machine_routine(program, i));
    result->native = native_new(job, &result->program, result->block_routines, width);
    return result;
}

engine *engine_new(job *job, const ir_program *program) {
    return engine_new_with_width(job, program, lanes_routines_up_to(LANES)->width);
}

const char *engine_emit(job *job, const engine *engine) {
    return native_generate(job, &engine->program, engine->block_routines, engine->width).text;
}

native *engine_native(const engine *engine) {
    return engine->native;
}

void engine_start_native(engine *engine) {
    native_start(engine->native);
}

const char *engine_await_native(engine *engine) {
    engine->awaits_native = true;
    native_await(engine->native);
    return native_problem(engine->native);
}

void engine_set_interrupt(engine *engine, const atomic_bool *flag) {
    engine->interrupt = flag ? flag : &never_interrupted;
}

machine *machine_new(const engine *engine) {
    machine *result = calloc(1, sizeof *result);
    if (!result)
        return NULL;
    result->engine = engine;
    result->routines = engine->block_routines;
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
    thread_pool_free(machine->thread_pool);
    for (size_t kind = 0; kind < IR_LAZY_KINDS; kind++)
        machine_free(machine->lazy[kind]);
    for (size_t i = 0; machine->spare_frames && i < machine->engine->routine_count; i++)
        evaluator_free_frames(machine->spare_frames[i]);
    for (size_t i = 0; i < machine->log_count; i++)
        free(machine->logs[i].bytes);
    machine_free_stack(machine);
    free(machine->spare_frames);
    free(machine->logs);
    for (size_t i = 0; i < machine->spill_count; i++)
        free(machine->spills[i].bytes);
    free(machine->spills);
    free(machine->memo.bytes);
    free(machine->tape);
    free(machine->pending_line.bytes);
    free(machine->failure.bytes);
    free(machine);
}

static void release(void *machine) {
    machine_free(machine);
}

machine *machine_in_job(job *job, const engine *engine) {
    return job_own(job, release, machine_new(engine));
}

machine *machine_for_program(job *job, const ir_program *program, const atomic_bool *stop) {
    engine *own = engine_new(job, program);
    engine_set_interrupt(own, stop ? stop : job_watched(job));
    machine *made = machine_in_job(job, own);
    machine_set_muted(made, true);
    return made;
}

void machine_set_threads(machine *machine, size_t count) {
    if (count == machine->thread_count)
        return;
    thread_pool_free(machine->thread_pool);
    machine->thread_pool = NULL;
    machine->thread_count = count;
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
    const native_code *code =
        machine->depth <= MOST_NATIVE_DEPTH ? native_ready(engine->native) : NULL;
    run_status status = code && code->entries[number]
                            ? code->entries[number](code->links, machine, arguments)
                            : evaluator_run(engine->routines[number],
                                            &machine->spare_frames[number], machine, arguments);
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

run_status machine_call_lazy_derivative(machine *machine, ir_lazy_kind kind, size_t function,
                                        void *const *arguments) {
    const engine *engine = machine->engine;
    lazy_engine *lazy = engine->lazy[kind];
    struct machine **runner = &machine->lazy[kind];
    if (!lazy)
        return kind == IR_CAREFUL ? machine_call_derivative(machine, function, arguments)
                                  : RUN_REJECT;
    if (!*runner) {
        if (!(*runner = lazy_machine_new(lazy, engine->interrupt)))
            return *engine->interrupt
                       ? machine_fail(machine, RUN_FATAL, "this call was interrupted")
                       : machine_out_of_memory(machine);
        machine_set_muted(*runner, true);
        lazy_engine_charge(lazy, 0, engine->awaits_native && native_ready(engine->native));
    }
    if (!(*runner)->engine->routines[2 * function + 1])
        return RUN_REJECT;
    machine_set_threads(*runner, machine->thread_count);
    long long start = clock_nanoseconds();
    run_status status = machine_call_derivative(*runner, function, arguments);
    if (native_ready(engine->native))
        lazy_engine_charge(lazy, clock_nanoseconds() - start, false);
    if (status == RUN_OK)
        return RUN_OK;
    if (machine_is_exhausted(*runner))
        return machine_out_of_memory(machine);
    return machine_fail(machine, status, "%s", machine_failure(*runner, NULL));
}
