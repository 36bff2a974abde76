/* Getting forward values back in the reverse. A value that cannot be cheaply recomputed goes into a
 * table with a place for each round of the loops around it, which suits vector code, or onto the
 * stack when those loops have no known bound. */
#include "compiler/backend/kernels/saving.h"
#include "compiler/derive/derive.h"
#include "compiler/ir/cost.h"

#include <assert.h>

enum {
    TAPED_COST = 3,
    MOST_RECOMPUTED_COST = 5,
    MOST_UNUSED_PLACES = 1 << 16,
    LARGEST_TABLE = 1 << 30
};

static bool is_swept(const deriver *d, const ir_block *block) {
    return derive_block(d, block)->is_swept;
}

bool tape_is_stable(const deriver *d, const ir_node *buffer, const ir_node *user) {
    if (!is_swept(d, buffer->block))
        return false;
    const ir_node *since = user;
    for (const ir_block *block = user->block; !is_swept(d, block); block = block->parent)
        if (block->owner->op != IR_IF)
            since = block->owner;
    uint32_t last_write = d->usage[buffer->id].last_write;
    /* A swept loop's reverse comes before anything that follows the loop. */
    const ir_block *swept = since->block;
    while (!is_swept(d, swept))
        swept = swept->parent;
    return last_write <= d->usage[since->id].position ||
           (swept->owner && !ir_block_writes(swept, buffer));
}

static bool can_recompute(deriver *d, const ir_node *value);

static int recall_cost(deriver *d, const ir_node *value) {
    if (value->op == IR_INDEX || is_swept(d, value->block))
        return 0;
    return can_recompute(d, value) ? d->nodes[value->id].recall_cost : TAPED_COST;
}

static bool can_recompute(deriver *d, const ir_node *value) {
    int *cost = &d->nodes[value->id].recall_cost;
    if (*cost == 0 && value->op == IR_LOAD) {
        *cost = tape_is_stable(d, value->operands[0], value) ? 1 : -1;
    } else if (*cost == 0 && ir_is_pure(value) && ir_operation_cost(value) <= 1) {
        int total = 1;
        for (size_t i = 0; i < value->operand_count; i++)
            total += recall_cost(d, value->operands[i]);
        /* An index is always recomputed, so that vector code can see how it steps. */
        *cost = value->type == IR_INT ? 1 : total <= MOST_RECOMPUTED_COST ? total : -1;
    }
    return *cost > 0;
}

/* The number of places in a table for the block, or -1 if it must use the stack. */
static int64_t table_size(const deriver *d, const ir_block *block) {
    int64_t size = 1;
    bool is_exact = true;
    for (; !is_swept(d, block); block = block->parent) {
        const ir_node *count = block->owner->operands[0];
        if (block->owner->op == IR_IF)
            continue;
        is_exact &= ir_is_constant(count);
        if (block->owner->op == IR_WHILE || __builtin_mul_overflow(size, count->high, &size))
            return -1;
    }
    return size <= (is_exact ? LARGEST_TABLE : MOST_UNUSED_PLACES) ? size : -1;
}

static ir_node *table_place(deriver *d, const ir_block *block, bool in_reverse) {
    ir_builder *b = &d->c.b;
    if (is_swept(d, block))
        return ir_int(b, 0);
    ir_node *outer = table_place(d, block->parent, in_reverse);
    if (!block->index)
        return outer;
    ir_node *round = in_reverse ? tape_recall(d, block->index) : ir_copied(&d->c, block->index);
    return ir_binary(b, IR_IADD,
                     ir_binary(b, IR_IMUL, outer, ir_int(b, block->owner->operands[0]->high)),
                     round);
}

static ir_type stored_type(const ir_node *value) {
    return value->type == IR_INT ? IR_INT : IR_REAL;
}

void tape_push(deriver *d, ir_node *value) {
    ir_emit(&d->c.b, IR_PUSH, IR_VOID, (ir_detail){0}, &value, 1);
}

