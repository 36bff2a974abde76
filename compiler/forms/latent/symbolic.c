#include "compiler/forms/latent/symbolic.h"

#include "compiler/forms/conditionals/graph.h"

#include <float.h>

enum { MOST_OPERANDS = 1 << 24, MOST_STEPS = 1 << 28 };

static const symbolic zero = {.number = 0}, one = {.number = 1};

_Noreturn void latent_graph_give_up(const latent_graph *g, const char *reason) {
    job_fail(g->job, "%s", reason);
}

void latent_graph_spend(latent_graph *g, size_t steps) {
    if (steps > MOST_STEPS - g->steps)
        latent_graph_give_up(g, "the density takes too many steps");
    g->steps += steps;
}

static symbolic node_new(latent_graph *g, ir_op op, latent_degree degree, const symbolic *x,
                         size_t count) {
    if (g->operands.count + count > MOST_OPERANDS)
        latent_graph_give_up(g, "the density holds too many values");
    LIST_RESERVE_BLOCK(g->job, g->operands, count);
    latent_node node = {.op = (uint8_t)op,
                        .degree = (uint8_t)degree,
                        .first = (uint32_t)g->operands.count,
                        .count = (uint32_t)count};
    unsigned depth = 0;
    for (size_t i = 0; i < count; i++) {
        g->operands.items[node.first + i] = x[i];
        depth = MAX(depth, g->nodes.items[x[i].node].depth);
    }
    node.depth = depth;
    g->operands.count += count;
    LIST_PUSH_BLOCK(g->job, g->nodes, node);
    return symbolic_of(1, 0, (int32_t)g->nodes.count - 1);
}

int32_t latent_graph_add_unknown(latent_graph *g) {
    return node_new(g, IR_ARGUMENT, DEGREE_AFFINE, NULL, 0).node;
}

latent_graph *latent_graph_new(job *job, size_t unknown_count) {
    latent_graph *g = JOB_NEW(job, latent_graph);
    *g = (latent_graph){job, hyper_graph_new(job), .unknown_count = unknown_count};
    latent_graph_spend(g, unknown_count);
    LIST_RESERVE_BLOCK(job, g->operands, 1);
    node_new(g, IR_CONSTANT, DEGREE_CONSTANT, NULL, 0);
    for (size_t k = 0; k < unknown_count; k++)
        latent_graph_add_unknown(g);
    return g;
}

void latent_graph_truncate(latent_graph *g, size_t count) {
    if (count < g->nodes.count) {
        g->operands.count = g->nodes.items[count].first;
        g->nodes.count = count;
    }
}

static bool are_same(symbolic a, symbolic b) {
    return a.number == b.number && a.factor == b.factor && a.node == b.node;
}

static symbolic bare(symbolic x) {
    return symbolic_of(1, 0, x.node);
}

/* An operation of which nothing is known. */
static symbolic opaque(latent_graph *g, ir_op op, ir_detail detail, const symbolic *x,
                       size_t count) {
    int32_t nodes = 0, factors = 0;
    for (size_t i = 0; i < count; i++) {
        nodes |= x[i].node;
        factors |= x[i].factor;
    }
    if (!nodes && factors)
        return symbolic_of(1, hyper_apply(&g->factors, op, detail, x, count), 0);
    if (!nodes) {
        double numbers[SPECIAL_MAX_ARITY];
        for (size_t i = 0; i < count; i++)
            numbers[i] = x[i].number;
        return symbolic_of(graph_evaluate(op, detail, numbers, count), 0, 0);
    }
    symbolic made = node_new(g, op, DEGREE_GENERAL, x, count);
    if (op == IR_SPECIAL) {
        size_t place = 0;
        while (place < g->specials.count && g->specials.items[place] != detail.special)
            place++;
        if (place == g->specials.count)
            LIST_PUSH(g->job, g->specials, detail.special);
        g->nodes.items[made.node].special = (uint8_t)place;
    }
    return made;
}

static bool swamps(const latent_graph *g, symbolic a, symbolic b) {
    return symbolic_is_known(a) && !isfinite(a.number) && symbolic_degree(g, b) == DEGREE_AFFINE;
}

symbolic symbolic_add(latent_graph *g, symbolic a, symbolic b) {
    if (a.node == b.node && a.factor == b.factor) {
        a.number += b.number;
        return a.number == 0 ? zero : a;
    }
    if (symbolic_is_zero(a) || swamps(g, b, a))
        return b;
    if (symbolic_is_zero(b) || swamps(g, a, b))
        return a;
    symbolic pair[] = {a, b};
    if (!a.node && !b.node)
        return opaque(g, IR_ADD, (ir_detail){0}, pair, 2);
    return node_new(g, IR_ADD, MAX(symbolic_degree(g, a), symbolic_degree(g, b)), pair, 2);
}

symbolic symbolic_sum(latent_graph *g, const symbolic *parts, size_t count) {
    latent_degree degree = DEGREE_CONSTANT;
    for (size_t i = 0; i < count; i++)
        degree = MAX(degree, symbolic_degree(g, parts[i]));
    if (degree != DEGREE_CONSTANT && count > 2)
        return node_new(g, IR_ADD, degree, parts, count);
    symbolic sum = zero;
    for (size_t i = 0; i < count; i++)
        sum = symbolic_add(g, sum, parts[i]);
    return sum;
}

