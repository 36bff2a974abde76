/* The model that another form is made from. */
#pragma once

#include "compiler/backend/engine/engine.h"
#include "compiler/lower/lower.h"

typedef struct {
    const lowered *plain;
    const char *skipped_passes;
    engine_choice engine_choice;
    atomic_uint *shortages; /* Counts the times that memory was short. */
    bool wants_walks; /* A prior on differences is to be drawn step by step, as in a forecast. */
} original_model;
