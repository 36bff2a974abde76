#include "compiler/ir/rows/term.h"

bool term_is_addition(const ir_function *function, const ir_node *node) {
    return node->op == IR_ACCUMULATE && ir_is_sum(function, node->operands[0]);
}

/* Takes off one sign or known factor. Returns what is left, or the value itself if it has none. */
static const ir_node *peel(const ir_node *value, const ir_node **factor) {
    ir_node *const *x = value->operands;
    *factor = NULL;
    if (value->is_known) {
        *factor = value;
        return NULL;
    }
    if (value->op == IR_MUL && (x[0]->is_known || x[1]->is_known)) {
        *factor = x[x[1]->is_known];
        return x[!x[1]->is_known];
    }
    return value->op == IR_NEG ? x[0] : value;
}

const ir_node *term_core(const ir_node *addition) {
    const ir_node *value = addition->operands[2], *factor, *rest;
    while (value && (rest = peel(value, &factor)) != value)
        value = rest;
    return value;
}

ir_column term_weights(row_finder *finder, const rows *rows, const ir_node *addition) {
    const ir_node *value = addition->operands[2], *factor, *rest;
    const ir_column minus_one = ir_column_uniform(IR_REAL, (ir_scalar){.real = -1}, rows->count);
    ir_column weights = ir_column_uniform(IR_REAL, (ir_scalar){.real = 1}, rows->count);
    for (; value && (rest = peel(value, &factor)) != value; value = rest) {
        ir_column by = factor ? rows_column(finder, rows, factor) : minus_one;
        weights = ir_column_combine(finder->store, IR_MUL, &weights, &by);
    }
    return weights;
}

static void mark_written(void *context, ir_node *node) {
    bool *is_carried = context;
    IR_EACH_WRITTEN (buffer, node)
        is_carried[buffer->id] = true;
}

static void mark_value(void *context, ir_node *node) {
    bool *is_carried = context;
    bool carried = !ir_is_pure(node) && node->op != IR_LOAD;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        carried |= is_carried[operand->id] && (operand->block->depth > 0 || ir_is_buffer(operand));
    }
    is_carried[node->id] = carried;
}

static void unmark_written(void *context, ir_node *node) {
    bool *is_carried = context;
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i]->block->depth == 0)
            is_carried[node->operands[i]->id] = false;
}

void term_mark_carried(const ir_node *top, bool *is_carried) {
    ir_walk_node((ir_node *)top, mark_written, is_carried);
    ir_walk_node((ir_node *)top, mark_value, is_carried);
    ir_walk_node((ir_node *)top, unmark_written, is_carried);
}

bool term_is_movable(const ir_function *function, const ir_node *node, const bool *is_carried) {
    return (node->op == IR_CHECK || term_is_addition(function, node)) &&
           !is_carried[node->operands[node->operand_count - 1]->id];
}
