/* A Stan program, as its executable holds it. */
#pragma once

#include "interfaces/cmdstan/tools.h"

typedef struct {
    const char *name;         /* "bernoulli_model" */
    const char *flags;        /* Those of stanc, as they were given. */
    bool has_threads;         /* What `info` is to say. Threads can be used either way. */
    mc_model_options options; /* With the text of the program, and of all that it includes. */
} stan_program;

void program_write(tool *tool, const char *path, const stan_program *program);
/* Writes a shared library with BridgeStan's interface instead. */
void program_write_library(tool *tool, const char *path, const stan_program *program);
stan_program program_read(job *job, const char *path);
