#pragma once

#include "compiler/ir/build.h"

/* The log-sum-exp of evenly spaced elements of a buffer. If all are minus infinity it is too, and
 * has no slope. */
ir_node *log_sum_emit(ir_builder *b, ir_node *buffer, ir_node *first, size_t stride, size_t count);
