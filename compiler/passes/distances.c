/* A parameter can come within 1e-300 of a bound of 0, but only within 1e-16 of a bound of 1. Its
 * transform knows the distance all the same, and states it with `near`. This pass hands that on:
 * beside each value that has an endpoint (endpoints.h), it computes the value's *offset* from the
 * endpoint, by formulas that do not cancel. A buffer of such values gets a shadow buffer for their
 * offsets.
 *
 * Where an endpoint is 0, as for 1 - p, the offset replaces the value. Comparisons with an
 * endpoint, log at 1 and log1p at -1 read the offset too. Each change is an identity of real
 * arithmetic, and `prune` later drops the offsets that nothing reads. */
#include "compiler/passes/distances.h"

#include "compiler/ir/copy.h"
#include "compiler/passes/endpoints.h"

typedef struct {
    ir_copier c;
    endpoint_table endpoints;
    ir_node *(*offsets)[MOST_ENDPOINTS]; /* By id; for a buffer, its shadows. */
    bool is_textbook;
} tracker;

static ir_node *emit_reference(tracker *t, reference r) {
    ir_builder *b = &t->c.b;
    if (ir_is_constant(r.node))
        return ir_real(b, r.node->detail.constant.real);
    if (!ir_is_buffer(r.node))
        return ir_copied(&t->c, r.node);
    ir_node *index = r.index ? ir_copied(&t->c, r.index) : ir_int(b, 0);
    return ir_load(b, ir_copied(&t->c, r.node), ir_binary(b, IR_IADD, index, ir_int(b, r.shift)));
}

static ir_node *emit_endpoint(tracker *t, const endpoint *a) {
    ir_node *bound = emit_reference(t, a->bound);
    return a->less.node ? ir_binary(&t->c.b, IR_SUB, bound, emit_reference(t, a->less)) : bound;
}

static ir_node *offset_from(tracker *t, const ir_node *value, const endpoint *a) {
    int own = endpoints_position(&t->endpoints.sets[value->id], a);
    if (own >= 0)
        return t->offsets[value->id][own];
    return ir_binary(&t->c.b, IR_SUB, ir_copied(&t->c, value), emit_endpoint(t, a));
}

/* x^y - 1, given x - 1. */
static ir_node *offset_of_power(tracker *t, const ir_node *node, ir_node *offset) {
    ir_builder *b = &t->c.b;
    ir_node *exponent =
        ir_binary(b, IR_MUL, ir_copied(&t->c, node->operands[1]), ir_unary(b, IR_LOG1P, offset));
    ir_node *is_close = ir_binary(b, IR_LT, ir_unary(b, IR_FABS, offset), ir_real(b, 0x1p-10));
    return ir_select(b, is_close, ir_unary(b, IR_EXPM1, exponent),
                     ir_binary(b, IR_SUB, ir_copied(&t->c, node), ir_real(b, 1)));
}

static ir_node *offset_of_arithmetic(tracker *t, const ir_node *node, const endpoint *a) {
    ir_builder *b = &t->c.b;
    const ir_node *x = node->operands[a->operand];
    ir_node *const *offsets = t->offsets[x->id];
    if (a->source == ENDPOINT_FROM_BOTH)
        return ir_binary(b, IR_MUL, offsets[0], offsets[1]);
    ir_node *offset = offsets[a->source];
    if (node->op == IR_NEG || (node->op == IR_SUB && a->operand == 1))
        return ir_unary(b, IR_NEG, offset);
    if (node->op == IR_ADD || node->op == IR_SUB)
        return offset;
    if (node->op == IR_POW)
        return offset_of_power(t, node, offset);
    ir_node *other = ir_copied(&t->c, node->operands[1]);
    if (node->op == IR_MUL && x == node->operands[1])
        other = ir_binary(b, IR_ADD, other,
                          emit_endpoint(t, &t->endpoints.sets[x->id].items[a->source]));
    return ir_binary(b, node->op, offset, other);
}

/* The node has been copied. */
static ir_node *emit_offset(tracker *t, const ir_node *node, int which) {
    ir_builder *b = &t->c.b;
    const endpoint *a = &t->endpoints.sets[node->id].items[which];
    ir_node *const *x = node->operands;
    if (endpoint_is(a, 0) && node->op != IR_ADD && node->op != IR_SUB)
        return ir_copied(&t->c, node);
    switch (node->op) {
    case IR_ALLOC: return ir_alloc(b, IR_REAL, ir_copied(&t->c, x[0]), node->detail.fill, NULL);
    case IR_LOAD: return ir_load(b, t->offsets[x[0]->id][which], ir_copied(&t->c, x[1]));
    case IR_NEAR:
        return endpoints_match(&t->endpoints, node, x[1]) == which ? ir_copied(&t->c, x[2])
                                                                   : offset_from(t, x[0], a);
    case IR_SELECT: {
        ir_node *then = offset_from(t, x[1], a);
        return ir_select(b, ir_copied(&t->c, x[0]), then, offset_from(t, x[2], a));
    }
    default: return offset_of_arithmetic(t, node, a);
    }
}

