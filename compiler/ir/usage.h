/* Where a function's values and buffers are used. */
#pragma once

#include "compiler/ir/ir.h"

/* Positions count the nodes in program order, from 1; 0 stands for never. */
typedef struct {
    uint32_t position;
    uint32_t end;  /* The position of the last node inside it, or its own. */
    uint32_t uses; /* As an operand. */
    /* For a buffer. An accumulation is a write and not a read. */
    uint32_t reads, writes, first_write, last_write;
} ir_usage;

/* Gives an entry for each node id. */
const ir_usage *ir_find_usage(job *job, const ir_function *function);

static inline bool ir_is_loop(const ir_node *node) {
    return node->op == IR_FOR || node->op == IR_WHILE;
}

/* Whether any node in a block, or in the blocks inside it, passes the test. */
bool ir_block_any(const ir_block *block, bool (*test)(const ir_node *node, const void *context),
                  const void *context);
/* The same for a test that needs no context. */
bool ir_block_has(const ir_block *block, bool (*test)(const ir_node *node));
bool ir_block_writes(const ir_block *block, const ir_node *buffer);
bool ir_block_reads(const ir_block *block, const ir_node *buffer);

/* The node that holds this one and sits directly in the ancestor block; perhaps the node itself. */
const ir_node *ir_holder_in(const ir_node *node, const ir_block *ancestor);
/* The number of nodes in the statement of the function's body that holds this one. */
uint32_t ir_statement_size(const ir_function *function, const ir_usage *usage, const ir_node *node);

bool ir_is_matrix_product(const ir_node *node);
