/* A reason not to trust draws, or to look at a model again. */
#pragma once

#include "base/text.h"

typedef struct {
    const char *cause; /* A word for scripts, such as "funnel". */
    name_list variables;
    const char *message, *advice;
} problem;

typedef LIST(problem) problem_list;
