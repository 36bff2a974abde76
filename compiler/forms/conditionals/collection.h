/* Collects like monomials, and builds their sums. */
#pragma once

#include "compiler/forms/conditionals/expansion.h"

/* A weight times some factors where a condition holds, and zero elsewhere. */
typedef struct {
    wide weight;
    node_id condition;
    uint32_t count;
    factor factors[MOST_FACTORS]; /* In the order of their bases; the rest are zero. */
} monomial;

/* Multiplies by one more factor. Returns false if there is no room for it. */
bool monomial_include(monomial *m, node_id base, float power);

/* A coefficient times some factors. A coefficient of zero gives zero, whatever the factors are,
 * since it may stand for a branch that is not taken. */
node_id monomial_scale(graph *g, const factor *factors, size_t count, node_id coefficient);

typedef struct collection collection;

collection *collection_new(graph *g);
void collection_clear(collection *c);
void collection_add(collection *c, const monomial *m);
expansion_pieces collection_pieces(collection *c);
