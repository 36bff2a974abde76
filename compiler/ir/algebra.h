/* The builder's algebraic simplifications and integer range analysis. */
#pragma once

#include "compiler/ir/build.h"

/* Returns a simpler equal of a pure value that is about to be built, or NULL. It may reorder the
 * draft's operands, so that equal values look the same. */
ir_node *algebra_rewrite(ir_builder *b, ir_node *draft);

void algebra_set_range(ir_node *draft);
