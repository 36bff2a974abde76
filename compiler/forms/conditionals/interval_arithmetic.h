/* Interval arithmetic for the graph. A range contains every value that its node can take, so a
 * comparison that it decides may be folded. */
#pragma once

#include "compiler/forms/conditionals/graph.h"

/* The range of a node, from those of its operands. */
interval bounds_of(const graph *g, const graph_node *node);
