/* Forward mode by source transformation. Each active value and buffer gets a tangent, which is its
 * derivative along a direction, and which is computed beside it in the same loops and branches. The
 * rules are those of reverse mode, since a scalar's partial derivative multiplies both alike.
 *
 * The copy keeps every `slope` and `detach`, so it can be differentiated again. The tangent of a
 * density is its gradient times the direction, and the gradient of that is the Hessian times the
 * direction. In this order no tape needs a tangent. Kernels have none. */
#include "compiler/derive/derive.h"

/* A sum receives the tangent in place of the value. */
static void visit(ir_copier *c, const ir_node *node) {
    deriver *d = (deriver *)c;
    ir_node *const *x = node->operands, **tangent = &d->tangents[node->id];
    bool adds_to_sum = ir_is_write(node) && ir_is_sum(c->old, x[0]);
    if (!adds_to_sum)
        ir_copy_node(c, node);
    /* A solver's callbacks are not copied, so even one that reads only data has no rule. */
    if (node->op == IR_KERNEL)
        d->lacks_rule |= d->is_active[node->id] || x[0]->op == IR_FUNCTION;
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
