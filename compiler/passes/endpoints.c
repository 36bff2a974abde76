/* Propagates endpoints forwards, by the same rounded operations as their values. So (x - a) / (b -
 * a) has the endpoints 0 and 1 exactly, whatever a and b are. A wrong endpoint cannot change a
 * result, since value = endpoint + offset holds for any; it only affects where precision is
 * kept. */
#include "compiler/passes/endpoints.h"

#include "compiler/ir/build.h"

#include <math.h>
#include <string.h>

typedef struct {
    endpoint_table table;
    ir_builder constants;
    bool *is_opaque; /* For a buffer: it is to have no endpoints. */
    bool has_changed;
} endpoint_finder;

static reference element_at(const ir_node *buffer, const ir_node *index) {
    if (ir_is_constant(index))
        return (reference){buffer, NULL, index->low};
    if (index->op == IR_IADD && ir_is_constant(index->operands[1]))
        return (reference){buffer, index->operands[0], index->operands[1]->low};
    return (reference){buffer, index, 0};
}

static bool is_finished_by(const endpoint_table *t, const ir_node *buffer, const ir_node *user) {
    return ir_is_read_only(t->function, buffer) ||
           (buffer->op == IR_ALLOC && ir_block_within(user->block, buffer->block) &&
            MAX(t->usage[buffer->id].position, t->usage[buffer->id].last_write) <
                t->usage[ir_holder_in(user, buffer->block)->id].position);
}

static reference refer_to(const endpoint_table *t, const ir_node *value) {
    if (value->op == IR_LOAD && is_finished_by(t, value->operands[0], value))
        return element_at(value->operands[0], value->operands[1]);
    return (reference){.node = value};
}

static bool are_same(reference a, reference b) {
    if (a.node && b.node && ir_is_constant(a.node))
        return ir_is_real(b.node, a.node->detail.constant.real);
    return a.node == b.node && a.index == b.index && a.shift == b.shift;
}

static bool is_constant(const endpoint *a) {
    return ir_is_constant(a->bound.node) && !a->less.node;
}

static double constant_of(const endpoint *a) {
    return a->bound.node->detail.constant.real;
}

bool endpoint_is(const endpoint *a, double constant) {
    return is_constant(a) && constant_of(a) == constant;
}

int endpoints_position(const endpoint_set *set, const endpoint *a) {
    for (int i = 0; i < set->count; i++)
        if (are_same(set->items[i].bound, a->bound) && are_same(set->items[i].less, a->less) &&
            set->items[i].is_by_element == a->is_by_element)
            return i;
    return -1;
}

int endpoints_match(const endpoint_table *table, const ir_node *value, const ir_node *other) {
    const endpoint_set *set = &table->sets[value->id];
    int found =
        set->count ? endpoints_position(set, &(endpoint){.bound = refer_to(table, other)}) : -1;
    if (found >= 0 || set->count == 0 || other->op != IR_SUB)
        return found;
    return endpoints_position(set, &(endpoint){.bound = refer_to(table, other->operands[0]),
                                               .less = refer_to(table, other->operands[1])});
}

endpoint endpoint_of_element(endpoint a, const ir_node *access) {
    if (!a.is_by_element)
        return a;
    reference own = element_at(a.bound.node, access->operands[1]);
    own.shift += a.bound.shift;
    return (endpoint){.bound = own};
}

static bool include(endpoint_set *set, endpoint a) {
    if (set->count == MOST_ENDPOINTS || endpoints_position(set, &a) >= 0)
        return false;
    set->items[set->count++] = a;
    return true;
}

static void include_constant(endpoint_finder *f, endpoint_set *set, double value, int operand,
                             int source) {
    if (isfinite(value))
        include(set, (endpoint){.bound.node = ir_real(&f->constants, value),
                                .operand = operand,
                                .source = source});
}

