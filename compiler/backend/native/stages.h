/* A call in the middle of a vector loop spills every register. So a loop in lanes is cut at its
 * calls into stages, each a tight loop over one block of rounds, with whole-block calls between. */
#pragma once

#include "compiler/backend/vector/lanes_plan.h"

enum { NO_BLOCK = -1 };

typedef struct {
    int stage;        /* A call runs after its stage. */
    bool is_repeated; /* So cheap that each stage that uses it works it out again. */
    int block;        /* Holds the value for calls and later stages. */
} staged_step;

typedef struct {
    lanes_plan plan;
    staged_step *steps;
    /* The last stage holds the indexed writes and nothing else, as they go one round at a time. */
    int stage_count, block_count;
    int revisited_count; /* Of the columns that later stages sum, which must stay in the cache. */
} staged_plan;

staged_plan stages_plan(job *job, const ir_node *loop, uint32_t *numbers);
