/* Careful derivatives, for where a value on the way is infinite although the result is finite.
 *
 * The chain rule multiplies slopes along each path. On a path through an infinite value, such as
 * log(0) in exp(b * log(0)), one slope is zero and another is infinite, and their product is NaN.
 * But that value stays infinite when the parameters move a little, so the path adds nothing. The
 * same holds for a zero that stays zero, as in cbrt(b * 0). Two rules say so: a value that is not
 * finite has no adjoint, and zero times anything is zero. A slope that really is infinite stays so.
 *
 * The selects cost time, so these derivatives run only after an ordinary one was not finite. */
#include "compiler/derive/derive.h"

#include <math.h>

static ir_node *is_zero(ir_builder *b, ir_node *x) {
    return ir_binary(b, IR_EQ, x, ir_real(b, 0));
}

ir_node *careful_apply(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    ir_node *annuls = op == IR_MUL
                          ? is_zero(b, y)
                          : ir_binary(b, IR_EQ, ir_unary(b, IR_FABS, y), ir_real(b, INFINITY));
    return ir_select(b, ir_binary(b, IR_OR, is_zero(b, x), annuls), ir_real(b, 0),
                     ir_binary(b, op, x, y));
}

adjoint careful_mask(deriver *d, const ir_node *value, adjoint a) {
    ir_builder *b = &d->c.b;
    ir_node *size = ir_unary(b, IR_FABS, tape_recall(d, value));
    ir_node *is_finite = ir_binary(b, IR_LT, size, ir_real(b, INFINITY));
    a.value = ir_select(b, is_finite, a.value, ir_real(b, 0));
    return a;
}

static ir_node *element(ir_builder *b, ir_node *row, ir_node *column, ir_node *row_count) {
    return ir_binary(b, IR_IADD, ir_binary(b, IR_IMUL, column, row_count), row);
}

void careful_reverse_product(ir_builder *b, ir_node *const *operands) {
    enum { LEFT = 1, RIGHT, ROWS, INNER, COLUMNS, RESULT_ADJOINT };
    ir_node *j = ir_begin_for(b, operands[COLUMNS]);
    ir_node *k = ir_begin_for(b, operands[INNER]);
    ir_node *i = ir_begin_for(b, operands[ROWS]);
    ir_node *pull = ir_load(b, operands[RESULT_ADJOINT], element(b, i, j, operands[ROWS]));
    ir_node *places[] = {element(b, i, k, operands[ROWS]), element(b, k, j, operands[INNER])};
    for (int side = 0; side < 2; side++) {
        ir_node *adjoints = operands[RESULT_ADJOINT + LEFT + side];
        if (adjoints->op == IR_NONE)
            continue;
        ir_node *other = ir_load(b, operands[RIGHT - side], places[1 - side]);
        ir_accumulate(b, adjoints, places[side], careful_apply(b, IR_MUL, pull, other));
    }
    for (int depth = 0; depth < 3; depth++)
        ir_end(b);
}
