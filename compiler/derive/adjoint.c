/* Where adjoints live, and how guarded ones add up. */
#include "compiler/derive/derive.h"

ir_node *adjoint_masked(deriver *d, adjoint a) {
    if (!a.guard || a.is_masked)
        return a.value;
    return ir_select(&d->c.b, a.guard, a.value, ir_real(&d->c.b, 0));
}

adjoint adjoint_guarded(deriver *d, adjoint a, ir_node *condition) {
    ir_node *guard = a.guard ? ir_binary(&d->c.b, IR_AND, a.guard, condition) : condition;
    return ir_is_integer(guard, true) ? a : (adjoint){a.value, guard, false};
}

adjoint adjoint_from_memory(deriver *d, ir_node *value) {
    return (adjoint){value, ir_convert(&d->c.b, value, IR_BOOL), true};
}

adjoint adjoint_sum(deriver *d, adjoint x, adjoint y) {
    ir_builder *b = &d->c.b;
    if (!x.value)
        return y;
    if (x.guard == y.guard)
        return (adjoint){ir_binary(b, IR_ADD, x.value, y.value), x.guard,
                         x.is_masked && y.is_masked};
    ir_node *guard = x.guard && y.guard ? ir_binary(b, IR_OR, x.guard, y.guard) : NULL;
    bool are_arms = guard && ir_is_integer(ir_binary(b, IR_AND, x.guard, y.guard), false);
    if (guard && ir_is_integer(guard, true))
        guard = NULL;
    if (are_arms)
        return (adjoint){ir_select(b, x.guard, x.value, y.value), guard, false};
    ir_node *first = adjoint_masked(d, x);
    return (adjoint){ir_binary(b, IR_ADD, first, adjoint_masked(d, y)), guard, true};
}

/* Allocates in the block that holds the node's reverse, ahead of whatever is open inside it. */
static ir_node *spill(deriver *d, const ir_node *node, const ir_node *sized_like) {
    derived_node *state = &d->nodes[node->id];
    if (!state->spilled) {
        ir_builder *b = &d->c.b;
        ir_block *here = b->block;
        b->block = derive_block(d, node->block)->reverse;
        ir_node *size = sized_like ? tape_recall_size(d, sized_like) : ir_int(b, 1);
        const char *name = node->name ? job_format(b->job, "d_%s", node->name) : NULL;
        state->spilled = ir_alloc(b, IR_REAL, size, IR_FILL_ZERO, name);
        b->block = here;
    }
    return state->spilled;
}

void adjoint_add(deriver *d, const ir_node *user, const ir_node *value, adjoint added) {
    derived_node *state = &d->nodes[value->id];
    if (value->block == user->block) {
        state->adjoint = adjoint_sum(d, state->adjoint, added);
        return;
    }
    ir_node *cell = spill(d, value, NULL);
    ir_accumulate(&d->c.b, cell, ir_int(&d->c.b, 0), adjoint_masked(d, added));
}

adjoint adjoint_of_value(deriver *d, const ir_node *value) {
    const derived_node *state = &d->nodes[value->id];
    if (!state->spilled)
        return state->adjoint;
    ir_node *inner = ir_load(&d->c.b, state->spilled, ir_int(&d->c.b, 0));
    return adjoint_sum(d, state->adjoint, adjoint_from_memory(d, inner));
}

ir_node *adjoint_buffer(deriver *d, const ir_node *buffer) {
    if (buffer->op == IR_ALLOC)
        return spill(d, buffer, buffer);
    const ir_function *old = d->c.old;
    size_t number = old->argument_count;
    for (size_t i = 0; i < buffer->detail.number; i++)
        number += ir_has_adjoint(&old->arguments[i]);
    return ir_argument_buffer(&d->c.b, number);
}
