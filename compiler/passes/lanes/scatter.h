/* Scatter-add, to elements that the data choose. Additions to the same element form a dependency
 * chain, so where they are close together the values go to a buffer, and a kernel sums its runs
 * after the loop. That changes only the order of addition. */
#pragma once

#include "compiler/ir/rows/loop_rows.h"
#include "compiler/passes/lanes/affine_index.h"

typedef struct {
    /* The element of the zeroed buffer that each round adds to, or NULL if each stores its own. */
    const ir_data *slots;
    const ir_data *places, *ends; /* Of each run. */
    const ir_data *firsts;        /* The first run of each block and one more; NULL with slots. */
} scatter_plan;

/* Plans for the part of the index that varies. Returns NULL if that is not known, or if adding
 * directly is as quick. The loop runs in blocks of the given length, which may be all of it. */
const scatter_plan *scatter_choose(row_finder *finder, const affine_index *index,
                                   const ir_node *loop, int64_t block_length);

/* These go before a block, inside it and after it. The round counts within the block, and the row
 * among all. The target's elements count from the offset. */
ir_node *scatter_begin(ir_builder *b, const scatter_plan *plan);
void scatter_add(ir_builder *b, const scatter_plan *plan, ir_node *buffer, ir_node *round,
                 ir_node *row, ir_node *value);
void scatter_finish(ir_builder *b, const scatter_plan *plan, ir_node *buffer, ir_node *block,
                    ir_node *target, ir_node *offset);
