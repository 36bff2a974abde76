/* Forward mode by source transformation. Each active value and buffer gets a tangent, which is its
 * derivative along a direction, and which is computed beside it in the same loops and branches. The
 * rules are those of reverse mode, since a scalar's partial derivative multiplies both alike.
 *
 * The copy keeps every `slope` and `detach`, so it can be differentiated again. The tangent of a
 * density is its gradient times the direction, and the gradient of that is the Hessian times the
 * direction. In this order no tape needs a tangent. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/derive/derive.h"

/* The only kernel with a rule is a matrix product with one constant factor, which is linear. */
static bool add_kernel_tangent(deriver *d, const ir_node *node) {
    ir_node *const *x = node->operands, *operands[6];
    if (node->detail.kernel != kernel_find("matrix_product") ||
        !d->tangents[x[1]->id] == !d->tangents[x[2]->id])
        return false;
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        operands[i] = d->tangents[x[i]->id] ? d->tangents[x[i]->id] : ir_copied(&d->c, x[i]);
    return ir_emit_like(&d->c.b, node, operands, COUNT_OF(operands));
}

/* A sum receives the tangent in place of the value. */
static void visit(ir_copier *c, const ir_node *node) {
    deriver *d = (deriver *)c;
    ir_node *const *x = node->operands, **tangent = &d->tangents[node->id];
    bool adds_to_sum = ir_is_write(node) && ir_is_sum(c->old, x[0]);
    if (!adds_to_sum)
        ir_copy_node(c, node);
    /* A solver's callbacks are not copied, so even one that reads only data has no rule. */
    if (node->op == IR_KERNEL)
        d->lacks_rule |=
            d->is_active[node->id] ? !add_kernel_tangent(d, node) : x[0]->op == IR_FUNCTION;
    if (!d->is_active[node->id] || node->body || node->op == IR_KERNEL)
        return;
    if (node->op == IR_ALLOC) {
        ir_fill fill = node->detail.fill == IR_FILL_NONE ? IR_FILL_NONE : IR_FILL_ZERO;
        *tangent = ir_alloc(&c->b, IR_REAL, ir_copied(c, x[0]), fill, NULL);
    } else if (ir_is_access(node)) {
        ir_node *operands[] = {adds_to_sum ? ir_copied(c, x[0]) : d->tangents[x[0]->id],
                               ir_copied(c, x[1]), NULL};
        if (ir_is_write(node))
            operands[2] = d->tangents[x[2]->id] ? d->tangents[x[2]->id] : ir_real(&c->b, 0);
        *tangent = ir_emit_like(&c->b, node, operands, node->operand_count);
    } else {
        *tangent = rules_tangent(d, node);
    }
}

static void find_argument_tangents(void *context, ir_node *node) {
    deriver *d = context;
    for (ir_node **x = node->operands; x < node->operands + node->operand_count; x++)
        if ((*x)->op == IR_ARGUMENT && ir_has_adjoint(&d->c.old->arguments[(*x)->detail.number]))
            d->tangents[(*x)->id] = adjoint_buffer(d, *x);
}

const ir_function *pass_tangent(optimiser *o, const ir_function *function) {
    deriver d = {.is_active = activity_find(o->job, function),
                 .tangents = JOB_ARRAY(o->job, ir_node *, function->node_count)};
    derive_begin(&d, o->job, function, visit);
    ir_walk(function->body, find_argument_tangents, &d);
    const ir_function *made = ir_copy_function(&d.c);
    return d.lacks_rule ? NULL : pass_prune(o, made);
}
