/* Writes each absolute value in a term as a choice of sign. */
#pragma once

#include "compiler/ir/build.h"

/* Returns the term's new value. */
ir_node *magnitudes_unfold(ir_builder *b, ir_node *value);
