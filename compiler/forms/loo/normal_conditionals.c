/* If the log density is quadratic in x, with gradient g at x and Hessian -P, then x's conditional
 * is normal with precision P and mean x + inverse(P) g. Its log density at x is
 *
 *     (log det P - g' inverse(P) g - n log(2 pi)) / 2.
 *
 * The derivatives are carried forwards through the focus as new nodes, and the elements are then
 * eliminated one at a time. Equal nodes are one, so a precision that all the rows share is worked
 * out once in each draw. A positive element takes its logarithm as x, with the Jacobian. */
#include "compiler/forms/loo/normal_conditionals.h"

#include "compiler/forms/loo/own_effects.h"

#include <math.h>

enum { MOST_UNKNOWNS = 6 };

typedef struct {
    node_id first[MOST_UNKNOWNS];
    node_id second[MOST_UNKNOWNS][MOST_UNKNOWNS]; /* The lower triangle. */
} derivatives;

struct normal_finder {
    graph *g;
    uint8_t *degrees;          /* By node. */
    uint32_t *places;          /* By node: where it is in the focus. */
    LIST(derivatives) focused; /* In the order of the focus. */
    derivatives none;
    const case_unknown *unknowns;
    size_t count;
};

normal_finder *normal_finder_new(graph *g) {
    normal_finder made = {.g = g,
                          .degrees = JOB_BLOCK(g->job, uint8_t, g->count),
                          .places = JOB_BLOCK(g->job, uint32_t, g->count)};
    for (size_t i = 0; i < MOST_UNKNOWNS; i++) {
        made.none.first[i] = g->zero;
        for (size_t j = 0; j <= i; j++)
            made.none.second[i][j] = g->zero;
    }
    return JOB_KEEP(g->job, made);
}

static bool is_positive(const case_unknown *unknown) {
    return unknown->support.low == 0 && isinf(unknown->support.high);
}

/* Returns 1 or -1 if the node's size is a fixed multiple of that power of the element, and else 0.
 * The Jacobian of `log(y) ~` is such a node. */
static int power_of(const graph *g, node_id id, size_t element) {
    int power = 1;
    while (id != element) {
        const graph_node *node = &g->nodes[id];
        bool is_product = node->op == IR_MUL || node->op == IR_DIV;
        bool is_second = is_product && graph_varies(g, node->operands[1]);
        if ((!is_product && node->op != IR_FABS) || graph_varies(g, node->operands[0]) == is_second)
            return 0;
        power = is_second && node->op == IR_DIV ? -power : power;
        id = node->operands[is_second];
    }
    return power;
}

/* The node's slope in an unknown's coordinate, if it is that up to its sign and a shift; else 0. */
static int slope_in(const graph *g, node_id id, const case_unknown *own) {
    const graph_node *node = &g->nodes[id];
    if (is_positive(own))
        return node->op == IR_LOG ? power_of(g, node->operands[0], own->element) : 0;
    return id == own->element && isinf(own->support.low) && isinf(own->support.high);
}

/* Which unknown that is so for, or their count. */
static size_t coordinate_of(const normal_finder *f, node_id id) {
    size_t i = 0;
    while (i < f->count && !slope_in(f->g, id, &f->unknowns[i]))
        i++;
    return i;
}

static bool is_quadratic(const normal_finder *f, counted_terms terms) {
    const graph *g = f->g;
    for (size_t k = 0; k < g->focused.count; k++) {
        node_id id = g->focused.items[k];
        const graph_node *node = &g->nodes[id];
        int degree = node->count ? own_effects_degree(g, f->degrees, node) : DEGREE_OTHER;
        f->degrees[id] = coordinate_of(f, id) < f->count ? 1 : (uint8_t)degree;
        f->places[id] = (uint32_t)k;
    }
    for (const counted_term *t = terms.items; t < terms.items + terms.count; t++)
        if (f->degrees[t->node] == DEGREE_OTHER || g->nodes[t->node].is_opaque)
            return false;
    return true;
}

static node_id product(graph *g, node_id x, node_id y) {
    return x == g->zero || y == g->zero ? g->zero : graph_binary(g, IR_MUL, x, y);
}

static node_id add_product(graph *g, node_id sum, node_id x, node_id y) {
    return graph_binary(g, IR_ADD, sum, product(g, x, y));
}

static void add_multiple(const normal_finder *f, derivatives *sum, node_id times,
                         const derivatives *x) {
    for (size_t i = 0; i < f->count; i++) {
        sum->first[i] = add_product(f->g, sum->first[i], times, x->first[i]);
        for (size_t j = 0; j <= i; j++)
            sum->second[i][j] = add_product(f->g, sum->second[i][j], times, x->second[i][j]);
    }
}

static const derivatives *derivatives_of(const normal_finder *f, node_id id) {
    return graph_varies(f->g, id) ? &f->focused.items[f->places[id]] : &f->none;
}

