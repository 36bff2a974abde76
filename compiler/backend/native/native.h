/* Native code for a program: generated, built in the background or found in the cache, and loaded.
 * Any thread may call these, except native_new. */
#pragma once

#include "compiler/backend/native/generate.h"

typedef struct native native;

typedef struct {
    native_entry *const *entries;
    const native_link *links;
} native_code;

/* Does no work yet. When the job is freed, a build that is still running is stopped. The arguments
 * are as for native_generate. */
native *native_new(job *job, const ir_program *program, const lanes_routines *routines, int width);

/* Loads the code if it is in the cache. */
void native_look_up(native *native);
/* The same, and otherwise starts a build. */
void native_start(native *native);
/* Waits for that build. */
void native_await(native *native);

/* For many short runs, each of which would end before its build: the time that each distinct code
 * has spent in the evaluator, in any of them. */
typedef struct build_ledger build_ledger;
build_ledger *native_ledger_new(job *job);
/* Looks the code up and, once the evaluator has cost it as much as a build would, builds it and
 * waits. */
void native_charge(native *native, build_ledger *ledger, long long nanoseconds);

/* Why there will be no native code, or NULL. */
const char *native_problem(const native *native);

/* NULL until the code is loaded. */
const native_code *native_ready(const native *native);
