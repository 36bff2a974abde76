/* A pass never mutates a function. It copies it through the builder, which folds and shares values
 * again, and intercepts the nodes that it rewrites. */
#pragma once

#include "compiler/ir/build.h"

typedef struct ir_copier ir_copier;

struct ir_copier {
    ir_builder b;
    const ir_function *old;
    ir_node **copies; /* By the old node's id. */
    /* Called for each node in place of ir_copy_node, if it is set. */
    void (*visit)(ir_copier *c, const ir_node *node);
};

/* Starts a function with the same name and arguments. A pass makes the copier the first member of
 * its own state. */
ir_copier ir_copier_new(job *job, const ir_function *old,
                        void (*visit)(ir_copier *c, const ir_node *node));

/* The copy of an old value. */
ir_node *ir_copied(ir_copier *c, const ir_node *old);
/* Copies a node as it is, and visits the nodes inside it. Control that is constant folds away. */
void ir_copy_node(ir_copier *c, const ir_node *node);
/* Builds a node, other than control, that is like the old one but has these operands. */
ir_node *ir_emit_like(ir_builder *b, const ir_node *old, ir_node *const *operands, size_t count);
void ir_copy_block(ir_copier *c, const ir_block *block);
/* Visits the whole body and ends the function. */
ir_function *ir_copy_function(ir_copier *c);