static derivatives of_product(const normal_finder *f, node_id x, node_id y) {
    graph *g = f->g;
    const derivatives *a = derivatives_of(f, x), *b = derivatives_of(f, y);
    derivatives made = f->none;
    for (size_t i = 0; i < f->count; i++)
        for (size_t j = 0; j <= i; j++)
            made.second[i][j] =
                add_product(g, product(g, a->first[i], b->first[j]), a->first[j], b->first[i]);
    if (x != y) {
        add_multiple(f, &made, y, a);
        add_multiple(f, &made, x, b);
    }
    /* What is squared is linear, and its slope is often the same in every row. */
    for (size_t i = 0; x == y && i < f->count; i++)
        made.first[i] = product(g, x, product(g, graph_constant(g, 2), a->first[i]));
    return made;
}

static derivatives of_select(const normal_finder *f, const node_id *x) {
    const derivatives *a = derivatives_of(f, x[1]), *b = derivatives_of(f, x[2]);
    derivatives made = f->none;
    for (size_t i = 0; i < f->count; i++) {
        made.first[i] = graph_select(f->g, x[0], a->first[i], b->first[i]);
        for (size_t j = 0; j <= i; j++)
            made.second[i][j] = graph_select(f->g, x[0], a->second[i][j], b->second[i][j]);
    }
    return made;
}

/* The operations are those that own_effects_degree accepts. */
static derivatives differentiate(const normal_finder *f, node_id id) {
    graph *g = f->g;
    graph_node node = g->nodes[id];
    const node_id *x = node.operands;
    derivatives made = f->none;
    size_t coordinate = coordinate_of(f, id);
    if (coordinate < f->count) {
        made.first[coordinate] = graph_constant(g, slope_in(g, id, &f->unknowns[coordinate]));
    } else if (node.op == IR_MUL) {
        made = of_product(f, x[0], x[1]);
    } else if (node.op == IR_SELECT) {
        made = of_select(f, x);
    } else if (node.op == IR_DIV) {
        add_multiple(f, &made, graph_binary(g, IR_DIV, g->one, x[1]), derivatives_of(f, x[0]));
    } else {
        made = node.op == IR_NEG ? made : *derivatives_of(f, x[0]);
        add_multiple(f, &made, graph_constant(g, node.op == IR_ADD ? 1 : -1),
                     derivatives_of(f, x[node.op != IR_NEG]));
    }
    return made;
}

/* Takes the last element's density given the others, and then integrates it out, and so on. A
 * precision that is not positive gives a value that is not finite. */
static node_id eliminate(const normal_finder *f, derivatives d) {
    graph *g = f->g;
    node_id density = g->zero, half = graph_constant(g, 0.5);
    for (size_t k = f->count; k-- > 0;) {
        node_id precision = graph_unary(g, IR_NEG, d.second[k][k]);
        node_id variance = graph_binary(g, IR_DIV, g->one, precision);
        node_id scaled = product(g, precision, graph_constant(g, 1 / (2 * M_PI)));
        node_id square = product(g, d.first[k], d.first[k]);
        density = add_product(g, density, half, graph_unary(g, IR_LOG, scaled));
        density = add_product(g, density, square, product(g, variance, graph_constant(g, -0.5)));
        for (size_t i = 0; i < k; i++) {
            node_id slope = product(g, d.second[k][i], variance);
            d.first[i] = add_product(g, d.first[i], slope, d.first[k]);
            for (size_t j = 0; j <= i; j++)
                d.second[i][j] = add_product(g, d.second[i][j], slope, d.second[k][j]);
        }
    }
    return density;
}

bool normal_conditional(normal_finder *f, const case_unknown *unknowns, size_t count,
                        counted_terms terms, node_id *density) {
    graph *g = f->g;
    f->unknowns = unknowns;
    f->count = count;
    if (count > MOST_UNKNOWNS || !is_quadratic(f, terms))
        return false;
    graph_spend(g, g->focused.count * count * count);
    f->focused.count = 0;
    for (size_t k = 0; k < g->focused.count; k++) {
        node_id id = g->focused.items[k];
        derivatives own = f->degrees[id] == DEGREE_OTHER ? f->none : differentiate(f, id);
        LIST_PUSH(g->job, f->focused, own);
    }
    derivatives total = f->none;
    for (const counted_term *t = terms.items; t < terms.items + terms.count; t++)
        add_multiple(f, &total, graph_constant(g, t->times), derivatives_of(f, t->node));
    node_id log_jacobian = g->zero;
    for (size_t i = 0; i < count; i++) {
        if (!is_positive(&unknowns[i]))
            continue;
        total.first[i] = graph_binary(g, IR_ADD, total.first[i], g->one);
        node_id coordinate = graph_unary(g, IR_LOG, (node_id)unknowns[i].element);
        log_jacobian = graph_binary(g, IR_ADD, log_jacobian, coordinate);
    }
    *density = graph_binary(g, IR_SUB, eliminate(f, total), log_jacobian);
    return true;
}
