/* Terms of a sum and checks: effects that can run in any order, on any copy of their rows. */
#pragma once

#include "compiler/ir/rows/loop_rows.h"

bool term_is_addition(const ir_function *function, const ir_node *node);

/* A term without its sign and its known factors; NULL if nothing else is left. */
const ir_node *term_core(const ir_node *addition);
/* The product of that sign and those factors. */
ir_column term_weights(row_finder *finder, const rows *rows, const ir_node *addition);

/* Marks, by id, the values that change from one round of a top-level node to the next other than
 * through its indices: those that load a buffer which it writes, draw or pop. */
void term_mark_carried(const ir_node *top, bool *is_carried);

/* Whether a node of a flat loop is a term or a check that may leave the loop. */
bool term_is_movable(const ir_function *function, const ir_node *node, const bool *is_carried);