/* For an operation whose other operand, if it has one, is a constant or is x again. */
static endpoint_set fold_endpoints(endpoint_finder *f, const ir_node *node, int operand) {
    const ir_node *x = node->operands[operand];
    const endpoint_set *from = &f->table.sets[x->id];
    endpoint_set found = {0};
    for (int i = 0; i < from->count; i++) {
        if (!is_constant(&from->items[i]))
            continue;
        ir_scalar values[2] = {0};
        for (size_t k = 0; k < node->operand_count; k++)
            values[k] = (node->operands[k] == x ? from->items[i].bound.node : node->operands[k])
                            ->detail.constant;
        double folded = ir_fold(node->op, node->detail, values, node->operand_count).real;
        include_constant(f, &found, folded, operand, i);
    }
    return found;
}

/* For a difference from one of the value's own bounds, where that is not a constant. */
static endpoint_set subtract_bound(endpoint_finder *f, const ir_node *node, int operand,
                                   int matched) {
    const endpoint_set *from = &f->table.sets[node->operands[operand]->id];
    const endpoint *bound = &from->items[matched], *other = &from->items[1 - matched];
    endpoint_set found = {0};
    include_constant(f, &found, 0, operand, matched);
    if (from->count == 2 && !bound->less.node && !other->less.node)
        include(&found, (endpoint){.bound = (operand ? bound : other)->bound,
                                   .less = (operand ? other : bound)->bound,
                                   .operand = operand,
                                   .source = 1 - matched});
    return found;
}

static endpoint_set endpoints_of_sum(endpoint_finder *f, const ir_node *node) {
    for (int operand = 0; operand < 2; operand++) {
        const ir_node *x = node->operands[operand], *other = node->operands[1 - operand];
        int matched = node->op == IR_SUB ? endpoints_match(&f->table, x, other) : -1;
        const endpoint_set *set = &f->table.sets[x->id];
        if (matched >= 0 && !(is_constant(set->items) && is_constant(set->items + set->count - 1)))
            return subtract_bound(f, node, operand, matched);
        if (ir_is_constant(other))
            return fold_endpoints(f, node, operand);
    }
    return (endpoint_set){0};
}

static endpoint_set endpoints_of_product(endpoint_finder *f, const ir_node *node) {
    const ir_node *x = node->operands[0], *y = node->operands[1];
    if (ir_is_constant(y))
        return isnormal(y->detail.constant.real) ? fold_endpoints(f, node, 0) : (endpoint_set){0};
    endpoint_set found = {0};
    int matched = node->op == IR_DIV ? endpoints_match(&f->table, x, y) : -1;
    if (matched >= 0) {
        include_constant(f, &found, 1, 0, matched);
        include_constant(f, &found, 0, 0, 0);
    } else if (node->op == IR_MUL && x == y) {
        found = fold_endpoints(f, node, 0);
        const endpoint_set *from = &f->table.sets[x->id];
        if (from->count == 2 && is_constant(from->items) &&
            endpoint_is(&from->items[1], -constant_of(from->items)))
            found.items[0].source = ENDPOINT_FROM_BOTH;
    }
    return found;
}

static endpoint_set endpoints_of_value(endpoint_finder *f, const ir_node *node) {
    ir_node *const *x = node->operands;
    const endpoint_set *sets = f->table.sets;
    endpoint_set found = {0};
    switch (node->op) {
    case IR_NEAR:
        if (x[0]->op == IR_NEAR)
            found = sets[x[0]->id];
        include(&found, (endpoint){.bound = refer_to(&f->table, x[1])});
        return found;
    case IR_NEG: return fold_endpoints(f, node, 0);
    case IR_ADD:
    case IR_SUB: return endpoints_of_sum(f, node);
    case IR_MUL:
    case IR_DIV: return endpoints_of_product(f, node);
    case IR_POW:
        for (int i = 0; i < sets[x[0]->id].count; i++)
            if (endpoint_is(&sets[x[0]->id].items[i], 1))
                include_constant(f, &found, 1, 0, i);
        return found;
    case IR_SELECT:
        for (int side = 1; side <= 2; side++)
            for (int i = 0; i < sets[x[side]->id].count; i++)
                include(&found, sets[x[side]->id].items[i]);
        return found;
    case IR_LOAD:
        for (int i = 0; i < sets[x[0]->id].count; i++)
            found.items[found.count++] = endpoint_of_element(sets[x[0]->id].items[i], node);
        return found;
    default: return found;
    }
}

