/* Interval arithmetic for the graph. */
#pragma once

#include "compiler/forms/conditionals/graph.h"

/* The range of a node, from those of its operands. */
interval bounds_of(const graph *g, const graph_node *node);
