/* Peephole simplification. Rewrites preserve the value, up to the sign of zero unless the
 * function keeps zeros. Those that can change rounding need a relaxed builder, and never apply to
 * values computed from data alone. */
#include "compiler/ir/algebra.h"

#include <math.h>

static bool commutes(ir_op op) {
    return op == IR_ADD || op == IR_MUL || op == IR_EQ || op == IR_IADD || op == IR_IMUL ||
           op == IR_IMIN || op == IR_IMAX || op == IR_IEQ || op == IR_AND || op == IR_OR;
}

/* A constant goes second; otherwise the older operand goes first. */
static void order_operands(ir_node **x) {
    bool swap = ir_is_constant(x[0]) || (!ir_is_constant(x[1]) && x[0]->id > x[1]->id);
    if (swap) {
        ir_node *first = x[0];
        x[0] = x[1];
        x[1] = first;
    }
}

static bool has_offset(const ir_node *x) {
    return x->op == IR_IADD && ir_is_constant(x->operands[1]);
}

/* Constant offsets move outwards, where they merge; so (i + 1) - 1 is i. */
static ir_node *rewrite_integer_sum(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    if (ir_is_integer(y, 0))
        return x;
    if (op == IR_ISUB && x == y)
        return ir_int(b, 0);
    if (op == IR_ISUB && ir_is_constant(y))
        return ir_binary(b, IR_IADD, x, ir_binary(b, IR_ISUB, ir_int(b, 0), y));
    if (has_offset(x) && ir_is_constant(y))
        return ir_binary(b, IR_IADD, x->operands[0], ir_binary(b, IR_IADD, x->operands[1], y));
    if (has_offset(x))
        return ir_binary(b, IR_IADD, ir_binary(b, op, x->operands[0], y), x->operands[1]);
    if (has_offset(y))
        return ir_binary(b, op, ir_binary(b, op, x, y->operands[0]), y->operands[1]);
    if (op == IR_ISUB && x->op == IR_IADD && (x->operands[0] == y || x->operands[1] == y))
        return x->operands[x->operands[0] == y];
    return NULL;
}

/* A choice between two constants, which is how a boolean looks as a number. */
static bool is_flag(const ir_node *x) {
    return (x->op == IR_ISELECT || x->op == IR_SELECT) && ir_is_constant(x->operands[1]) &&
           ir_is_constant(x->operands[2]);
}

static ir_node *rewrite_comparison(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    if (x == y && x->type == IR_INT)
        return ir_bool(b, op != IR_ILT);
    if (is_flag(x) && ir_is_constant(y)) {
        ir_node *then = ir_binary(b, op, x->operands[1], y);
        return ir_select(b, x->operands[0], then, ir_binary(b, op, x->operands[2], y));
    }
    return NULL;
}

static bool are_opposite(const ir_node *x, const ir_node *negated) {
    return negated->op == IR_NOT && negated->operands[0] == x;
}

static ir_node *rewrite_logic(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    bool neutral = op == IR_AND;
    if (ir_is_constant(y))
        return ir_is_integer(y, neutral) ? x : y;
    if (x == y)
        return x;
    if (are_opposite(x, y))
        return ir_bool(b, !neutral);
    if ((y->op == IR_AND || y->op == IR_OR) && (y->operands[0] == x || y->operands[1] == x))
        return y->op == op ? y : x;
    /* The two arms of an inner branch together make the outer arm. */
    for (int i = 0; op == IR_OR && x->op == IR_AND && y->op == IR_AND && i < 4; i++) {
        ir_node *common = x->operands[i / 2], *p = x->operands[1 - i / 2],
                *q = y->operands[1 - i % 2];
        if (common == y->operands[i % 2] && (are_opposite(p, q) || are_opposite(q, p)))
            return common;
    }
    return NULL;
}

static ir_node *rewrite_select(ir_builder *b, ir_node *condition, ir_node *x, ir_node *y) {
    if (ir_is_constant(condition) || x == y)
        return ir_is_integer(condition, false) ? y : x;
    if (condition->op == IR_NOT)
        return ir_select(b, condition->operands[0], y, x);
    if ((x->op == IR_SELECT || x->op == IR_ISELECT) && x->operands[0] == condition)
        return ir_select(b, condition, x->operands[1], y);
    if ((y->op == IR_SELECT || y->op == IR_ISELECT) && y->operands[0] == condition)
        return ir_select(b, condition, x, y->operands[2]);
    return NULL;
}

