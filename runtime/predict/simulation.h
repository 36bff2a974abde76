/* Independent draws of the parameters and then of the outcomes, kept as the draws of a fit. */
#pragma once

#include "runtime/predict/outcomes.h"
#include "runtime/verdict/verdict.h"

typedef struct {
    const model *model;
    const draw_function *steps[SIMULATION_STEP_COUNT];
    outcome_list outcomes;
    size_t chains, length, threads;
    uint64_t seed;
    const char *rows; /* As for --rows. */
} simulation;

/* A draw that the model rejects is made again from the start. One that the model allows, but that
 * cannot be completed, has NaN for the rest, since leaving it out would change the prior. The
 * verdict then has a problem. */
draws *simulation_run(job *job, const simulation *request, verdict *verdict);
