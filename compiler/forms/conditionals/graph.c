/* Nodes are hash-consed, so equal expressions are one node, and are simplified only by identities
 * of real arithmetic. Links from operands to users find what depends on a few elements. */
#include "compiler/forms/conditionals/graph.h"

#include "compiler/forms/conditionals/interval_arithmetic.h"

#include <gsl/gsl_sort_uint.h>
#include <math.h>
#include <string.h>

enum { FIRST_CAPACITY = 1 << 10, MOST_NODES = 1 << 22, MOST_STEPS = 1 << 27 };
enum { MOST_LIFTED_BRANCHES = 256 };
#define NO_NODE UINT32_MAX

void graph_spend(graph *g, size_t steps) {
    g->steps += steps;
    if (g->steps > (g->most_steps ? g->most_steps : MOST_STEPS))
        job_fail(g->job, "the model is too large to analyse");
}

static bool same_node(const void *nodes, size_t id, const void *key) {
    const graph_node *x = (const graph_node *)nodes + id, *y = key;
    return x->op == y->op && x->detail.constant.integer == y->detail.constant.integer &&
           memcmp(x->operands, y->operands, sizeof x->operands) == 0;
}

static void make_room(graph *g) {
    if (g->count < g->capacity)
        return;
    if (g->count >= MOST_NODES)
        graph_spend(g, MOST_STEPS);
    g->capacity = MAX(2 * g->capacity, FIRST_CAPACITY);
    g->nodes = job_block_resize(g->job, g->nodes, g->capacity, sizeof *g->nodes);
    hash_reserve(g->job, &g->ids, g->capacity);
}

static node_id intern(graph *g, const graph_node *node) {
    make_room(g);
    uint64_t hash = hash_mix(hash_mix(0, node->op), (uint64_t)node->detail.constant.integer);
    for (size_t i = 0; i < node->count; i++)
        hash = hash_mix(hash, node->operands[i]);
    size_t id = hash_find(&g->ids, hash, same_node, g->nodes, node);
    if (id == HASH_ABSENT) {
        hash_add(g->job, &g->ids, hash, id = g->count);
        g->nodes[g->count++] = *node;
    }
    return (node_id)id;
}

node_id graph_wide_constant(graph *g, wide exact) {
    double value = exact.high, low = g->is_wide && exact.low != 0 ? exact.low : 0;
    interval range = isnan(value) ? (interval){-INFINITY, INFINITY} : (interval){value, value};
    return intern(g, &(graph_node){.op = IR_CONSTANT,
                                   .branches = 1,
                                   .low_parts = {0, low},
                                   .detail.constant.real = value == 0 ? 0 : value,
                                   .range = range});
}

node_id graph_constant(graph *g, double value) {
    return graph_wide_constant(g, wide_of(value));
}

graph *graph_new(job *job, const interval *ranges, size_t count, size_t first_discrete) {
    graph *g = JOB_NEW(job, graph);
    g->job = job;
    for (size_t i = 0; i < count; i++)
        intern(g, &(graph_node){.op = IR_ARGUMENT,
                                .is_continuous = i < first_discrete,
                                .branches = 1,
                                .detail.number = i,
                                .range = ranges[i]});
    g->zero = graph_constant(g, 0);
    g->one = graph_constant(g, 1);
    return g;
}

double graph_evaluate(ir_op op, ir_detail detail, const double *operands, size_t count) {
    ir_scalar typed[SPECIAL_MAX_ARITY];
    for (size_t i = 0; i < count; i++) {
        bool is_real = op == IR_SPECIAL || ir_ops[op].operands[i] == IR_REAL;
        if (is_real)
            typed[i].real = operands[i];
        else
            typed[i].integer = fabs(operands[i]) < 0x1p63 ? (int64_t)operands[i] : 0;
    }
    ir_scalar result = ir_fold(op, detail, typed, count);
    return op == IR_SPECIAL || ir_ops[op].result == IR_REAL ? result.real : (double)result.integer;
}

node_id graph_log_share(graph *g, node_id x) {
    return graph_apply(g, IR_SPECIAL, (ir_detail){.special = special_find("log_share")}, &x, 1);
}

/* The complement of a share, and the logarithm of either, come from its log odds, where they do not
 * cancel. */
