/* Why a call of the model failed. Optimised code does not say, so the call is made again on the
 * program as it was lowered. */
#pragma once

#include "compiler/backend/engine/engine.h"
#include "compiler/lower/lower.h"

typedef struct {
    const lowered *plain;
    const ir_program *optimised;
    double *position;
    int64_t *discrete;
    bool wrote_output;
    random_stream random;  /* As it was before the output was written. */
    const machine *failed; /* The machine that made the call, if the call failed. */
    const atomic_bool *stop;
} past_call;

typedef struct {
    const char *message;
    run_status status; /* As the plain program gives it. */
    bool is_certain;   /* The data alone decide it, so every position fails. */
} explanation;

explanation explain_call(job *job, const past_call *call);

/* Fails the job if a trial run shows that the model cannot work with its data. */
void explain_invalid_data(job *job, const lowered *plain, const ir_program *optimised,
                          bool has_output);
