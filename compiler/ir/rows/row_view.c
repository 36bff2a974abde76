#include "compiler/ir/rows/row_view.h"

#include "compiler/ir/primitives.h"

typedef struct view_entry {
    const ir_node *old;
    ir_node *copy;
} view_entry;

static bool is_entry_of(const void *entries, size_t number, const void *old) {
    return ((const view_entry *)entries)[number].old == old;
}

row_view view_begin(row_finder *finder, const rows *rows, ir_column chosen, ir_copier *copier) {
    ir_builder *b = &copier->b;
    ir_node *round =
        chosen.count == 1 ? ir_int(b, 0) : ir_begin_for(b, ir_int(b, (int64_t)chosen.count));
    return (row_view){
        .finder = finder, .rows = rows, .chosen = chosen, .b = b, .copier = copier, .round = round};
}

void view_end(row_view *view) {
    if (view->round->op == IR_INDEX)
        ir_end(view->b);
}

ir_node *view_column(row_view *view, const ir_column *values) {
    return ir_column_emit(view->finder->store, view->b, values, view->round);
}

static ir_node *copy_node(row_view *view, const ir_node *node) {
    ir_node *operands[SPECIAL_MAX_ARITY] = {0};
    if (view->address && (ir_is_access(node)))
        operands[1] = view->address(view, node, &operands[0]);
    for (size_t i = 0; i < node->operand_count; i++) {
        if (!operands[i])
            operands[i] = view_value(view, node->operands[i]);
        /* An arm that no chosen row takes is not worth tabulating. */
        if ((node->op == IR_SELECT || node->op == IR_ISELECT) && ir_is_constant(operands[0]))
            return view_value(view, node->operands[ir_is_integer(operands[0], true) ? 1 : 2]);
    }
    view->b->where = node->where;
    return ir_emit_like(view->b, node, operands, node->operand_count);
}

ir_node *view_value(row_view *view, const ir_node *value) {
    if (value->block->depth == 0)
        return view->copier ? ir_copied(view->copier, value) : (ir_node *)value;
    uint64_t hash = hash_mix(0, value->id);
    size_t known = hash_find(&view->numbers, hash, is_entry_of, view->entries.items, value);
    if (known != HASH_ABSENT)
        return view->entries.items[known].copy;
    ir_node *copy;
    if (value->is_known) {
        ir_column all = rows_column(view->finder, view->rows, value);
        ir_column chosen = ir_column_gather(view->finder->store, &all, &view->chosen);
        copy = view_column(view, &chosen);
    } else {
        copy = copy_node(view, value);
    }
    hash_add(view->b->job, &view->numbers, hash, view->entries.count);
    LIST_PUSH(view->b->job, view->entries, (view_entry){value, copy});
    return copy;
}

void view_effect(row_view *view, const ir_node *effect) {
    copy_node(view, effect);
}
