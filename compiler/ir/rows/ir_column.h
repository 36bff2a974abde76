/* Columns: the values that a known expression takes, one for each row. */
#pragma once

#include "compiler/ir/build.h"

/* Without data, the value at a row is start + step * row; a real has only the bits of start. */
typedef struct {
    ir_type type;
    size_t count;
    const ir_data *data;
    int64_t start, step;
} ir_column;

typedef struct ir_column_entry ir_column_entry;

/* Keeps one copy of equal contents, so that the builder sees equal columns as one value. */
typedef struct {
    job *job;
    LIST(ir_column_entry) entries;
    hash_table numbers;
    size_t new_bytes;
    bool takes_few_as_many; /* As in pass_session. */
} ir_column_store;

static inline ir_scalar ir_column_at(const ir_column *c, size_t row) {
    if (c->data)
        return c->data->values[row];
    return (ir_scalar){.integer = (int64_t)((uint64_t)c->start + (uint64_t)c->step * row)};
}

static inline size_t ir_column_index_at(const ir_column *c, size_t row) {
    return (size_t)ir_column_at(c, row).integer;
}

static inline bool ir_column_is_uniform(const ir_column *c) {
    return !c->data && c->step == 0;
}

/* 0, 1, ..., count - 1. */
ir_column ir_column_counting(size_t count);
ir_column ir_column_uniform(ir_type type, ir_scalar value, size_t count);

/* Takes over values, a job block. */
ir_column ir_column_take(ir_column_store *store, ir_type type, ir_scalar *values, size_t count);
/* A stretch of known contents, with no copy. */
ir_column ir_column_slice(ir_column_store *store, const ir_data *data, size_t first, size_t count);
/* The values at the given rows. */
ir_column ir_column_gather(ir_column_store *store, const ir_column *values, const ir_column *rows);

/* Those of the given rows that have this key. */
ir_column ir_column_rows_where(ir_column_store *store, const ir_column *rows, const ir_column *keys,
                               int64_t key);

/* A binary operation on reals, row by row. */
ir_column ir_column_combine(ir_column_store *store, ir_op op, const ir_column *a,
                            const ir_column *b);
/* For each group, the sum of the reals in the rows that belong to it. */
ir_column ir_column_totals(ir_column_store *store, const ir_column *values, const ir_column *group,
                           size_t group_count);

bool ir_column_equal(const ir_column *a, const ir_column *b);
/* Whether every value is an index of a buffer with this size. */
bool ir_column_within(const ir_column *c, int64_t size);
bool ir_column_has_repeats(job *job, const ir_column *c);

/* The value at a row that is itself a value. */
ir_node *ir_column_emit(ir_column_store *store, ir_builder *b, const ir_column *c, ir_node *row);

/* Frees the columns that are neither in this function nor in one that was kept. */
void ir_column_store_sweep(ir_column_store *store, const ir_function *function);
void ir_column_store_keep(ir_column_store *store, const ir_function *function);
