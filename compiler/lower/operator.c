/* Arithmetic, comparisons and logic, element by element. */
#include "compiler/lower/lowering.h"

#include <assert.h>

static ir_node *checked(lowering *l, ir_op op, ir_op fits, char symbol, ir_node *x, ir_node *y) {
    message_require(l, ir_binary(&l->b, fits, x, y), RUN_FATAL, VALUES(x, y),
                    "integer overflow: {} %c {} does not fit in 64 bits", symbol);
    return ir_binary(&l->b, op, x, y);
}

static ir_node *divide_integers(lowering *l, ir_op op, ir_node *x, ir_node *y) {
    ir_builder *b = &l->b;
    message_require(l, ir_convert(b, y, IR_BOOL), RUN_REJECT, VALUES(x),
                    "the integer {} is divided by zero");
    ir_node *wraps = ir_binary(b, IR_AND, ir_binary(b, IR_IEQ, y, ir_int(b, -1)),
                               ir_binary(b, IR_IEQ, x, ir_int(b, INT64_MIN)));
    if (op == IR_IDIV)
        message_require(l, ir_unary(b, IR_NOT, wraps), RUN_FATAL, VALUES(x, y),
                        "integer overflow: {} / {} does not fit in 64 bits");
    return ir_binary(b, op, x, y);
}

static ir_node *calculate(lowering *l, ast_operator operation, ir_node *x, ir_node *y) {
    ir_builder *b = &l->b;
    bool is_real = x->type == IR_REAL;
    switch (operation) {
    case OPERATOR_NEGATE:
        return is_real ? ir_unary(b, IR_NEG, x) : calculate(l, OPERATOR_SUBTRACT, ir_int(b, 0), x);
    case OPERATOR_ADD:
        return is_real ? ir_binary(b, IR_ADD, x, y) : checked(l, IR_IADD, IR_IADD_FITS, '+', x, y);
    case OPERATOR_SUBTRACT:
        return is_real ? ir_binary(b, IR_SUB, x, y) : checked(l, IR_ISUB, IR_ISUB_FITS, '-', x, y);
    case OPERATOR_MULTIPLY:
        return is_real ? ir_binary(b, IR_MUL, x, y) : checked(l, IR_IMUL, IR_IMUL_FITS, '*', x, y);
    case OPERATOR_DIVIDE: return ir_binary(b, IR_DIV, x, y);
    case OPERATOR_QUOTIENT: return divide_integers(l, IR_IDIV, x, y);
    case OPERATOR_MODULO: return divide_integers(l, IR_IMOD, x, y);
    case OPERATOR_LESS: return ir_binary(b, is_real ? IR_LT : IR_ILT, x, y);
    case OPERATOR_LESS_EQUAL: return ir_binary(b, is_real ? IR_LE : IR_ILE, x, y);
    case OPERATOR_GREATER: return calculate(l, OPERATOR_LESS, y, x);
    case OPERATOR_GREATER_EQUAL: return calculate(l, OPERATOR_LESS_EQUAL, y, x);
    case OPERATOR_EQUAL: return ir_binary(b, is_real ? IR_EQ : IR_IEQ, x, y);
    case OPERATOR_NOT_EQUAL: return ir_unary(b, IR_NOT, calculate(l, OPERATOR_EQUAL, x, y));
    case OPERATOR_NOT: return ir_unary(b, IR_NOT, x);
    case OPERATOR_AND: return ir_binary(b, IR_AND, x, y);
    default: assert(operation == OPERATOR_OR); return ir_binary(b, IR_OR, x, y);
    }
}

static bool joins_conditions(ast_operator operation) {
    return operation == OPERATOR_AND || operation == OPERATOR_OR;
}

static ir_node *apply_operator(lowering *l, const ast_expression *expression,
                               ir_node *const *operands) {
    ast_operator operation = expression->operation;
    ir_type type = operation == OPERATOR_NOT || joins_conditions(operation)
                       ? IR_BOOL
                       : value_type_of(expression->operands.items[0]->type);
    ir_node *x = ir_convert(&l->b, operands[0], type);
    ir_node *y = ir_convert(&l->b, operands[expression->operands.count - 1], type);
    ir_node *result = calculate(l, operation, x, y);
    if (type == IR_REAL && result->type == IR_BOOL && !l->callee && l->purpose == PURPOSE_DENSITY)
        LIST_PUSH(l->job, l->unit->model->comparisons, result->where);
    return result;
}

const value *lower_operator(lowering *l, const ast_expression *expression) {
    if (joins_conditions(expression->operation) && ast_is_scalar(expression->type))
        return branch_logic(l, expression);
    return value_map(l, expression, apply_operator, lower_operands(l, expression));
}
