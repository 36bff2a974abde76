/* Runs the front end on text, for its tests. */
#pragma once

#include "compiler/check/check.h"

/* The checked program; or NULL, with the message in job_error(). */
ast_program *front_try(job *job, const char *path, const char *text);
