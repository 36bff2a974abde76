/* Expressions that branch, and the ways in which a value gets out of a branch. */
#include "compiler/lower/lowering.h"

ir_block *branch_move_to(lowering *l, ir_block *block) {
    ir_block *before = l->b.block;
    for (ir_block *left = before; left; left = left->parent)
        left->is_open = false;
    for (ir_block *entered = block; entered; entered = entered->parent)
        entered->is_open = true;
    l->b.block = block;
    return before;
}

ir_node *branch_flag(lowering *l, ir_block *block) {
    ir_block *before = branch_move_to(l, block);
    ir_node *flag = ir_alloc(&l->b, IR_INT, ir_int(&l->b, 1), IR_FILL_ZERO, NULL);
    branch_move_to(l, before);
    return flag;
}

void branch_set(lowering *l, ir_node *flag, bool to) {
    ir_store(&l->b, flag, ir_int(&l->b, 0), ir_int(&l->b, to));
}

ir_node *branch_is_set(lowering *l, ir_node *flag) {
    return ir_convert(&l->b, ir_load(&l->b, flag, ir_int(&l->b, 0)), IR_BOOL);
}

/* A load with no check beside it is in range whatever the condition, so it is safe to speculate. */
bool branch_speculate(lowering *l, bool allows_costly) {
    ir_block *side = l->b.block;
    IR_EACH (node, side)
        if (node->op != IR_LOAD && (!ir_is_pure(node) || (ir_is_costly(node) && !allows_costly)))
            return false;
    IR_EACH (node, side) {
        node->block = side->parent;
        LIST_PUSH(l->job, side->parent->nodes, node);
    }
    side->nodes.count = 0;
    return true;
}

/* Whether the value could be stored in the merge's place, or in a new one. */
static bool fits_at_home(const merge *m, const value *v, const value *place) {
    for (int d = 0; d < v->rank; d++) {
        const ir_node *extent = v->extents[d];
        if (place ? !value_same_node(extent, place->extents[d])
                  : !ir_is_constant(extent) && !ir_block_within(m->home, extent->block))
            return false;
    }
    for (size_t i = 0; v->kind == VALUE_TUPLE && i < v->part_count; i++)
        if (!fits_at_home(m, v->parts[i], place ? place->parts[i] : NULL))
            return false;
    return true;
}

void branch_give(lowering *l, merge *m, const value *v) {
    bool fits = fits_at_home(m, v, m->place);
    ir_block *side = branch_move_to(l, m->home);
    if (fits && !m->place)
        m->place = value_new(l, v, IR_FILL_NONE, NULL);
    if (!fits && !m->was_spilled) {
        m->spilled = spill_new(l, v, 0);
        m->was_spilled = branch_flag(l, m->home);
    }
    branch_move_to(l, side);
    if (fits) {
        value_store(l, m->place, v);
    } else {
        spill_put(l, m->spilled, v);
        branch_set(l, m->was_spilled, true);
    }
}

const value *branch_take(lowering *l, merge *m, ast_type type) {
    if (m->was_spilled && m->place) {
        ir_begin_if(&l->b, ir_unary(&l->b, IR_NOT, branch_is_set(l, m->was_spilled)));
        spill_put(l, m->spilled, m->place);
        ir_end(&l->b);
    }
    if (m->was_spilled)
        return spill_take(l, m->spilled);
    /* When no branch gives a value, every one has failed, and nothing will read this. */
    if (!m->place)
        m->place = value_new(l, value_shape_of_type(l, type), IR_FILL_ZERO, NULL);
    return value_read(l, m->place);
}

const value *branch_logic(lowering *l, const ast_expression *expression) {
    ir_op op = expression->operation == OPERATOR_AND ? IR_AND : IR_OR;
    ir_node *left = lower_scalar(l, expression->operands.items[0], IR_BOOL);
    if (ir_is_constant(left)) {
        bool decides = ir_is_integer(left, op == IR_OR);
        return value_of(l,
                        decides ? left : lower_scalar(l, expression->operands.items[1], IR_BOOL));
    }
    ir_begin_if(&l->b, op == IR_AND ? left : ir_unary(&l->b, IR_NOT, left));
    ir_node *right = lower_scalar(l, expression->operands.items[1], IR_BOOL), *cell = NULL;
    if (!branch_speculate(l, false)) {
        cell = branch_flag(l, l->b.block->parent);
        ir_store(&l->b, cell, ir_int(&l->b, 0), ir_convert(&l->b, right, IR_INT));
    }
    ir_end(&l->b);
    return value_of(l, ir_binary(&l->b, op, left, cell ? branch_is_set(l, cell) : right));
}

static ir_node *choose_element(lowering *l, const ast_expression *expression, ir_node *const *x) {
    ir_type type = value_type_of(expression->type);
    ir_node *condition = ir_convert(&l->b, x[0], IR_BOOL), *then = ir_convert(&l->b, x[1], type);
    return ir_select(&l->b, condition, then, ir_convert(&l->b, x[2], type));
}

/* Real arithmetic stays in its branch, where a slope that is not finite can do no harm. */
static bool only_loads(const ir_block *side) {
    IR_EACH (node, side)
        if (node->op != IR_LOAD && node->op != IR_TO_REAL && node->type != IR_INT)
            return false;
    return true;
}

const value *branch_choice(lowering *l, const ast_expression *expression) {
    ast_expression *const *operands = expression->operands.items;
    if (ast_rank(operands[0]->type) > 0)
        return value_map(l, expression, choose_element, lower_operands(l, expression));
    ir_node *condition = lower_scalar(l, operands[0], IR_BOOL);
    if (ir_is_constant(condition))
        return lower_expression(l, operands[ir_is_integer(condition, true) ? 1 : 2]);
    merge m = {.home = l->b.block};
    ir_begin_if(&l->b, condition);
    const value *sides[2];
    ir_block *blocks[2];
    bool is_select = ast_is_scalar(expression->type);
    for (int side = 0; side < 2; side++) {
        if (side)
            ir_begin_else(&l->b);
        blocks[side] = l->b.block;
        sides[side] = lower_expression(l, operands[side + 1]);
        is_select = is_select && only_loads(blocks[side]) && branch_speculate(l, false);
    }
    for (int side = 0; side < 2 && !is_select; side++) {
        branch_move_to(l, blocks[side]);
        branch_give(l, &m, sides[side]);
    }
    ir_end(&l->b);
    if (!is_select)
        return branch_take(l, &m, expression->type);
    return value_of(
        l, choose_element(l, expression, VALUES(condition, sides[0]->scalar, sides[1]->scalar)));
}
