/* Reduces many weighted squares of linear forms in the same values to one square for each value and
 * a constant, by a QR update. Raw sums of products would lose digits to cancellation. */
#pragma once

#include "compiler/forms/conditionals/graph.h"

enum { MOST_BASES = 8 };

typedef struct {
    uint32_t count;
    node_id ids[MOST_BASES]; /* In order; the rest are zero. */
} linear_bases;

typedef struct {
    linear_bases bases;
    double coefficients[MOST_BASES], constant;
} linear_form;

/* Returns false if the node is not a sum. */
bool linear_form_of(const graph *g, node_id id, linear_form *form);

/* How many numbers hold a sum of squares. They start as zeros. */
size_t squares_size(const linear_bases *bases);
/* The weights of one sum must have one sign. */
void squares_add(double *cells, const linear_form *form, double weight);

/* The sum is that of each row's weight times the square of its node. Rows go from 0 to the count of
 * bases, and the last one's node is 1. */
double squares_weight(const double *cells, const linear_bases *bases, size_t row);
node_id squares_node(graph *g, const double *cells, const linear_bases *bases, size_t row);
