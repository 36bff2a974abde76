/* Running IR. An engine holds a program in runnable form and is shared between threads; a machine
 * is one thread's state. The evaluator and native code give the same bits. */
#pragma once

#include "compiler/backend/machine/machine.h"

typedef enum { ENGINE_AUTO, ENGINE_EVALUATOR, ENGINE_NATIVE } engine_choice;

/* Prepares a program for the evaluator. The engine lives as long as the job. */
engine *engine_new(job *job, const ir_program *program);

/* The same, with generated C for vectors of 2, 4 or 8 lanes whatever suits the processor. */
engine *engine_new_with_width(job *job, const ir_program *program, int width);

/* Once the flag is set, loops that may be long and calls from kernels stop with RUN_FATAL. An
 * engine starts with the flag that its job watches. */
void engine_set_interrupt(engine *engine, const atomic_bool *flag);

/* The program as C. */
const char *engine_emit(job *job, const engine *engine);

/* A small build takes about this much processor time. Work that has spent less in the evaluator is
 * likely to end before it could repay that. */
enum { ENGINE_NANOSECONDS_OF_BUILD = 100 * 1000 * 1000 };

/* Switches every machine of the engine to native code once it is ready: at once from the cache, or
 * after a build that runs in the background. Any thread may call it, any number of times. Freeing
 * the job stops the build. */
void engine_start_native(engine *engine);

/* Waits for that build. Returns NULL, or the reason why the evaluator has to do all the work. */
const char *engine_await_native(engine *engine);
/* For the other ways to it; see compiler/backend/native/native.h. */
struct native *engine_native(const engine *engine);

/* Returns NULL when memory is short. */
machine *machine_new(const engine *engine);
void machine_free(machine *machine);
/* One that is freed with the job, or earlier by job_release. */
machine *machine_in_job(job *job, const engine *engine);

/* A muted one with an engine of its own, which also watches the flag unless that is NULL. */
machine *machine_for_program(job *job, const ir_program *program, const atomic_bool *stop);
/* How many threads may share a long loop, the caller's included. No result depends on it. */
void machine_set_threads(machine *machine, size_t count);

/* The stream for random draws. */
void machine_set_random(machine *machine, random_stream *random);
random_stream *machine_random(machine *machine);
/* A muted machine shows nothing that the program prints. */
void machine_set_muted(machine *machine, bool is_muted);

enum { MACHINE_MOST_DEPTH = 2000 };

/* Runs a function of the program, or its derivative, on one pointer for each argument. Kernels may
 * call these in turn, to MACHINE_MOST_DEPTH. Once its buffers have grown, a call allocates nothing.
 */
run_status machine_call(machine *machine, size_t function, void *const *arguments);
run_status machine_call_derivative(machine *machine, size_t function, void *const *arguments);
/* The same for a careful or a second derivative, which prints nothing. It returns RUN_REJECT if
 * there is no second derivative. */
run_status machine_call_lazy_derivative(machine *machine, ir_lazy_kind kind, size_t function,
                                        void *const *arguments);
