/* The optimiser: from a program as lowered to one that is fast, with its derivatives. */
#pragma once

#include "compiler/passes/session.h"

/* Returns a new program with the same numbering, and perhaps more functions at its end. It
 * succeeds, rejects or stops on the same inputs as the old one, but which failure it meets first
 * may differ, and its messages lack their values: to learn the cause, run the old one. A check on
 * data alone that fails is kept, not reported. */
ir_program *passes_run(job *job, const ir_program *program, pass_session *session);

/* Only the first passes, after which each value that depends on data alone is a known one, and each
 * term is its own addition. It is for analyses that go on to build new functions. */
const ir_function *passes_stage(job *job, const ir_function *function);

/* Only the passes with these names, which commas separate, in the order given. */
const ir_function *passes_only(job *job, const ir_function *function, const char *names);

/* A function of an optimised program as it was just before differentiation, or NULL if the program
 * has no derivatives. */
const ir_function *passes_shaped(const ir_program *optimised, size_t number);

/* The names of the passes that may be skipped. */
const char *const *passes_optional(job *job, size_t *count);
