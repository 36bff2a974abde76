/* The form that blocks_prepare.c writes and blocks_run.c reads. */
#pragma once

#include "compiler/backend/evaluator/blocks.h"
#include "compiler/backend/vector/lanes_plan.h"

typedef enum {
    BLOCK_ARITHMETIC,
    BLOCK_MATHS,
    BLOCK_SPECIAL,
    BLOCK_INDEX,
    BLOCK_SPREAD, /* Fills a block with a register. */
    BLOCK_POINT,  /* A contiguous load that is used where it lies. */
    BLOCK_LOAD,
    BLOCK_WRITE,
    BLOCK_SUM,
    BLOCK_SUM_PRODUCTS,
    BLOCK_CHECK,
    BLOCK_SKIP /* Unless a round in the block has the need, passes over `target` codes. */
} block_kind;

enum { NO_NEED = UINT32_MAX };

/* Values are named by slots. The first slots are blocks, and the others are shared values. */
typedef struct {
    block_kind kind;
    ir_op op;
    uint32_t target; /* A slot, or the number of a sum. */
    uint32_t need, inputs[SPECIAL_MAX_ARITY];
    access_pattern pattern;
    uint32_t buffer, offsets[STEP_MOST_OFFSETS], stride; /* Registers. */
    bool has_slack;                                      /* Reads may overrun the buffer. */
    const ir_node *node;
} block_code;

/* A register that is the same in every round. */
typedef struct {
    uint32_t number;
    bool is_boolean;
} shared_value;

typedef struct {
    uint32_t buffer, index; /* Registers. */
} sum_target;

struct blocks_loop {
    LIST(block_code) codes;
    LIST(shared_value) shared;
    LIST(sum_target) sums;
    uint32_t count; /* A register. */
    size_t block_count, block_size;
    const ir_node *long_loop; /* The loop itself, if it looks for interrupts. */
};
