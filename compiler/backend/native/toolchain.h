/* Running the system's C compiler, in a way that another thread can cut short. */
#pragma once

#include "base/job.h"

#include <pthread.h>
#include <sys/types.h>

typedef struct {
    const char *path;
    const char *const *processor_flags; /* Ends with NULL. */

    pthread_mutex_t lock;
    pid_t running; /* The compiler's process group, or 0. */
    bool is_cancelled;
} toolchain;

/* Looks for `cc` on the PATH, or fails. */
void toolchain_find(job *job, toolchain *tools, const char *const *processor_flags);

/* A name for what this compiler would make of this code. */
const char *toolchain_key(job *job, const toolchain *tools, const char *code);

/* Builds a shared library in an empty folder and returns its path, or fails with the reason. */
const char *toolchain_build(job *job, toolchain *tools, const char *code, const char *folder);

/* Stops the build that is running, and any later one. */
void toolchain_cancel(toolchain *tools);
