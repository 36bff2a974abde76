/* The derivative of each pure operation. A rule multiplies by the partial derivative, so it serves
 * both modes: it takes an adjoint from the result to an operand, and a tangent from an operand to
 * the result. At sqrt(0), fabs(0) and pow(0, y) the derivative is zero, as in Stan. */
#include "compiler/derive/derive.h"

#include <assert.h>
#include <math.h>

static ir_node *square(ir_builder *b, ir_node *x) {
    return ir_binary(b, IR_MUL, x, x);
}

static ir_node *plus(ir_builder *b, ir_node *x, double constant) {
    return ir_binary(b, IR_ADD, x, ir_real(b, constant));
}

static ir_node *times(ir_builder *b, ir_node *x, double constant) {
    return ir_binary(b, IR_MUL, x, ir_real(b, constant));
}

/* As (1 - x)(1 + x), which stays accurate near 1. */
static ir_node *one_minus_square(ir_builder *b, ir_node *x) {
    ir_node *difference = ir_binary(b, IR_SUB, ir_real(b, 1), x);
    return ir_binary(b, IR_MUL, difference, plus(b, x, 1));
}

static bool is_surely_finite(const ir_node *x) {
    if (ir_is_constant(x))
        return isfinite(x->detail.constant.real);
    return x->op == IR_LOAD && x->operands[0]->op == IR_DATA &&
           x->operands[0]->detail.data->is_finite;
}

static ir_node *chain(deriver *d, ir_op op, ir_node *x, ir_node *y) {
    return (d->is_careful ? careful_apply : ir_binary)(&d->c.b, op, x, y);
}

static adjoint scaled(deriver *d, adjoint a, ir_node *factor) {
    return (adjoint){chain(d, IR_MUL, a.value, factor), a.guard,
                     a.is_masked && is_surely_finite(factor)};
}

static adjoint divided(deriver *d, adjoint a, ir_node *divisor) {
    return (adjoint){chain(d, IR_DIV, a.value, divisor), a.guard, false};
}

static adjoint negated(deriver *d, adjoint a) {
    return (adjoint){ir_unary(&d->c.b, IR_NEG, a.value), a.guard, a.is_masked};
}

static adjoint unless_zero(deriver *d, adjoint a, ir_node *x) {
    return adjoint_guarded(d, a, ir_convert(&d->c.b, x, IR_BOOL));
}

static adjoint chosen(deriver *d, adjoint a, ir_node *condition, bool wanted) {
    return adjoint_guarded(d, a, wanted ? condition : ir_unary(&d->c.b, IR_NOT, condition));
}

/* Rules that need the result, and not the operand. */
static adjoint through_result(deriver *d, ir_op op, ir_node *result, adjoint a) {
    ir_builder *b = &d->c.b;
    switch (op) {
    case IR_EXP: return scaled(d, a, result);
    case IR_SQRT:
        return unless_zero(d, scaled(d, a, ir_binary(b, IR_DIV, ir_real(b, 0.5), result)), result);
    case IR_CBRT: return divided(d, a, times(b, square(b, result), 3));
    case IR_TAN: return scaled(d, a, plus(b, square(b, result), 1));
    default: assert(op == IR_TANH); return scaled(d, a, one_minus_square(b, result));
    }
}

static adjoint through_operand(deriver *d, ir_op op, ir_node *x, adjoint a) {
    ir_builder *b = &d->c.b;
    switch (op) {
    case IR_FABS: {
        ir_node *flipped = ir_unary(b, IR_NEG, a.value);
        a.value = ir_select(b, ir_binary(b, IR_LT, x, ir_real(b, 0)), flipped, a.value);
        return unless_zero(d, a, x);
    }
    case IR_EXPM1: return scaled(d, a, ir_unary(b, IR_EXP, x));
    case IR_LOG: return divided(d, a, x);
    case IR_LOG1P: return divided(d, a, plus(b, x, 1));
    case IR_SIN: return scaled(d, a, ir_unary(b, IR_COS, x));
    case IR_COS: return negated(d, scaled(d, a, ir_unary(b, IR_SIN, x)));
    case IR_ASIN: return divided(d, a, ir_unary(b, IR_SQRT, one_minus_square(b, x)));
    case IR_ACOS: return negated(d, through_operand(d, IR_ASIN, x, a));
    case IR_ATAN: return divided(d, a, plus(b, square(b, x), 1));
    case IR_SINH: return scaled(d, a, ir_unary(b, IR_COSH, x));
    case IR_COSH: return scaled(d, a, ir_unary(b, IR_SINH, x));
    case IR_ASINH: return divided(d, a, ir_unary(b, IR_SQRT, plus(b, square(b, x), 1)));
    case IR_ACOSH:
        return divided(d, a, ir_unary(b, IR_SQRT, ir_unary(b, IR_NEG, one_minus_square(b, x))));
    case IR_ATANH: return divided(d, a, one_minus_square(b, x));
    case IR_ERF:
        return scaled(d, a,
                      times(b, ir_unary(b, IR_EXP, ir_unary(b, IR_NEG, square(b, x))), M_2_SQRTPI));
    default: assert(op == IR_ERFC); return negated(d, through_operand(d, IR_ERF, x, a));
    }
}

