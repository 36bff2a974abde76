/* What a loop in lanes does, as a list of steps that both engines follow. */
#pragma once

#include "compiler/backend/vector/routines.h"

typedef enum {
    STEP_INDEX,
    STEP_ARITHMETIC,
    STEP_CALL, /* Maths or a special function. */
    STEP_LOAD,
    STEP_WRITE,
    STEP_SUM, /* Adds its input, or the fused product of its two, to one element after the loop. */
    STEP_CHECK
} lanes_step_kind;

typedef enum { PATTERN_CONTIGUOUS, PATTERN_STRIDED, PATTERN_INDEXED } access_pattern;

enum { STEP_MOST_OFFSETS = 2 };

typedef struct {
    lanes_step_kind kind;
    const ir_node *node;
    /* Values of earlier steps, or from outside the loop. A write's value comes first. */
    const ir_node *inputs[SPECIAL_MAX_ARITY];
    size_t input_count;
    /* The position of the step that gives each input, and then the need; -1 where no step does. */
    ptrdiff_t sources[SPECIAL_MAX_ARITY + 1];

    /* A load or a write is at the sum of its offsets, plus the round, the round times the stride,
     * or its last input. An indexed write touches no element that another step touches. */
    access_pattern pattern;
    const ir_node *offsets[STEP_MOST_OFFSETS], *stride;
    bool is_stable; /* The loop does not write the buffer. */
} lanes_step;

typedef struct {
    const ir_node *loop;
    lanes_step *steps;
    size_t count;
} lanes_plan;

/* Leaves out the values that no effect depends on. The numbers are for the caller's use, by node
 * id: each value that has a step gets that step's position plus one. They must start as zero. */
lanes_plan lanes_plan_new(job *job, const ir_node *loop, uint32_t *numbers);

static inline bool lanes_varies(const ir_node *loop, const ir_node *node) {
    return node->block == loop->body;
}

/* How many rounds to run at a time, so that this many blocks stay in the nearest cache. */
size_t lanes_block_size(const ir_node *loop, size_t block_count);
