/* Groups of rows on which a value is sure to be the same, whatever the parameters are. */
#pragma once

#include "compiler/ir/rows/loop_rows.h"

/* NULL stands for a grouping with so many groups that it is of no use. */
typedef struct {
    size_t count;
    ir_column group;  /* For each row. */
    ir_column sample; /* For each group, its first row. */
} row_grouping;

typedef struct {
    row_finder *finder;
    const rows *rows;
    const row_grouping *whole; /* All rows in one group. */
    LIST(struct grouping_memo) memos;
    hash_table memo_numbers;
    LIST(const ir_node *) reached_from; /* By id: the last value whose columns were listed. */
} grouper;

/* The block must have rows. Loads are taken to give the same value at the same index. */
grouper grouping_begin(row_finder *finder, const rows *rows);
const row_grouping *grouping_of(grouper *g, const ir_node *value);
/* The groups of rows that agree in both. If one already implies the other, gives that one. */
const row_grouping *grouping_join(grouper *g, const row_grouping *a, const row_grouping *b);
