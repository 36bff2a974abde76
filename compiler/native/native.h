/* Native code for a program: generated, built in the background or found in the cache, and loaded.
 * Any thread may call these, except native_new. */
#pragma once

#include "compiler/native/generate.h"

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

/* Why there will be no native code, or NULL. */
const char *native_problem(const native *native);

/* NULL until the code is loaded. */
const native_code *native_ready(const native *native);
