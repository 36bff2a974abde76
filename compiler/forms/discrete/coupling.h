/* Which discrete elements each term of a density reads, on the actual indices. Elements that meet
 * in a term form a group, and the sum over all discrete values is a product of one sum a group. */
#pragma once

#include "compiler/forms/discrete/forest.h"
#include "compiler/ir/rows/loop_rows.h"

typedef struct {
    size_t element_count, group_count;
    size_t *groups;   /* For each element. */
    size_t most_rows; /* That a reached node has. */
    forest *forest;   /* If it is set, each element is a group, with the terms of its own pair. */

    /* For coupling.c alone. */
    row_finder *finder;
    job *job;
    const ir_function *function;
    struct coupling_facts *facts;
    bool changed, is_refused, wants_forest;
    LIST(struct element_read) reads;
    size_t *root_groups;
    LIST(uint32_t) parents;
} coupling;

/* Takes a staged density. NULL if discrete values reach a kernel or a `while`, whose failure for
 * one value could not be kept from the others, or if a forest is wanted and the terms make none. */
coupling *coupling_find(row_finder *finder, const ir_function *density, bool wants_forest);

/* Whether a node, or anything inside it, may differ from one choice of discrete values to the next.
 * The top-level nodes that do not can all run before those that do. */
bool coupling_reaches(const coupling *c, const ir_node *node);

/* The rows of the block, or of the nearest one around it whose control depends on data alone. */
const rows *coupling_rows(const coupling *c, const ir_block *block);

/* For a term or a check that is reached, its group on each of its coupling_rows. */
ir_column coupling_groups(const coupling *c, const ir_node *effect);