ir_node *tape_pop(deriver *d, ir_type type) {
    return ir_emit(&d->c.b, IR_POP, type, (ir_detail){0}, NULL, 0);
}

ir_node *tape_recall(deriver *d, const ir_node *value) {
    if (d->tangents || is_swept(d, value->block))
        return ir_copied(&d->c, value);
    derived_node *state = &d->nodes[value->id];
    if (state->recalled)
        return state->recalled;
    ir_builder *b = &d->c.b;
    ir_block *here = b->block;
    b->block = derive_block(d, value->block)->reverse;
    if (can_recompute(d, value)) {
        ir_node *operands[3] = {0};
        for (size_t i = 0; i < value->operand_count; i++)
            operands[i] = tape_recall(d, value->operands[i]);
        state->recalled = value->op == IR_DETACH || value->op == IR_SLOPE
                              ? operands[0]
                              : ir_emit_like(b, value, operands, value->operand_count);
    } else {
        assert(d->is_rehearsal);
        d->is_taped[value->id] = d->found_taped = true;
        state->recalled = ir_convert(b, tape_pop(d, stored_type(value)), value->type);
    }
    b->block = here;
    return state->recalled;
}

static void make_table(void *context, ir_node *node) {
    deriver *d = context;
    int64_t size = d->is_taped[node->id] ? table_size(d, node->block) : -1;
    if (size >= 0)
        d->nodes[node->id].table =
            ir_alloc(&d->c.b, stored_type(node), ir_int(&d->c.b, size), IR_FILL_NONE, "tape");
}

void tape_make_tables(deriver *d, const ir_node *control) {
    ir_walk_node((ir_node *)control, make_table, d);
}

void tape_save_block(deriver *d, const ir_block *block) {
    IR_EACH (node, block) {
        if (!d->is_taped[node->id])
            continue;
        ir_node *value = ir_convert(&d->c.b, ir_copied(&d->c, node), stored_type(node));
        if (d->nodes[node->id].table)
            ir_store(&d->c.b, d->nodes[node->id].table, table_place(d, block, false), value);
        else
            tape_push(d, value);
    }
}

void tape_restore_block(deriver *d, const ir_block *block) {
    IR_EACH_REVERSED (node, block) {
        derived_node *state = &d->nodes[node->id];
        if (!d->is_taped[node->id])
            continue;
        ir_node *value = state->table ? ir_load(&d->c.b, state->table, table_place(d, block, true))
                                      : tape_pop(d, stored_type(node));
        state->recalled = ir_convert(&d->c.b, value, node->type);
    }
}

static bool is_on_stack(const ir_node *node, const void *context) {
    const deriver *d = context;
    return (d->is_taped[node->id] && !d->nodes[node->id].table) ||
           (d->is_active[node->id] && (node->op == IR_KERNEL || node->op == IR_WHILE));
}

bool tape_uses_stack(const deriver *d, const ir_block *block) {
    return ir_block_any(block, is_on_stack, d);
}

ir_node *tape_recall_size(deriver *d, const ir_node *buffer) {
    return tape_recall(d, buffer->operands[0]);
}

static void move_buffer(ir_builder *b, const kernel_info *kernel, ir_node *buffer, ir_node *size) {
    ir_emit(b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = kernel}, (ir_node *[]){buffer, size}, 2);
}

void tape_push_buffer(deriver *d, const ir_node *buffer) {
    move_buffer(&d->c.b, saving_push(buffer->type), ir_copied(&d->c, buffer),
                ir_copied(&d->c, buffer->operands[0]));
}

ir_node *tape_pop_buffer(deriver *d, const ir_node *buffer) {
    ir_builder *b = &d->c.b;
    ir_node *size = tape_recall_size(d, buffer);
    ir_node *restored = ir_alloc(b, buffer->type, size, IR_FILL_NONE, buffer->name);
    move_buffer(b, saving_pop(buffer->type), restored, size);
    return restored;
}
