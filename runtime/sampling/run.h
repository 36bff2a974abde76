/* The whole state of a run. With the model and the options, it decides every later draw. */
#pragma once

#include "runtime/sampling/warmup.h"

typedef enum { ATTEMPT_GOES_ON, ATTEMPT_ENDED, ATTEMPT_DIVERGED, ATTEMPT_STALLED } attempt_outcome;

typedef struct {
    ensemble *ensemble;
    warmup *warmup;
    diagnostics *diagnostics;
    bool is_sampling, has_ended;
    long done, planned; /* Iterations of each chain in this attempt, before the present round. */
    bool ends_at_trouble;
    bool is_lengthened; /* The diagnostics have asked for more draws. */
    bool is_extended;   /* The user has, after the run had ended. */
    attempt_outcome last_failure;

    /* For reports only. A resumed run is taken to have begun as long ago as it had worked. */
    double began, warmup_seconds;
} run;
