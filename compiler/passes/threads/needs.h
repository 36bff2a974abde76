/* Whether the rounds of a loop can run on several threads at once, and what each thread then needs
 * of the function around the loop. */
#pragma once

#include "compiler/ir/ir.h"

/* A buffer from outside the loop. A block of rounds may use it directly, and may also have sums of
 * its own that stand for a stretch of it, which are added to it afterwards. */
typedef struct {
    const ir_node *buffer;
    bool is_used_directly, is_written_directly;
    int64_t first_sum, sum_count;
} outer_buffer;

typedef struct {
    LIST(outer_buffer) buffers;
    ir_nodes values; /* The scalars from outside the loop, constants aside. */
    int64_t sum_count;
    bool *is_inside;    /* By node id. */
    bool *adds_to_sums; /* By node id, for an addition that goes to the block's own sums. */
} loop_needs;

/* Returns false if one round may depend on another. */
bool needs_find(job *job, const ir_function *function, const ir_node *loop, loop_needs *needs);
