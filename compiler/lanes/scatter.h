/* Adding each round's value to an element that the data choose. Done round by round, each addition
 * to a group waits for the one before, so large groups are summed apart, after the loop. */
#pragma once

#include "compiler/lanes/affine.h"
#include "compiler/rows/rows.h"

typedef struct scatter_groups scatter_groups;

/* Groups the rounds by the part of the index that varies. Returns NULL if that is not known, or if
 * the groups are too small to gain from it. */
const scatter_groups *scatter_group(row_finder *finder, const affine *index, const ir_node *loop);

/* Adds a buffer with each round's value to the target, whose elements count from the offset. */
void scatter_emit(ir_builder *b, const scatter_groups *groups, ir_node *target, ir_node *offset,
                  ir_node *values);
