#include "compiler/forms/conditionals/weighted_squares.h"

#include <math.h>
#include <string.h>

enum { MOST_NODES_OPENED = 4 * MOST_BASES };
/* Coefficients are squared and divided by each other, which must not overflow. */
#define MOST_SCALE 1e30

static bool include_base(linear_form *form, node_id id, double scale) {
    linear_bases *bases = &form->bases;
    size_t at = 0;
    while (at < bases->count && bases->ids[at] < id)
        at++;
    if (at == bases->count || bases->ids[at] != id) {
        if (bases->count == MOST_BASES)
            return false;
        for (size_t i = bases->count++; i > at; i--) {
            bases->ids[i] = bases->ids[i - 1];
            form->coefficients[i] = form->coefficients[i - 1];
        }
        bases->ids[at] = id;
        form->coefficients[at] = 0;
    }
    form->coefficients[at] += scale;
    return true;
}

/* Adds a multiple of a node, expanding it for as long as the budget of openings lasts. */
static bool include(const graph *g, linear_form *form, node_id id, double scale, int *openings) {
    const graph_node *node = &g->nodes[id];
    if (node->op == IR_CONSTANT) {
        form->constant += scale * graph_value(g, id);
        return isfinite(form->constant);
    }
    if ((*openings)-- <= 0)
        return include_base(form, id, scale);
    if (node->op == IR_ADD || node->op == IR_SUB)
        return include(g, form, node->operands[0], scale, openings) &&
               include(g, form, node->operands[1], node->op == IR_ADD ? scale : -scale, openings);
    for (size_t side = 0; side < 2 && node->op == IR_MUL; side++) {
        node_id known = node->operands[side];
        double product = graph_is_constant(g, known) ? scale * graph_value(g, known) : 0;
        if (fabs(product) < MOST_SCALE && fabs(product) > 1 / MOST_SCALE)
            return include(g, form, node->operands[1 - side], product, openings);
    }
    return include_base(form, id, scale);
}

static bool open_form(const graph *g, node_id id, linear_form *form, int openings) {
    *form = (linear_form){0};
    return include(g, form, id, 1, &openings);
}

/* A sum with too many parts is opened at its top alone, where the observation usually is. */
bool linear_form_of(const graph *g, node_id id, linear_form *form) {
    return (g->nodes[id].op == IR_ADD || g->nodes[id].op == IR_SUB) &&
           (open_form(g, id, form, MOST_NODES_OPENED) || open_form(g, id, form, 1));
}

/* The cells are the rows of a triangle with a unit diagonal, where the weights are kept instead. */
static size_t row_start(const linear_bases *bases, size_t row) {
    return row * (2 * (size_t)bases->count + 3 - row) / 2;
}

size_t squares_size(const linear_bases *bases) {
    return row_start(bases, bases->count) + 1;
}

/* Givens rotations without square roots (Gentleman, 1973). */
void squares_add(double *cells, const linear_form *form, double weight) {
    size_t count = form->bases.count;
    double rest[MOST_BASES + 1];
    memcpy(rest, form->coefficients, sizeof form->coefficients);
    rest[count] = form->constant;
    for (size_t i = 0; i <= count && weight != 0; i++) {
        double *row = cells + row_start(&form->bases, i), added = weight * rest[i] * rest[i];
        if (added == 0)
            continue;
        double total = row[0] + added, kept = row[0] / total, taken = weight * rest[i] / total;
        for (size_t k = i + 1; k <= count; k++) {
            double cell = row[k - i], gap = rest[k] - rest[i] * cell;
            /* A step is exact for equal rows, but would cancel if little of the cell is kept. */
            row[k - i] = kept >= 0.5 ? cell + taken * gap : kept * cell + taken * rest[k];
            rest[k] = gap;
        }
        row[0] = total;
        weight *= kept;
    }
}

double squares_weight(const double *cells, const linear_bases *bases, size_t row) {
    return cells[row_start(bases, row)];
}

static node_id add_multiple(graph *g, node_id sum, node_id id, double scale) {
    if (scale == 0)
        return sum;
    return graph_binary(g, IR_ADD, sum, graph_binary(g, IR_MUL, id, graph_constant(g, scale)));
}

/* The parts that vary come last, so that a search along the focus repeats only those. */
node_id squares_node(graph *g, const double *cells, const linear_bases *bases, size_t row) {
    if (row == bases->count)
        return g->one;
    cells += row_start(bases, row);
    node_id sum = graph_constant(g, cells[bases->count - row]);
    for (int varies = 0; varies < 2; varies++)
        for (size_t k = row; k < bases->count; k++)
            if (graph_varies(g, bases->ids[k]) == varies)
                sum = add_multiple(g, sum, bases->ids[k], k == row ? 1 : cells[k - row]);
    return sum;
}
