/* A block whose loops and branches depend on data alone runs the same number of times in every
 * call. Each such run is a row. This module lists the rows and evaluates known values on them. */
#pragma once

#include "compiler/ir/copy.h"
#include "compiler/ir/rows/ir_column.h"

/* Listing a nest takes memory in proportion to its rows, which can be far more than the data. */
enum { ROWS_MOST_NESTED = 1 << 22 };

typedef struct rows rows;

struct rows {
    const ir_block *block;
    size_t count;
    const rows *parent;
    ir_column first;      /* For each row of the parent and one more, where its rows here begin. */
    ir_column parent_row; /* For each row. */
    ir_column index;      /* For each row of a `for`. */
};

typedef struct row_cache row_cache;

/* For one function, which may still be growing. */
typedef struct {
    ir_column_store *store;
    LIST(row_cache *) by_id;
    rows top;
} row_finder;

row_finder rows_begin(ir_column_store *store, const ir_function *function);

/* NULL if the block's control depends on parameters, or a nest has too many rows to list. */
const rows *rows_of(row_finder *finder, const ir_block *block);

/* A known value that is visible in the block. A load outside its buffer gives 0. */
ir_column rows_column(row_finder *finder, const rows *rows, const ir_node *value);

/* For each row, the row of an enclosing block that it lies in. */
ir_column rows_ancestors(row_finder *finder, const rows *rows, const ir_block *ancestor);

/* The number of the current row, built where the block's copy is open. With no copier, the block is
 * the builder's own. */
ir_node *rows_emit_number(row_finder *finder, const rows *rows, ir_builder *b, ir_copier *copier);

/* A `for` at the top level whose count is constant and whose body holds only values, loads, writes
 * and rejecting checks. */
bool rows_is_flat_loop(const ir_node *node);
