/* Symbolic execution: runs a staged density on unknown parameters to build its graph. Loops are
 * unrolled, and both sides of a branch are traced under a guard, so the graph holds for all
 * values. */
#pragma once

#include "compiler/forms/conditionals/graph.h"

/* A check becomes a term that is zero where it holds; where it does not, the term is minus infinity
 * if it rejects, and plus infinity if it is fatal. Fails the graph's job if the course of the
 * program depends on parameters in a way that has no small bound. */
void trace_density(graph *g, const ir_function *density, size_t first_discrete);
/* The same for a function that adds to the elements of an output. What it adds to each of the first
 * so many is returned as one linked node, and only the rest are terms. */
const node_id *trace_sums(graph *g, const ir_function *function, size_t count);