/* Whether every use of the buffer can see the value, and sees the same. */
static bool precedes(const endpoint_table *t, const ir_node *value, const ir_node *buffer) {
    if (!value || ir_is_constant(value))
        return true;
    if (ir_is_buffer(value))
        return is_finished_by(t, value, buffer);
    return ir_block_within(buffer->block, value->block) &&
           t->usage[value->id].position < t->usage[buffer->id].position;
}

static void note_store(endpoint_finder *f, const ir_node *store, endpoint a) {
    const endpoint_table *t = &f->table;
    const ir_node *buffer = store->operands[0];
    endpoint_set *set = &t->sets[buffer->id];
    if (!precedes(t, a.bound.node, buffer) || !precedes(t, a.less.node, buffer) ||
        !precedes(t, a.less.index, buffer))
        return;
    if (!precedes(t, a.bound.index, buffer)) {
        reference own = element_at(buffer, store->operands[1]);
        int64_t shift = a.bound.shift - own.shift, size = ir_buffer_size(t->function, buffer);
        if (a.less.node || own.index != a.bound.index || shift < 0 || size < 0 ||
            size + shift > ir_buffer_size(t->function, a.bound.node))
            return;
        a = (endpoint){.bound = {a.bound.node, NULL, shift}, .is_by_element = true};
    }
    f->has_changed |= include(set, a);
}

static void spread(void *context, ir_node *node) {
    endpoint_finder *f = context;
    if (node->op == IR_STORE) {
        const ir_node *buffer = node->operands[0];
        endpoint_set stored = f->table.sets[node->operands[2]->id];
        for (int i = 0; i < stored.count && buffer->op == IR_ALLOC && !f->is_opaque[buffer->id];
             i++)
            note_store(f, node, stored.items[i]);
    } else if (node->op != IR_ALLOC && node->type == IR_REAL) {
        f->table.sets[node->id] = endpoints_of_value(f, node);
    }
}

/* An array that a loop also fills with other values would gain too little to pay for a shadow. */
static void note_mixed(void *context, ir_node *node) {
    endpoint_finder *f = context;
    if (node->op != IR_STORE)
        return;
    const ir_node *buffer = node->operands[0], *value = node->operands[2];
    if (f->table.sets[buffer->id].count > 0 && f->table.sets[value->id].count == 0 &&
        !value->is_known && !ir_is_constant(node->operands[1]))
        f->has_changed = f->is_opaque[buffer->id] = true;
}

/* Only stores keep a shadow buffer up to date. */
static void note_opaque(void *context, ir_node *node) {
    endpoint_finder *f = context;
    f->is_opaque[node->id] |= node->op == IR_ALLOC && node->detail.fill == IR_FILL_ZERO;
    for (size_t i = 0; i < node->operand_count; i++)
        f->is_opaque[node->operands[i]->id] |= node->op != IR_STORE && ir_writes_operand(node, i);
}

endpoint_table endpoints_find(job *job, const ir_function *function) {
    endpoint_finder f = {
        .table = {function, ir_find_usage(job, function),
                  JOB_ARRAY(job, endpoint_set, function->node_count)},
        .constants = ir_begin_function(job, "endpoints", NULL, 0),
        .is_opaque = JOB_ARRAY(job, bool, function->node_count),
    };
    ir_walk(function->body, note_opaque, &f);
    do {
        memset(f.table.sets, 0, function->node_count * sizeof *f.table.sets);
        do {
            f.has_changed = false;
            ir_walk(function->body, spread, &f);
        } while (f.has_changed);
        ir_walk(function->body, note_mixed, &f);
    } while (f.has_changed);
    ir_end_function(&f.constants);
    return f.table;
}
