/* Removes the operations that only steer differentiation, and the slopes that they kept alive. They
 * have no vector form, so a density that is wanted without its gradient would run row by row. Nor
 * does such a density need the sensitivities of an ODE, which are most of the work of a solve. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/backend/kernels/solvers/solvers.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

typedef struct {
    ir_copier c;
    bool has_adjoints;
} stripper;

static bool steers(const ir_node *node) {
    return node->op == IR_DETACH || node->op == IR_SLOPE;
}

static bool is_adjoint(const ir_node *node) {
    return node->op == IR_ADJOINT;
}

static bool solves_ode(const ir_node *node) {
    return node->op == IR_KERNEL && node->detail.kernel->kind == KERNEL_ODE_SOLVER;
}

static void copy_without_sensitivities(ir_copier *c, const ir_node *node) {
    ir_node *operands[ODE_OPERAND_COUNT];
    for (size_t i = 0; i < ODE_OPERAND_COUNT; i++)
        operands[i] = ir_copied(c, node->operands[i]);
    operands[ODE_SLOPES] = ir_int(&c->b, ODE_NO_SLOPES);
    c->copies[node->id] = ir_emit_like(&c->b, node, operands, ODE_OPERAND_COUNT);
}

static void visit(ir_copier *c, const ir_node *node) {
    if (steers(node))
        c->copies[node->id] = ir_copied(c, node->operands[0]);
    else if (solves_ode(node) && !((stripper *)c)->has_adjoints)
        copy_without_sensitivities(c, node);
    else
        ir_copy_node(c, node);
}

const ir_function *pass_strip(optimiser *o, const ir_function *function) {
    if (!ir_block_has(function->body, steers) && !ir_block_has(function->body, solves_ode))
        return function;
    stripper s = {ir_copier_new(o->job, function, visit), ir_block_has(function->body, is_adjoint)};
    return pass_prune(o, ir_copy_function(&s.c));
}
