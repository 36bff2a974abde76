/* Interval arithmetic for the graph. */
#pragma once

#include "compiler/conditionals/graph.h"

/* The range of a node, from those of its operands. */
interval bounds_of(const graph *g, const graph_node *node);
