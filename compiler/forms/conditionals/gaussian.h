/* A normal conditional of several elements, with its precision as the envelope of a triangle. */
#pragma once

#include "compiler/forms/conditionals/expansion.h"

typedef struct {
    size_t *slots, *first_columns, *row_starts; /* As in an update. */
    bool *is_tied; /* For each, whether it shares a piece with another. */
    size_t count;
    node_ids coefficients;
} gaussian;

/* Puts the elements in focus. NULL unless the density is proved to be quadratic in them, with a
 * precision that is cheap enough to factor. The result lasts as long as the graph. */
const gaussian *gaussian_find(graph *g, expander *e, const size_t *slots, size_t count);