static void store_offsets(tracker *t, const ir_node *store) {
    ir_node *const *x = store->operands;
    const endpoint_set *set = &t->endpoints.sets[x[0]->id];
    for (int i = 0; i < set->count; i++) {
        endpoint own = endpoint_of_element(set->items[i], store);
        if (!endpoint_is(&own, 0))
            ir_store(&t->c.b, t->offsets[x[0]->id][i], ir_copied(&t->c, x[1]),
                     offset_from(t, x[2], &own));
    }
}

static ir_node *compare_offset(tracker *t, const ir_node *node) {
    for (int side = 0; side < 2; side++) {
        const ir_node *x = node->operands[side];
        int matched = endpoints_match(&t->endpoints, x, node->operands[1 - side]);
        if (matched < 0)
            continue;
        ir_node *offset = t->offsets[x->id][matched], *zero = ir_real(&t->c.b, 0);
        return ir_binary(&t->c.b, node->op, side ? zero : offset, side ? offset : zero);
    }
    return NULL;
}

/* The logarithm of a value that is also 1 + excess. Whichever of the two is nearer to 0 is the more
 * precise. Adding what rounding took from the value lets one logarithm serve both cases. */
static ir_node *precise_log(tracker *t, ir_node *value, ir_node *excess) {
    ir_builder *b = &t->c.b;
    ir_node *logarithm = ir_unary(b, IR_LOG, value);
    if (t->is_textbook)
        return logarithm;
    ir_node *lost = ir_binary(b, IR_ADD, ir_binary(b, IR_SUB, ir_real(b, 1), value), excess);
    lost = ir_select(b, ir_binary(b, IR_LT, value, ir_real(b, 2)), lost, ir_real(b, 0));
    return ir_binary(b, IR_ADD, logarithm, ir_unary(b, IR_DETACH, lost));
}

static ir_node *take_logarithm(tracker *t, const ir_node *node) {
    const ir_node *x = node->operands[0];
    const endpoint_set *set = &t->endpoints.sets[x->id];
    for (int i = 0; i < set->count; i++) {
        if (node->op == IR_LOG && endpoint_is(&set->items[i], 1))
            return precise_log(t, ir_copied(&t->c, x), t->offsets[x->id][i]);
        if (node->op == IR_LOG1P && endpoint_is(&set->items[i], -1))
            return precise_log(t, t->offsets[x->id][i], ir_copied(&t->c, x));
    }
    return NULL;
}

/* The node's value by other means than its own operation, or NULL. */
static ir_node *replacement(tracker *t, const ir_node *node) {
    const endpoint_set *set = &t->endpoints.sets[node->id];
    switch (node->op) {
    case IR_NEAR: return ir_copied(&t->c, node->operands[0]);
    case IR_LT:
    case IR_LE:
    case IR_EQ: return compare_offset(t, node);
    case IR_LOG:
    case IR_LOG1P: return take_logarithm(t, node);
    case IR_ADD:
    case IR_SUB:
        for (int i = 0; i < set->count; i++)
            if (endpoint_is(&set->items[i], 0))
                return emit_offset(t, node, i);
        return NULL;
    default: return NULL;
    }
}

static void visit(ir_copier *c, const ir_node *node) {
    tracker *t = (tracker *)c;
    ir_node *replaced = c->copies[node->id] = replacement(t, node);
    if (!replaced)
        ir_copy_node(c, node);
    else if (node->name && !ir_is_leaf(replaced))
        replaced->name = node->name;
    if (node->op == IR_STORE)
        store_offsets(t, node);
    for (int i = 0; i < t->endpoints.sets[node->id].count; i++)
        t->offsets[node->id][i] = emit_offset(t, node, i);
}

static bool is_near(const ir_node *node) {
    return node->op == IR_NEAR;
}

const ir_function *distances_apply(job *job, const ir_function *function, bool is_textbook) {
    if (!ir_block_has(function->body, is_near))
        return function;
    tracker t = {.c = ir_copier_new(job, function, visit),
                 .endpoints = endpoints_find(job, function),
                 .offsets = job_alloc(job, function->node_count, sizeof *t.offsets),
                 .is_textbook = is_textbook};
    return ir_copy_function(&t.c);
}
