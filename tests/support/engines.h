/* Running hand-built IR in both engines. */
#pragma once

#include "compiler/backend/engine/engine.h"
#include "compiler/ir/build.h"

/* A CMocka fixture: a job as the state, and an empty cache folder in XDG_CACHE_HOME. */
int engines_set_up(void **state);
int engines_tear_down(void **state);

ir_program *engines_program(job *job, const ir_function *const *functions, size_t count);

/* A machine that lasts as long as the job. */
machine *engines_machine(job *job, const engine *engine);
/* The same for a new engine: the evaluator for a width of 0, or else native code of that width. */
machine *engines_start(job *job, const ir_program *program, int width);

/* After the passes that prepare for the engines. */
const ir_function *engines_finish(job *job, const ir_function *function);
