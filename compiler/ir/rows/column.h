/* Columns: the values that a known expression takes, one for each row. */
#pragma once

#include "compiler/ir/build.h"

/* Without data, the value at a row is start + step * row; a real has only the bits of start. */
typedef struct {
    ir_type type;
    size_t count;
    const ir_data *data;
    int64_t start, step;
} column;

typedef struct column_entry column_entry;

/* Keeps one copy of equal contents, so that the builder sees equal columns as one value. */
typedef struct {
    job *job;
    LIST(column_entry) entries;
    hash_table numbers;
    size_t new_bytes;       /* Since the last sweep. */
    bool takes_few_as_many; /* As in pass_session. */
} column_store;

static inline ir_scalar column_at(const column *c, size_t row) {
    if (c->data)
        return c->data->values[row];
    return (ir_scalar){.integer = (int64_t)((uint64_t)c->start + (uint64_t)c->step * row)};
}

static inline size_t column_index_at(const column *c, size_t row) {
    return (size_t)column_at(c, row).integer;
}

static inline bool column_is_uniform(const column *c) {
    return !c->data && c->step == 0;
}

/* 0, 1, ..., count - 1. */
column column_counting(size_t count);
column column_uniform(ir_type type, ir_scalar value, size_t count);

/* Takes over values, a job block. */
column column_take(column_store *store, ir_type type, ir_scalar *values, size_t count);
/* A stretch of known contents, with no copy. */
column column_slice(column_store *store, const ir_data *data, size_t first, size_t count);
/* The values at the given rows. */
column column_gather(column_store *store, const column *values, const column *rows);

/* Those of the given rows that have this key. */
column column_rows_where(column_store *store, const column *rows, const column *keys, int64_t key);

/* A binary operation on reals, row by row. */
column column_combine(column_store *store, ir_op op, const column *a, const column *b);
/* For each group, the sum of the reals in the rows that belong to it. */
column column_totals(column_store *store, const column *values, const column *group,
                     size_t group_count);

bool column_equal(const column *a, const column *b);
/* Whether every value is an index of a buffer with this size. */
bool column_within(const column *c, int64_t size);
bool column_has_repeats(job *job, const column *c);

/* The value at a row that is itself a value. */
ir_node *column_emit(column_store *store, ir_builder *b, const column *c, ir_node *row);

/* Frees the columns that are neither in this function nor in one that was kept. */
void column_store_sweep(column_store *store, const ir_function *function);
void column_store_keep(column_store *store, const ir_function *function);
