/* The kernel that runs every block of a loop. It calls a function whose arguments are the block's
 * number, the buffers that all blocks share, and the block's own sums. */
#pragma once

#include "compiler/ir/build.h"

typedef struct {
    ir_node *buffer;
    int64_t first_sum, sum_count; /* The stretch that the sums go to; none for a shared buffer. */
    bool is_written;
} call_argument;

/* The arguments are those after the block's number. */
void call_emit_blocks(ir_builder *b, size_t function, int64_t block_count,
                      const call_argument *arguments, size_t count);
