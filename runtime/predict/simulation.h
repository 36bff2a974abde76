/* Independent draws of the parameters and then of the outcomes, kept as the draws of a fit. */
#pragma once

#include "runtime/predict/outcomes.h"

typedef struct {
    const model *model;
    const draw_function *prior;      /* Gives the output row. */
    const draw_function *completion; /* From that: the row again, and then the outcomes. */
    outcome_list outcomes;
    size_t chains, length, threads;
    uint64_t seed;
} simulation;

/* A draw whose outcomes cannot be drawn keeps its parameters, and has NaN for the rest; leaving it
 * out would change the prior. The job is warned of those. */
draws *simulation_run(job *job, const simulation *request);
