/* Differentiation by source transformation; this header is private to compiler/derive. tangent.c
 * describes forward mode.
 *
 * In reverse mode, a block is *swept* when its reverse directly follows its forward code, so that
 * its values are still at hand. The function's body is swept, and so is every loop or branch in a
 * swept block whose only results are terms of a sum: their adjoint is known beforehand. Any other
 * block runs forward now and in reverse later, and its reverse recomputes what is cheap and reads
 * the rest from a tape. */
#pragma once

#include "compiler/ir/rows/loop_rows.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

/* An adjoint counts only where its guard holds; elsewhere its value may be anything. That is how an
 * arm that is not taken adds zero and not NaN. */
typedef struct {
    ir_node *value; /* NULL if there is none. */
    ir_node *guard; /* NULL for always. */
    bool is_masked; /* The value is already zero wherever the guard fails. */
} adjoint;

typedef struct {
    adjoint adjoint;  /* From the uses in its own block. */
    ir_node *spilled; /* The adjoint of a buffer, or a cell for a value's uses in inner blocks. */
    ir_node *recalled;
    ir_node *table;
    int recall_cost;
} derived_node;

typedef struct {
    ir_block *reverse; /* The new block that holds its reverse. */
    bool is_swept;
} block_state;

typedef struct {
    ir_copier c;
    const ir_usage *usage;
    row_finder finder;
    const bool *is_active;
    /* The first run only finds out what must be taped; the second can then tape it. */
    bool *is_taped;
    bool is_rehearsal, found_taped;
    bool is_careful;
    derived_node *nodes;
    block_state *blocks; /* Two for each node id, and a last one for the function's body. */
    ir_node **tangents;  /* By id, in forward mode; NULL in reverse mode. */
    bool lacks_rule;
} deriver;

static inline block_state *derive_block(const deriver *d, const ir_block *block) {
    const ir_node *owner = block->owner;
    return &d->blocks[owner ? 2 * owner->id + (block == owner->other) : 2 * d->c.old->node_count];
}

/* sweep.c: starts a function that also takes a tangent or an adjoint for some of the arguments. */
void derive_begin(deriver *d, job *job, const ir_function *function,
                  void (*visit)(ir_copier *c, const ir_node *node));

/* activity.c: by id, the values and buffers that depend on an active argument and reach a result,
 * and the effects and control that involve them. */
const bool *activity_find(job *job, const ir_function *function);

/* rules.c: passes a pure node's adjoint on to its operands, or gives its tangent from theirs. */
void rules_apply(deriver *d, const ir_node *node, adjoint of_node);
ir_node *rules_tangent(deriver *d, const ir_node *node);

/* careful.c */
/* The product or the quotient, where a factor of zero outweighs any other. */
ir_node *careful_apply(ir_builder *b, ir_op op, ir_node *x, ir_node *y);
/* The adjoint, or zero where its value was not finite. */
adjoint careful_mask(deriver *d, const ir_node *value, adjoint a);
/* In place of the adjoint of the kernel matrix_product, with the same operands. */
void careful_reverse_product(ir_builder *b, ir_node *const *operands);

/* adjoint.c */
adjoint adjoint_sum(deriver *d, adjoint x, adjoint y);
void adjoint_add(deriver *d, const ir_node *user, const ir_node *value, adjoint added);
adjoint adjoint_of_value(deriver *d, const ir_node *value);
/* For a value that was read from memory, where zero may mean that nothing used it. */
adjoint adjoint_from_memory(deriver *d, ir_node *value);
adjoint adjoint_guarded(deriver *d, adjoint a, ir_node *condition);
ir_node *adjoint_masked(deriver *d, adjoint a);
ir_node *adjoint_buffer(deriver *d, const ir_node *buffer);

/* tape.c */
/* The value that a node had in the forward run. */
ir_node *tape_recall(deriver *d, const ir_node *value);
/* Whether a buffer, from this use of it until the reverse of that use, keeps its contents. */
bool tape_is_stable(const deriver *d, const ir_node *buffer, const ir_node *user);
void tape_make_tables(deriver *d, const ir_node *control);
void tape_save_block(deriver *d, const ir_block *block);
void tape_restore_block(deriver *d, const ir_block *block);
bool tape_uses_stack(const deriver *d, const ir_block *block);
void tape_push(deriver *d, ir_node *value);
ir_node *tape_pop(deriver *d, ir_type type);
void tape_push_buffer(deriver *d, const ir_node *buffer);
ir_node *tape_pop_buffer(deriver *d, const ir_node *buffer);
/* A buffer's size, for use in the reverse. */
ir_node *tape_recall_size(deriver *d, const ir_node *buffer);

/* independence.c: whether the rounds of a loop are tied by no active buffer, so that their reverses
 * may run in any order and no store hides another. */
bool independence_holds(deriver *d, const ir_node *loop);
