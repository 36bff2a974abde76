/* The density of a few elements given the rest, as one expression, where it is provably normal. */
#pragma once

#include "compiler/forms/loo/case_integrals.h"

typedef struct {
    node_id node;
    double times;
} counted_term;

typedef LIST(counted_term) counted_terms;
typedef struct normal_finder normal_finder;

/* For the nodes that the graph has now. */
normal_finder *normal_finder_new(graph *g);

/* The unknowns must be the focus, whose nodes are sorted, and the terms must be all that read them.
 * Gives the log of their joint density at their present values. Returns false unless the terms are
 * quadratic in the unknowns, or in the logarithms of those that are positive. */
bool normal_conditional(normal_finder *f, const case_unknown *unknowns, size_t count,
                        counted_terms terms, node_id *density);
