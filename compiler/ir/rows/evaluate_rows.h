#pragma once

#include "compiler/ir/rows/loop_rows.h"

/* Computes a known value of the block itself, a few rows at a time, so that the values on the way
 * to it take no memory in proportion to the rows. */
ir_column evaluate_column(row_finder *finder, const rows *rows, const ir_node *value);
