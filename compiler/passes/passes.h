/* The optimiser: from a program as lowered to one that is fast, with its derivatives. */
#pragma once

#include "compiler/ir/ir.h"

typedef struct {
    span where;
    const char *text; /* In a user's words: "12,573 rows reduced to 386 groups". */
} finding;

typedef struct {
    /* Names of passes to leave out, separated by commas, or NULL. */
    const char *skipped;
    /* If set, dump receives the IR after the pass with this name. An unknown name fails. */
    const char *dumped;
    /* For tests: does to a few rows what it would do to very many. */
    bool takes_few_as_many;
    text dump;
    LIST(finding) findings;
    bool is_hot;          /* Every function gets the passes that those with derivatives do. */
    bool is_careful;      /* Derivatives follow the rules of compiler/derive/careful.c. */
    bool data_is_invalid; /* A check on data alone was seen to fail. */
} pass_session;

/* Returns a new program with the same numbering, and perhaps more functions at its end. It
 * succeeds, rejects or stops on the same inputs as the old one, but which failure it meets first
 * may differ, and its messages lack their values: to learn the cause, run the old one. A check on
 * data alone that fails is kept, not reported. */
ir_program *passes_run(job *job, const ir_program *program, pass_session *session);

/* Only the first passes, after which each value that depends on data alone is a known one, and each
 * term is its own addition. It is for analyses that go on to build new functions. */
const ir_function *passes_stage(job *job, const ir_function *function);

/* The names of the passes that may be skipped. */
const char *const *passes_optional(job *job, size_t *count);