symbolic symbolic_multiply(latent_graph *g, symbolic a, symbolic b) {
    if (!a.node || !b.node)
        return a.node ? symbolic_scale(g, a, b) : symbolic_scale(g, b, a);
    bool is_quadratic =
        symbolic_degree(g, a) == DEGREE_AFFINE && symbolic_degree(g, b) == DEGREE_AFFINE;
    symbolic pair[] = {bare(a), bare(b)};
    a.node = node_new(g, IR_MUL, is_quadratic ? DEGREE_QUADRATIC : DEGREE_GENERAL, pair, 2).node;
    return symbolic_scale(g, a, b);
}

static symbolic divide(latent_graph *g, symbolic a, symbolic b) {
    if (symbolic_is_zero(a))
        return zero;
    if (b.node)
        a.node = node_new(g, IR_DIV, DEGREE_GENERAL, (symbolic[]){bare(a), bare(b)}, 2).node;
    a.number /= b.number;
    return symbolic_scale(g, a, symbolic_of(1, hyper_reciprocal(&g->factors, b.factor), 0));
}

/* x where the condition, a function of the hyperparameters, holds, and otherwise zero. */
static symbolic masked(latent_graph *g, symbolic condition, symbolic x) {
    return x.node ? symbolic_scale(g, x, condition) : symbolic_select(g, condition, x, zero);
}

symbolic symbolic_select(latent_graph *g, symbolic condition, symbolic a, symbolic b) {
    if (symbolic_is_known(condition) || are_same(a, b))
        return condition.number != 0 ? a : b;
    latent_degree degree = MAX(symbolic_degree(g, a), symbolic_degree(g, b));
    if (condition.node || degree == DEGREE_CONSTANT || degree == DEGREE_GENERAL)
        return opaque(g, IR_SELECT, (ir_detail){0}, (symbolic[]){condition, a, b}, 3);
    symbolic opposite = opaque(g, IR_NOT, (ir_detail){0}, &condition, 1);
    symbolic first = masked(g, condition, a);
    return symbolic_add(g, first, masked(g, opposite, b));
}

static bool is_surely_finite(const latent_graph *g, symbolic x) {
    const latent_node *node = &g->nodes.items[x.node];
    if (node->op == IR_FABS)
        return is_surely_finite(g, *latent_node_operands(g, node));
    return node->degree == DEGREE_AFFINE || node->degree == DEGREE_QUADRATIC;
}

static symbolic compare(latent_graph *g, ir_op op, const symbolic *x) {
    if (are_same(x[0], x[1]) && is_surely_finite(g, x[0]))
        return op == IR_LT ? zero : one;
    for (int side = 0; side < 2; side++)
        if (symbolic_is_known(x[side]) && !(fabs(x[side].number) < DBL_MAX) &&
            is_surely_finite(g, x[!side]))
            return opaque(g, op, (ir_detail){0},
                          (symbolic[]){side ? zero : x[0], side ? x[1] : zero}, 2);
    return opaque(g, op, (ir_detail){0}, x, 2);
}

static symbolic connect(latent_graph *g, ir_op op, const symbolic *x) {
    for (int side = 0; side < 2; side++)
        if (symbolic_is_known(x[side]))
            return (x[side].number != 0) == (op == IR_AND) ? x[!side] : x[side];
    return opaque(g, op, (ir_detail){0}, x, 2);
}

static symbolic negated(symbolic x) {
    return symbolic_of(-x.number, x.factor, x.node);
}

symbolic symbolic_apply(latent_graph *g, ir_op op, ir_detail detail, const symbolic *x,
                        size_t count) {
    switch (op) {
    case IR_ADD: return symbolic_add(g, x[0], x[1]);
    case IR_SUB: return symbolic_add(g, x[0], negated(x[1]));
    case IR_NEG: return negated(x[0]);
    case IR_MUL: return symbolic_multiply(g, x[0], x[1]);
    case IR_DIV: return divide(g, x[0], x[1]);
    case IR_FMA: return symbolic_add(g, symbolic_multiply(g, x[0], x[1]), x[2]);
    case IR_SELECT: return symbolic_select(g, x[0], x[1], x[2]);
    case IR_LT:
    case IR_LE:
    case IR_EQ: return compare(g, op, x);
    case IR_AND:
    case IR_OR: return connect(g, op, x);
    case IR_TO_REAL: return x[0];
    case IR_TO_INT: return opaque(g, IR_TRUNC, detail, x, count);
    case IR_IADD_FITS:
    case IR_ISUB_FITS:
    case IR_IMUL_FITS: return one;
    case IR_DETACH: return x[0].node ? opaque(g, op, detail, x, count) : x[0];
    case IR_SLOPE: return x[1].node ? opaque(g, op, detail, x, count) : x[0];
    default: return opaque(g, op, detail, x, count);
    }
}
