#include "compiler/forms/latent/hyper_graph.h"

#include <string.h>

enum { MOST_NODES = 1 << 22, MOST_OPERANDS = 1 << 23 };

typedef struct {
    hyper_node node;
    const symbolic *operands;
} hyper_key;

static int32_t append(hyper_graph *g, hyper_node node, const symbolic *operands) {
    if (g->nodes.count > MOST_NODES || g->operands.count + node.count > MOST_OPERANDS)
        job_fail(g->job, "there are too many factors");
    if (node.count) {
        node.first = g->operands.count;
        LIST_RESERVE_BLOCK(g->job, g->operands, node.count);
        memcpy(g->operands.items + node.first, operands, node.count * sizeof *operands);
        g->operands.count += node.count;
    }
    LIST_PUSH_BLOCK(g->job, g->nodes, node);
    return (int32_t)g->nodes.count - 1;
}

hyper_graph hyper_graph_new(job *job) {
    hyper_graph g = {.job = job};
    append(&g, (hyper_node){.op = IR_CONSTANT}, NULL);
    LIST_PUSH_BLOCK(job, g.numbered, LATENT_UNIT_FACTOR);
    return g;
}

int32_t hyper_element(hyper_graph *g, size_t element) {
    return append(g, (hyper_node){.op = IR_ARGUMENT, .detail.number = element}, NULL);
}

static bool matches(const void *graph, size_t number, const void *wanted) {
    const hyper_graph *g = graph;
    const hyper_key *key = wanted;
    const hyper_node *node = &g->nodes.items[number];
    if (node->op != key->node.op || node->detail.special != key->node.detail.special)
        return false;
    const symbolic *x = g->operands.items + node->first;
    for (size_t i = 0; i < node->count; i++)
        if (x[i].integer != key->operands[i].integer || x[i].factor != key->operands[i].factor)
            return false;
    return true;
}

static bool may_vanish(const hyper_graph *g, ir_op op, const symbolic *x, size_t count) {
    bool is_flat = ir_ops[op].result == IR_BOOL || ir_ops[op].result == IR_INT || op == IR_FMIN ||
                   op == IR_FMAX || op == IR_FLOOR || op == IR_CEIL || op == IR_ROUND ||
                   op == IR_TRUNC;
    for (size_t i = op == IR_SELECT; i < count; i++)
        is_flat |= g->nodes.items[x[i].factor].may_vanish || (op == IR_SELECT && !x[i].factor);
    return is_flat && op != IR_EXP;
}

int32_t hyper_apply(hyper_graph *g, ir_op op, ir_detail detail, const symbolic *operands,
                    size_t count) {
    hyper_key key = {{.op = op, .count = (uint32_t)count}, operands};
    key.node.detail.special = op == IR_SPECIAL ? detail.special : NULL;
    uint64_t hash = op;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = (uint64_t)operands[i].integer;
        hash = hash_mix(hash_mix(hash, bits ^ bits >> 32), (uint64_t)operands[i].factor);
    }
    size_t found = hash_find(&g->ids, hash, matches, g, &key);
    if (found != HASH_ABSENT)
        return (int32_t)found;
    key.node.may_vanish = may_vanish(g, op, operands, count);
    int32_t id = append(g, key.node, operands);
    hash_add(g->job, &g->ids, hash, (size_t)id);
    return id;
}

static int32_t apply_to_pair(hyper_graph *g, ir_op op, int32_t a, int32_t b) {
    symbolic pair[] = {symbolic_of(1, a, 0), symbolic_of(1, b, 0)};
    return hyper_apply(g, op, (ir_detail){0}, pair, 2);
}

/* The factor of which this is the reciprocal, or 0. */
static int32_t denominator_of(const hyper_graph *g, int32_t factor) {
    const hyper_node *node = &g->nodes.items[factor];
    return node->op == IR_DIV ? g->operands.items[node->first + 1].factor : 0;
}

int32_t hyper_reciprocal(hyper_graph *g, int32_t factor) {
    int32_t denominator = denominator_of(g, factor);
    return denominator || !factor ? denominator : apply_to_pair(g, IR_DIV, 0, factor);
}

int32_t hyper_multiply(hyper_graph *g, int32_t a, int32_t b) {
    if (denominator_of(g, MAX(a, b)) == MIN(a, b))
        return LATENT_UNIT_FACTOR;
    return apply_to_pair(g, IR_MUL, MIN(a, b), MAX(a, b));
}

int32_t hyper_kernel(hyper_graph *g, const struct kernel_info *kernel, const symbolic *operands,
                     size_t count, size_t output_count) {
    hyper_node node = {.op = IR_KERNEL, .count = (uint32_t)count, .detail.kernel = kernel};
    int32_t id = append(g, node, operands);
    for (size_t i = 0; i < output_count; i++)
        append(g, (hyper_node){.op = IR_NONE, .may_vanish = true, .first = (size_t)id}, NULL);
    return id + 1;
}

int32_t hyper_number(hyper_graph *g, int32_t factor) {
    if ((size_t)factor >= g->number_capacity) {
        size_t old = g->number_capacity;
        g->number_capacity = g->nodes.capacity;
        g->numbers = job_block_resize(g->job, g->numbers, g->number_capacity, sizeof *g->numbers);
        memset(g->numbers + old, 0, (g->number_capacity - old) * sizeof *g->numbers);
    }
    if (factor && !g->numbers[factor]) {
        g->numbers[factor] = (int32_t)g->numbered.count;
        LIST_PUSH_BLOCK(g->job, g->numbered, factor);
    }
    return g->numbers[factor];
}
