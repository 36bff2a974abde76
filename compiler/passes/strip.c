/* Removes the operations that only steer differentiation, and the slopes that they kept alive. They
 * have no vector form, so a density that is wanted without its gradient would run row by row. */
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

static bool steers(const ir_node *node) {
    return node->op == IR_DETACH || node->op == IR_SLOPE;
}

static void visit(ir_copier *c, const ir_node *node) {
    if (steers(node))
        c->copies[node->id] = ir_copied(c, node->operands[0]);
    else
        ir_copy_node(c, node);
}

const ir_function *pass_strip(optimiser *o, const ir_function *function) {
    if (!ir_block_has(function->body, steers))
        return function;
    ir_copier c = ir_copier_new(o->job, function, visit);
    return pass_prune(o, ir_copy_function(&c));
}