static node_id simplify_share(graph *g, ir_op op, const node_id *x) {
    bool is_log1m = op == IR_LOG1P && g->nodes[x[0]].op == IR_NEG;
    bool is_complement = op == IR_SUB && x[0] == g->one;
    graph_node share = g->nodes[is_log1m ? g->nodes[x[0]].operands[0] : x[is_complement]];
    if (!(op == IR_LOG || is_log1m || is_complement) || !graph_calls(&share, special_share))
        return NO_NODE;
    node_id odds = op == IR_LOG ? share.operands[0] : graph_unary(g, IR_NEG, share.operands[0]);
    return is_complement ? graph_apply(g, IR_SPECIAL, share.detail, &odds, 1)
                         : graph_log_share(g, odds);
}

static node_id simplify(graph *g, ir_op op, const node_id *x) {
    for (int side = 0; side < 2; side++) {
        node_id known = x[side], other = x[!side];
        if ((op == IR_ADD && known == g->zero) || (op == IR_OR && known == g->zero) ||
            ((op == IR_MUL || op == IR_AND) && known == g->one))
            return other;
        if ((op == IR_AND && known == g->zero) || (op == IR_OR && known == g->one))
            return known;
    }
    if ((op == IR_SUB && x[1] == g->zero) || (op == IR_DIV && x[1] == g->one))
        return x[0];
    if (op == IR_SELECT && (graph_is_constant(g, x[0]) || x[1] == x[2]))
        return x[0] == g->zero ? x[2] : x[1];
    if (op == IR_NEG && g->nodes[x[0]].op == IR_NEG)
        return g->nodes[x[0]].operands[0];
    return op == IR_LOG || op == IR_LOG1P || op == IR_SUB ? simplify_share(g, op, x) : NO_NODE;
}

/* An operation on values that one discrete condition selects becomes a select of its results. So
 * each result is made once for all rows, and what holds for every branch is seen to hold. */
static node_id lift(graph *g, const graph_node *node) {
    node_id condition = NO_NODE, sides[2][GRAPH_MOST_OPERANDS];
    for (size_t i = 0; i < node->count; i++) {
        const graph_node *operand = &g->nodes[node->operands[i]];
        bool is_choice = operand->branches > 1 && operand->branches <= MOST_LIFTED_BRANCHES &&
                         (condition == NO_NODE || condition == operand->operands[0]);
        if (!is_choice && operand->op != IR_CONSTANT)
            return NO_NODE;
        condition = is_choice ? operand->operands[0] : condition;
        for (int side = 0; side < 2; side++)
            sides[side][i] = is_choice ? operand->operands[1 + side] : node->operands[i];
    }
    node_id then = graph_apply(g, node->op, node->detail, sides[0], node->count);
    node_id otherwise = graph_apply(g, node->op, node->detail, sides[1], node->count);
    return graph_select(g, condition, then, otherwise);
}

node_id graph_apply(graph *g, ir_op op, ir_detail detail, const node_id *operands, size_t count) {
    graph_spend(g, 2);
    graph_node node = {.op = op, .count = (uint8_t)count, .is_opaque = op == IR_KERNEL};
    node.detail.special = op == IR_SPECIAL ? detail.special : NULL;
    bool is_known = true, swaps = (op == IR_ADD || op == IR_MUL) && operands[0] > operands[1];
    double values[GRAPH_MOST_OPERANDS];
    for (size_t i = 0; i < count; i++) {
        const graph_node *operand = &g->nodes[node.operands[i] = operands[i ^ swaps]];
        is_known &= operand->op == IR_CONSTANT;
        values[i] = operand->detail.constant.real;
        node.is_opaque |= operand->is_opaque;
        node.is_continuous |= operand->is_continuous;
    }
    if (is_known && g->is_wide && (op == IR_ADD || op == IR_MUL)) {
        wide x = graph_wide_value(g, operands[0]), y = graph_wide_value(g, operands[1]);
        return graph_wide_constant(g, op == IR_ADD ? wide_add(x, y) : wide_multiply(x, y));
    }
    /* A select of constants is simplified instead, which keeps their low parts. */
    if (is_known && op != IR_KERNEL && op != IR_SELECT)
        return graph_constant(g, graph_evaluate(op, detail, values, count));
    node_id found = simplify(g, op, node.operands);
    if (found == NO_NODE && op != IR_KERNEL && !is_known)
        found = lift(g, &node);
    if (found != NO_NODE)
        return found;
    node.branches = 1;
    if (op == IR_SELECT && !g->nodes[operands[0]].is_continuous)
        node.branches =
            MIN(g->nodes[operands[1]].branches + g->nodes[operands[2]].branches, UINT16_MAX);
    node.range = bounds_of(g, &node);
    if (node.range.low != node.range.high) {
        found = intern(g, &node);
        node.range = g->nodes[found].range;
    }
    return node.range.low == node.range.high ? graph_constant(g, node.range.low) : found;
}

