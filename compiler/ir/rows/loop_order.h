/* Whether a loop nest can be distributed: each of its parts run for all its rows before the
 * next. */
#pragma once

#include "compiler/ir/rows/loop_rows.h"

/* The nodes of a block between one loop or branch and the next. */
typedef struct {
    const rows *rows;
    ir_node *const *nodes;
    size_t count;
} stretch;

typedef LIST(stretch) stretches;

/* Lists the stretches of a top-level loop in program order, and says whether running them in that
 * order gives every load the value that it had. Each block in the loop must have rows. */
bool order_allows_stretches(row_finder *finder, const ir_function *function, const ir_node *loop,
                            stretches *parts);

/* A buffer inside the nest is expanded: it has a copy for each row of its block, side by side. */
int64_t order_spread_size(row_finder *finder, const ir_function *function, const ir_node *buffer);
/* The known index of a load or write, in the spread buffer, for rows of its block or one inside. */
ir_column order_addresses(row_finder *finder, const rows *rows, const ir_node *access);
