/* What is known of the buffers' contents at the point where a builder stands. Loads and stores that
 * go through it are forwarded, hoisted or dropped where that is safe. Buffers are the new
 * function's. */
#pragma once

#include "compiler/ir/build.h"

typedef struct contents contents;

typedef struct {
    ir_builder *b;
    LIST(contents *) by_id;
    uint32_t epoch; /* Changes at each block boundary, past which a store may have been read. */
} memory;

ir_node *memory_load(memory *m, ir_node *buffer, ir_node *index);
void memory_store(memory *m, ir_node *buffer, ir_node *index, ir_node *value);
void memory_accumulate(memory *m, ir_node *buffer, ir_node *index, ir_node *value);

/* For a buffer that has just been allocated. */
void memory_begin(memory *m, ir_node *buffer);
/* For a buffer that may be written from now on, in the block at this depth, by means unseen. */
void memory_forget(memory *m, ir_node *buffer, int depth);
/* For a point where any buffer may be read by means unseen. */
void memory_barrier(memory *m);
