/* Seeded random Stan programs with data, for testing the compiler against itself and against finite
 * differences. They are built to reach every pass, and to come close to a pass without meeting its
 * conditions. */
#pragma once

#include "base/job.h"

#include <stdint.h>

typedef struct {
    const char *text;
    const char *const *assignments; /* The data, as for --set. */
    size_t assignment_count;
} random_program;

random_program random_program_new(job *job, uint64_t seed);