/* Rules that need both operands. */
static adjoint through_pair(deriver *d, const ir_node *node, size_t position, adjoint a) {
    ir_builder *b = &d->c.b;
    ir_node *x = tape_recall(d, node->operands[0]), *y = tape_recall(d, node->operands[1]);
    switch (node->op) {
    case IR_FMIN:
    case IR_FMAX: {
        ir_node *wins = node->op == IR_FMIN ? ir_binary(b, IR_LT, x, y) : ir_binary(b, IR_LT, y, x);
        if (!is_surely_finite(y))
            wins = ir_binary(b, IR_OR, wins, ir_unary(b, IR_NOT, ir_binary(b, IR_EQ, y, y)));
        return chosen(d, a, wins, position == 0);
    }
    case IR_POW:
        a = scaled(d, a, tape_recall(d, node));
        a = position == 0 ? divided(d, scaled(d, a, y), x) : scaled(d, a, ir_unary(b, IR_LOG, x));
        return unless_zero(d, a, x);
    case IR_ATAN2:
        a = divided(d, a, ir_ternary(b, IR_FMA, x, x, square(b, y)));
        return position == 0 ? scaled(d, a, y) : negated(d, scaled(d, a, x));
    default:
        assert(node->op == IR_FMOD);
        return position == 0
                   ? a
                   : negated(d, scaled(d, a, ir_unary(b, IR_TRUNC, ir_binary(b, IR_DIV, x, y))));
    }
}

static adjoint through(deriver *d, const ir_node *node, size_t position, adjoint a) {
    ir_node *const *x = node->operands;
    switch (node->op) {
    case IR_ADD: return a;
    case IR_SUB: return position == 0 ? a : negated(d, a);
    case IR_NEG: return negated(d, a);
    case IR_FMA:
    case IR_MUL: return position == 2 ? a : scaled(d, a, tape_recall(d, x[1 - position]));
    case IR_DIV:
        a = divided(d, a, tape_recall(d, x[1]));
        return position == 0 ? a : negated(d, scaled(d, a, tape_recall(d, node)));
    case IR_SELECT: return chosen(d, a, tape_recall(d, x[0]), position == 1);
    case IR_SLOPE: return position == 0 ? a : scaled(d, a, tape_recall(d, x[2]));
    /* Only a second derivative can reach a special function, which has no rule. */
    case IR_SPECIAL: return unless_zero(d, scaled(d, a, ir_real(&d->c.b, NAN)), a.value);
    case IR_EXP:
    case IR_SQRT:
    case IR_CBRT:
    case IR_TAN:
    case IR_TANH: return through_result(d, node->op, tape_recall(d, node), a);
    default:
        return node->operand_count == 1 ? through_operand(d, node->op, tape_recall(d, x[0]), a)
                                        : through_pair(d, node, position, a);
    }
}

static size_t count_inputs(const ir_node *node) {
    return node->op == IR_SLOPE ? 2 : node->operand_count;
}

ir_node *rules_tangent(deriver *d, const ir_node *node) {
    adjoint total = {0};
    for (size_t i = 0; i < count_inputs(node); i++) {
        adjoint given = {.value = d->tangents[node->operands[i]->id]};
        if (given.value)
            total = adjoint_sum(d, total, through(d, node, i, given));
    }
    return adjoint_masked(d, total);
}

void rules_apply(deriver *d, const ir_node *node, adjoint of_node) {
    ir_node *const *x = node->operands;
    if (node->op == IR_MUL && x[0] == x[1]) {
        of_node = scaled(d, of_node, ir_real(&d->c.b, 2));
        adjoint_add(d, node, x[0], through(d, node, 0, of_node));
        return;
    }
    /* One select here saves one at every leaf of a long sum. */
    if ((node->op == IR_ADD || node->op == IR_SUB) && d->is_active[x[0]->id] &&
        d->is_active[x[1]->id])
        of_node = (adjoint){adjoint_masked(d, of_node), of_node.guard, true};
    for (size_t i = 0; i < count_inputs(node); i++)
        if (d->is_active[x[i]->id])
            adjoint_add(d, node, x[i], through(d, node, i, of_node));
}
