/* In a loop, x^y becomes exp(y log x), which is quicker: the logarithm may be invariant or data,
 * and the derivative needs it anyway. A select falls back on pow unless |y log x| is small enough
 * to be accurate, which also covers x <= 0. */
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

/* The relative error is about this many times the rounding error at worst. */
enum { LARGEST_EXPONENT = 100 };

static bool is_power_in_loop(const ir_node *node) {
    return node->op == IR_POW && node->block->depth > 0 && !node->is_known &&
           !(ir_is_constant(node->operands[1]) &&
             __builtin_floor(node->operands[1]->detail.constant.real) ==
                 node->operands[1]->detail.constant.real);
}

static void visit(ir_copier *c, const ir_node *node) {
    ir_copy_node(c, node);
    if (!is_power_in_loop(node))
        return;
    ir_builder *b = &c->b;
    ir_node *logarithm = ir_unary(b, IR_LOG, ir_copied(c, node->operands[0]));
    ir_node *exponent = ir_binary(b, IR_MUL, ir_copied(c, node->operands[1]), logarithm);
    ir_node *is_accurate =
        ir_binary(b, IR_LT, ir_unary(b, IR_FABS, exponent), ir_real(b, LARGEST_EXPONENT));
    c->copies[node->id] =
        ir_select(b, is_accurate, ir_unary(b, IR_EXP, exponent), c->copies[node->id]);
}

const ir_function *pass_powers(optimiser *o, const ir_function *function) {
    if (!ir_block_has(function->body, is_power_in_loop))
        return function;
    ir_copier c = ir_copier_new(o->job, function, visit);
    return ir_copy_function(&c);
}
