#include "compiler/forms/conditionals/expansion.h"

#include "compiler/forms/conditionals/collection.h"

#include <math.h>

/* The steps for one term may grow with the elements in focus, up to a limit. */
enum { STEPS_AN_ELEMENT = 1 << 11, MOST_STEPS_A_TERM = 1 << 18 };
enum { MOST_DEPTH = 1000, MOST_POWER = 64 };

struct expander {
    graph *g;
    collection *collected;
    bool is_quadratic;
    size_t steps, most_steps;
};

expander *expander_new(graph *g) {
    return JOB_KEEP(g->job, (expander){.g = g, .collected = collection_new(g)});
}

static node_id log_of(graph *g, node_id x) {
    return graph_unary(g, IR_LOG, x);
}

/* The same value with the logarithm moved inwards, or the same node. */
static node_id open_logarithm(graph *g, node_id id) {
    graph_node inner = g->nodes[g->nodes[id].operands[0]];
    node_id x = inner.operands[0], y = inner.operands[1];
    if (inner.op == IR_EXP)
        return x;
    if (inner.op == IR_SUB && x == g->one)
        return graph_unary(g, IR_LOG1P, graph_unary(g, IR_NEG, y));
    if (inner.op == IR_SELECT && !graph_varies(g, x)) {
        node_id then = log_of(g, y);
        return graph_select(g, x, then, log_of(g, inner.operands[2]));
    }
    if (inner.count == 0 || !graph_is_positive(g, x))
        return id;
    if (inner.op == IR_SQRT || (inner.op == IR_POW && !graph_varies(g, y))) {
        node_id power = inner.op == IR_SQRT ? graph_constant(g, 0.5) : y;
        return graph_binary(g, IR_MUL, power, log_of(g, x));
    }
    if ((inner.op != IR_MUL && inner.op != IR_DIV) || !graph_is_positive(g, y))
        return id;
    node_id first = log_of(g, x);
    return graph_binary(g, inner.op == IR_MUL ? IR_ADD : IR_SUB, first, log_of(g, y));
}

static bool is_simple_power(double power) {
    return fabs(power) <= MOST_POWER && 256 * power == floor(256 * power);
}

/* Multiplies by a power of a value, which it takes apart at its products. */
static bool multiply(expander *e, monomial *m, node_id id, double power, int depth) {
    graph *g = e->g;
    if (++e->steps > e->most_steps || depth > MOST_DEPTH || !is_simple_power(power))
        return false;
    graph_node node = g->nodes[id];
    node_id x = node.operands[0], y = node.operands[1];
    bool is_whole = power == floor(power);
    if (node.op == IR_CONSTANT) {
        double value = graph_value(g, id);
        wide by = wide_of(power == 1 || power == 2 ? value : pow(value, power));
        m->weight = wide_multiply(m->weight, power == 2 ? wide_multiply(by, by) : by);
        return true;
    }
    if (node.op == IR_NEG && is_whole) {
        m->weight = (int)power % 2 ? wide_negate(m->weight) : m->weight;
        return multiply(e, m, x, power, depth + 1);
    }
    if (node.op == IR_MUL && x == y && (is_whole || graph_is_positive(g, x)))
        return multiply(e, m, x, 2 * power, depth + 1);
    if ((node.op == IR_MUL || node.op == IR_DIV) &&
        (is_whole || (graph_is_positive(g, x) && graph_is_positive(g, y)))) {
        /* A long product that does not vary is left whole. */
        monomial before = *m;
        if (multiply(e, m, x, power, depth + 1) &&
            multiply(e, m, y, node.op == IR_MUL ? power : -power, depth + 1))
            return true;
        *m = before;
    }
    if (node.op == IR_SQRT && graph_is_positive(g, x))
        return multiply(e, m, x, power / 2, depth + 1);
    if (node.op == IR_POW && graph_is_positive(g, x) && graph_is_constant(g, y) &&
        is_simple_power(power * graph_value(g, y)))
        return multiply(e, m, x, power * graph_value(g, y), depth + 1);
    node_id opened = node.op == IR_LOG && graph_varies(g, id) ? open_logarithm(g, id) : id;
    return opened != id ? multiply(e, m, opened, power, depth + 1)
                        : monomial_include(m, id, (float)power);
}