node_id graph_unary(graph *g, ir_op op, node_id x) {
    return graph_apply(g, op, (ir_detail){0}, &x, 1);
}

node_id graph_binary(graph *g, ir_op op, node_id x, node_id y) {
    return graph_apply(g, op, (ir_detail){0}, (node_id[]){x, y}, 2);
}

node_id graph_select(graph *g, node_id condition, node_id then, node_id otherwise) {
    return graph_apply(g, IR_SELECT, (ir_detail){0}, (node_id[]){condition, then, otherwise}, 3);
}

void graph_note_simplex(graph *g, node_id first, size_t count) {
    node_id sum = first;
    for (node_id k = 1; k < count; k++)
        sum = graph_binary(g, IR_ADD, sum, first + k);
    g->nodes[sum].range = (interval){1, 1};
}

/* Each part of a sum is its own term, so that an update sees only the parts that it changes. */
void graph_add_term(graph *g, node_id term) {
    node_ids *waiting = &g->focused;
    LIST_PUSH(g->job, *waiting, term);
    while (waiting->count > 0) {
        graph_spend(g, 1);
        graph_node *node = &g->nodes[waiting->items[--waiting->count]];
        node->weight += node->op != IR_ADD;
        for (size_t i = 0; i < 2 && node->op == IR_ADD; i++)
            LIST_PUSH(g->job, *waiting, node->operands[i]);
    }
}

void graph_link(graph *g) {
    g->first_user = JOB_ARRAY(g->job, uint32_t, g->count + 1);
    for (size_t id = g->count; id-- > 0;) {
        graph_node *node = &g->nodes[id];
        node->is_linked |= node->weight > 0 || node->op == IR_ARGUMENT;
        for (size_t i = 0; node->is_linked && i < node->count; i++) {
            g->nodes[node->operands[i]].is_linked = true;
            g->first_user[node->operands[i]]++;
        }
    }
    for (size_t id = 0; id < g->count; id++)
        g->first_user[id + 1] += g->first_user[id];
    g->users = JOB_ARRAY(g->job, node_id, g->first_user[g->count]);
    for (size_t id = g->count; id-- > 0;)
        for (size_t i = 0; g->nodes[id].is_linked && i < g->nodes[id].count; i++)
            g->users[--g->first_user[g->nodes[id].operands[i]]] = (node_id)id;
}

static void bring_into_focus(graph *g, node_id id) {
    if (g->nodes[id].stamp == g->stamp)
        return;
    g->nodes[id].stamp = g->stamp;
    LIST_PUSH(g->job, g->focused, id);
    if (g->nodes[id].weight > 0)
        LIST_PUSH(g->job, g->terms, id);
}

static bool focus(graph *g, const size_t *elements, size_t count, size_t most_nodes) {
    g->stamp++;
    g->focus_size = count;
    g->focused.count = g->terms.count = 0;
    for (size_t i = 0; i < count; i++)
        bring_into_focus(g, (node_id)elements[i]);
    for (size_t i = 0; i < g->focused.count && g->focused.count <= most_nodes; i++) {
        node_id id = g->focused.items[i];
        for (uint32_t user = g->first_user[id]; user < g->first_user[id + 1]; user++)
            bring_into_focus(g, g->users[user]);
    }
    graph_spend(g, g->focused.count);
    return g->focused.count <= most_nodes;
}

void graph_focus(graph *g, const size_t *elements, size_t count) {
    focus(g, elements, count, SIZE_MAX);
}

bool graph_focus_within(graph *g, size_t element, size_t most_nodes) {
    return focus(g, &element, 1, most_nodes);
}

bool graph_varies(const graph *g, node_id id) {
    const graph_node *node = &g->nodes[id];
    for (size_t i = 0; !node->is_linked && i < node->count; i++)
        if (graph_varies(g, node->operands[i]))
            return true;
    return node->is_linked && node->stamp == g->stamp;
}

void graph_sort(node_ids ids) {
    gsl_sort_uint(ids.items, 1, ids.count);
}
