/* Why a call of the model failed. Optimised code does not say, so the call is made again on the
 * program as it was lowered. */
#pragma once

#include "compiler/engine/engine.h"
#include "compiler/lower/lower.h"

typedef struct {
    const lowered *plain;
    const ir_program *optimised;
    double *position;
    int64_t *discrete;
    bool wrote_output;
    random_stream random;  /* As it was before the output was written. */
    const machine *failed; /* The machine that made the call, if the call failed. */
} past_call;

/* Returns the message, and the status that the plain program gives. */
const char *explain_call(job *job, const past_call *call, run_status *status);