static bool distribute(expander *e, const monomial *m, int depth);

static bool distribute_with(expander *e, monomial m, node_id id, double power, int depth) {
    return m.condition == e->g->zero ||
           (multiply(e, &m, id, power, depth) && distribute(e, &m, depth + 1));
}

static bool split_select(expander *e, monomial m, factor chosen, int depth) {
    graph *g = e->g;
    graph_node node = g->nodes[chosen.base];
    node_id outer = m.condition;
    monomial_include(&m, chosen.base, -chosen.power);
    for (int side = 0; side < 2; side++) {
        node_id holds = side ? graph_unary(g, IR_NOT, node.operands[0]) : node.operands[0];
        m.condition = graph_binary(g, IR_AND, outer, holds);
        if (!distribute_with(e, m, node.operands[1 + side], chosen.power, depth))
            return false;
    }
    return true;
}

static bool split_sum(expander *e, monomial m, node_id sum, int depth) {
    graph_node node = e->g->nodes[sum];
    monomial_include(&m, sum, -1);
    if (!distribute_with(e, m, node.operands[0], 1, depth))
        return false;
    m.weight = node.op == IR_SUB ? wide_negate(m.weight) : m.weight;
    return distribute_with(e, m, node.operands[1], 1, depth);
}

/* Sums of parameters are multiplied by each other only for a quadratic, since the products may
 * cancel. A sum that does not vary is opened only near the term, where the rows' data lie. */
static bool distribute(expander *e, const monomial *m, int depth) {
    graph *g = e->g;
    size_t sums[2] = {0}, varying = 0;
    factor last_sum[2] = {{0}};
    bool is_polynomial = true;
    double degree = 0;
    for (const factor *f = m->factors; f < m->factors + m->count; f++) {
        const graph_node *node = &g->nodes[f->base];
        bool varies = graph_varies(g, f->base);
        if (varies && node->op == IR_SELECT && !graph_varies(g, node->operands[0]))
            return split_select(e, *m, *f, depth);
        bool is_open = f->power == 1 || (f->power == 2 && varies && e->is_quadratic);
        if ((node->op == IR_ADD || node->op == IR_SUB) && is_open) {
            sums[varies]++;
            last_sum[varies] = *f;
        }
        varying += varies;
        degree += varies ? f->power : 0;
        is_polynomial &= !varies || (node->op == IR_ARGUMENT && (f->power == 1 || f->power == 2));
    }
    if (varying == 0 || m->weight.high == 0)
        return true;
    if (sums[true] == 1 || (sums[true] > 1 && e->is_quadratic))
        return split_sum(e, *m, last_sum[true].base, depth);
    if (e->is_quadratic && (!is_polynomial || degree > 2))
        return false;
    bool is_near = depth < MOST_DEPTH / 16 && e->steps < STEPS_AN_ELEMENT / 2;
    if (sums[true] == 0 && sums[false] == 1 && is_near && m->count + 2 <= MOST_FACTORS)
        return split_sum(e, *m, last_sum[false].base, depth);
    collection_add(e->collected, m);
    return true;
}

bool expansion_run(expander *e, bool is_quadratic, expansion_pieces *found) {
    graph *g = e->g;
    e->is_quadratic = is_quadratic;
    e->most_steps = MIN(STEPS_AN_ELEMENT * (g->focus_size + 1), MOST_STEPS_A_TERM);
    collection_clear(e->collected);
    for (size_t i = 0; i < g->terms.count; i++) {
        const graph_node *term = &g->nodes[g->terms.items[i]];
        monomial whole = {.weight = wide_of(term->weight), .condition = g->one};
        e->steps = 0;
        bool is_done = !term->is_opaque && distribute_with(e, whole, g->terms.items[i], 1, 0);
        graph_spend(g, e->steps);
        if (!is_done)
            return false;
    }
    *found = collection_pieces(e->collected);
    return true;
}

node_id expansion_sum(graph *g, const expansion_pieces *all) {
    node_id sum = g->zero;
    for (const expansion_piece *p = all->items; p < all->items + all->count; p++)
        sum = graph_binary(g, IR_ADD, sum, monomial_scale(g, p->factors, p->count, p->coefficient));
    return sum;
}
