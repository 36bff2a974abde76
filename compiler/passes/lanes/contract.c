/* Fuses each product that has a single use into its addition or subtraction. Choosing here, and not
 * in the C compiler, makes both engines round alike. */
#include "compiler/backend/vector/routines.h"
#include "compiler/ir/copy.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/lanes/lanes.h"

typedef struct {
    ir_copier copier;
    const ir_usage *usage; /* By the old node's id. */
    bool *is_absorbed;
} contractor;

static void choose_product(void *context, ir_node *node) {
    contractor *c = context;
    if (node->op != IR_ADD && node->op != IR_SUB)
        return;
    /* Equal products must still cancel exactly, as under a square root. */
    if (node->op == IR_SUB && node->operands[0]->op == IR_MUL && node->operands[1]->op == IR_MUL)
        return;
    for (size_t i = 2; i-- > 0;) {
        const ir_node *product = node->operands[i];
        if (product->op == IR_MUL && product->block == node->block &&
            c->usage[product->id].uses == 1) {
            c->is_absorbed[product->id] = true;
            return;
        }
    }
}

static void visit(ir_copier *copier, const ir_node *node) {
    const bool *is_absorbed = ((contractor *)copier)->is_absorbed;
    if (is_absorbed[node->id])
        return;
    for (size_t i = 0; (node->op == IR_ADD || node->op == IR_SUB) && i < 2; i++) {
        const ir_node *product = node->operands[i];
        if (!is_absorbed[product->id])
            continue;
        ir_node *x = ir_copied(copier, product->operands[0]);
        ir_node *y = ir_copied(copier, product->operands[1]);
        ir_op op = node->op == IR_ADD ? IR_FMA : i == 0 ? IR_FMS : IR_FNMA;
        ir_node *fused = ir_ternary(&copier->b, op, x, y, ir_copied(copier, node->operands[1 - i]));
        if (!ir_is_leaf(fused))
            fused->name = node->name;
        copier->copies[node->id] = fused;
        return;
    }
    ir_copy_node(copier, node);
}

const ir_function *lanes_contract(optimiser *o, const ir_function *function) {
    /* Fused, the imaginary part of z * conj(z) would be a rounding error of either sign. */
    if (!lanes_routines_up_to(LANES)->has_fma || function->keeps_zeros)
        return function;
    contractor c = {ir_copier_new(o->job, function, visit), ir_find_usage(o->job, function),
                    JOB_ARRAY(o->job, bool, function->node_count)};
    ir_walk(function->body, choose_product, &c);
    return ir_copy_function(&c.copier);
}
