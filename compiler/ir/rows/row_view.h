/* A view rebuilds the values of a block, for a chosen list of its rows, in a new flat loop: what is
 * known becomes a column, and the rest is copied. The caller must ensure that the buffers which the
 * copies load still hold the same contents. */
#pragma once

#include "compiler/ir/rows/loop_rows.h"

typedef struct row_view row_view;

struct row_view {
    row_finder *finder;
    const rows *rows;
    ir_column chosen; /* For each round of the new loop, a row. */
    ir_builder *b;
    ir_copier *copier; /* For top-level values; NULL if the block is in the builder's function. */
    ir_node *round;    /* The new loop's index. */
    /* May give the copy of a load or a write, for buffers that have moved; NULL leaves it be. */
    ir_node *(*address)(row_view *view, const ir_node *access, ir_node **buffer);
    LIST(struct view_entry) entries; /* The copies so far. */
    hash_table numbers;
};

/* Opens the new loop, unless there is only one row. */
row_view view_begin(row_finder *finder, const rows *rows, ir_column chosen, ir_copier *copier);
void view_end(row_view *view);

ir_node *view_value(row_view *view, const ir_node *value);
/* Copies a write or a check. */
void view_effect(row_view *view, const ir_node *effect);
/* A column with one value for each round. */
ir_node *view_column(row_view *view, const ir_column *values);