static ir_node *rewrite_power(ir_builder *b, ir_node *x, ir_node *y) {
    if (ir_is_real(y, 1))
        return x;
    if (ir_is_real(y, 2))
        return ir_binary(b, IR_MUL, x, x);
    if (ir_is_real(y, -1))
        return ir_binary(b, IR_DIV, ir_real(b, 1), x);
    if (!b->is_relaxed || x->is_known)
        return NULL;
    if (ir_is_real(y, 0.5))
        return ir_unary(b, IR_SQRT, x);
    if (ir_is_real(y, -2))
        return ir_binary(b, IR_DIV, ir_real(b, 1), ir_binary(b, IR_MUL, x, x));
    if (ir_is_real(y, 3) || ir_is_real(y, 4))
        return ir_binary(b, IR_MUL, x,
                         rewrite_power(b, x, ir_real(b, y->detail.constant.real - 1)));
    return NULL;
}

static ir_node *rewrite_sum(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    bool keeps_zeros = b->function->keeps_zeros;
    if (ir_is_real(y, 0) && (!keeps_zeros || !signbit(y->detail.constant.real) == (op == IR_SUB)))
        return x;
    if (op == IR_SUB && ir_is_real(x, 0) && b->is_relaxed && !keeps_zeros)
        return ir_unary(b, IR_NEG, y);
    if (y->op == IR_NEG)
        return ir_binary(b, op == IR_ADD ? IR_SUB : IR_ADD, x, y->operands[0]);
    if (op == IR_ADD && x->op == IR_NEG)
        return ir_binary(b, IR_SUB, y, x->operands[0]);
    return NULL;
}

/* Signs move outwards, where a sum absorbs them. */
static ir_node *rewrite_product(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    if (ir_is_real(y, 1))
        return x;
    if (ir_is_real(y, -1))
        return ir_unary(b, IR_NEG, x);
    if (x->op == IR_NEG && ir_is_constant(y))
        return ir_binary(b, op, x->operands[0], ir_unary(b, IR_NEG, y));
    if (x->op == IR_NEG)
        return ir_unary(b, IR_NEG, ir_binary(b, op, x->operands[0], y));
    if (y->op == IR_NEG)
        return ir_unary(b, IR_NEG, ir_binary(b, op, x, y->operands[0]));
    if (!b->is_relaxed || (x->is_known && y->is_known))
        return NULL;
    /* The reciprocal is computed once, or is data. */
    if (op == IR_DIV && x->block->depth > 0 && (y->is_known || y->block->depth < x->block->depth))
        return ir_binary(b, IR_MUL, x, ir_binary(b, IR_DIV, ir_real(b, 1), y));
    if (op == IR_MUL && ir_is_constant(y) && x->op == IR_MUL && ir_is_constant(x->operands[1])) {
        ir_node *factor = ir_binary(b, IR_MUL, x->operands[1], y);
        if (isnormal(factor->detail.constant.real))
            return ir_binary(b, IR_MUL, x->operands[0], factor);
    }
    return NULL;
}

ir_node *algebra_rewrite(ir_builder *b, ir_node *draft) {
    ir_op op = draft->op;
    if (op == IR_SPECIAL)
        return NULL;
    if (commutes(op))
        order_operands(draft->operands);
    ir_node *x = draft->operands[0], *y = draft->operands[draft->operand_count > 1];
    switch (op) {
    case IR_ADD:
    case IR_SUB: return rewrite_sum(b, op, x, y);
    case IR_MUL:
    case IR_DIV: return rewrite_product(b, op, x, y);
    case IR_POW: return rewrite_power(b, x, y);
    case IR_NEG:
    case IR_NOT: return x->op == op ? x->operands[0] : NULL;
    case IR_FABS:
        return x->op == IR_NEG || x->op == IR_FABS ? ir_unary(b, op, x->operands[0]) : NULL;
    case IR_LOG: return b->is_relaxed && !x->is_known && x->op == IR_EXP ? x->operands[0] : NULL;
    case IR_IADD:
    case IR_ISUB: return rewrite_integer_sum(b, op, x, y);
    case IR_IMUL:
        if (has_offset(x) && ir_is_constant(y)) {
            ir_node *scaled = ir_binary(b, IR_IMUL, x->operands[0], y);
            return ir_binary(b, IR_IADD, scaled, ir_binary(b, IR_IMUL, x->operands[1], y));
        }
        return ir_is_integer(y, 1) ? x : NULL;
    case IR_IDIV: return ir_is_integer(y, 1) ? x : NULL;
    case IR_IMIN: return x == y || x->high <= y->low ? x : y->high <= x->low ? y : NULL;
    case IR_IMAX: return x == y || x->low >= y->high ? x : y->low >= x->high ? y : NULL;
    case IR_ILT:
    case IR_ILE:
    case IR_IEQ:
    case IR_EQ: return rewrite_comparison(b, op, x, y);
    case IR_AND:
    case IR_OR: return rewrite_logic(b, op, x, y);
    case IR_SELECT:
    case IR_ISELECT: return rewrite_select(b, x, y, draft->operands[2]);
    case IR_DETACH: return x->is_known || x->op == IR_DETACH ? x : NULL;
    case IR_NEAR: return x->is_known ? x : NULL;
    case IR_SLOPE: return y->is_known ? x : NULL;
    default: return NULL;
    }
}
