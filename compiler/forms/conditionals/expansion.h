/* Symbolic expansion. The focus is the elements being updated. The terms that read them are written
 * as a sum of pieces: a product of powers of values that vary with the focus, times a coefficient
 * that does not. Each step is an identity, so the pieces prove the conditional's form. Like pieces
 * are collected, which leaves sufficient statistics. */
#pragma once

#include "compiler/forms/conditionals/graph.h"

enum { MOST_FACTORS = 6 };

typedef struct {
    node_id base;
    float power;
} factor;

typedef struct {
    factor factors[MOST_FACTORS];
    size_t count;
    node_id coefficient;
} expansion_piece;

typedef LIST(expansion_piece) expansion_pieces;
typedef struct expander expander;

expander *expander_new(graph *g);

/* Leaves out what does not vary. Returns false if the terms are too tangled. With is_quadratic, it
 * also multiplies out squares, and returns false unless each piece is a product of one or two
 * elements. The pieces last as long as the graph. */
bool expansion_run(expander *e, bool is_quadratic, expansion_pieces *found);

/* The sum of the pieces. */
node_id expansion_sum(graph *g, const expansion_pieces *all);
