/* A column that is an arithmetic progression needs no storage. The others are interned by content,
 * and those that no function uses are freed by mark and sweep. */
#include "compiler/ir/rows/ir_column.h"

#include <string.h>
#include <xxhash.h>

enum { BYTES_WORTH_A_SWEEP = 1 << 20 };

struct ir_column_entry {
    uint64_t hash;
    const ir_data *data;
    bool is_owned; /* Its values are a block of its own, and not a stretch of other data. */
    enum { UNUSED, IN_USE, KEPT } use;
};

ir_column ir_column_counting(size_t count) {
    return (ir_column){.type = IR_INT, .count = count, .step = count > 1};
}

ir_column ir_column_uniform(ir_type type, ir_scalar value, size_t count) {
    return (ir_column){.type = type, .count = count, .start = value.integer};
}

static bool find_line(ir_column *c, const ir_scalar *values) {
    if (c->count == 0)
        return true;
    c->start = values[0].integer;
    if (c->type == IR_INT && c->count > 1)
        c->step = (int64_t)((uint64_t)values[1].integer - (uint64_t)c->start);
    for (size_t row = 1; row < c->count; row++)
        if (values[row].integer != ir_column_at(c, row).integer)
            return false;
    return true;
}

static bool same_contents(const void *entries, size_t number, const void *key) {
    const ir_data *x = ((const ir_column_entry *)entries)[number].data, *y = key;
    return x->type == y->type && x->count == y->count &&
           memcmp(x->values, y->values, x->count * sizeof *x->values) == 0;
}

static ir_column intern(ir_column_store *store, ir_type type, const ir_scalar *values, size_t count,
                        const char *name, bool is_owned) {
    ir_column line = {.type = type, .count = count};
    if (find_line(&line, values))
        return line;
    ir_type stored = type == IR_REAL ? IR_REAL : IR_INT;
    size_t bytes = count * sizeof *values;
    uint64_t hash = XXH3_64bits(values, bytes);
    size_t number = hash_find(&store->numbers, hash, same_contents, store->entries.items,
                              &(ir_data){.type = stored, .values = values, .count = count});
    if (number == HASH_ABSENT) {
        const ir_data *data = ir_data_new(store->job, stored, values, count, name);
        number = store->entries.count;
        LIST_PUSH(store->job, store->entries, (ir_column_entry){hash, data, is_owned, UNUSED});
        hash_add(store->job, &store->numbers, hash, number);
        store->new_bytes += is_owned ? bytes : 0;
    }
    return (ir_column){.type = type, .count = count, .data = store->entries.items[number].data};
}

ir_column ir_column_take(ir_column_store *store, ir_type type, ir_scalar *values, size_t count) {
    size_t before = store->new_bytes;
    ir_column c = intern(store, type, values, count, NULL, true);
    if (store->new_bytes == before)
        job_block_free(store->job, values);
    return c;
}

ir_column ir_column_slice(ir_column_store *store, const ir_data *data, size_t first, size_t count) {
    return intern(store, data->type, data->values + first, count, data->name, false);
}

ir_column ir_column_gather(ir_column_store *store, const ir_column *values, const ir_column *rows) {
    if (rows->count == 0 || ir_column_is_uniform(values))
        return ir_column_uniform(values->type, (ir_scalar){.integer = values->start}, rows->count);
    if (!rows->data && rows->step == 1 && rows->count == values->count)
        return *values;
    if (!rows->data && !values->data) {
        int64_t step = (int64_t)((uint64_t)values->step * (uint64_t)rows->step);
        return (ir_column){IR_INT, rows->count, NULL, ir_column_at(values, rows->start).integer,
                           step};
    }
    ir_scalar *gathered = JOB_BLOCK(store->job, ir_scalar, rows->count);
    for (size_t i = 0; i < rows->count; i++)
        gathered[i] = ir_column_at(values, ir_column_index_at(rows, i));
    return ir_column_take(store, values->type, gathered, rows->count);
}

ir_column ir_column_rows_where(ir_column_store *store, const ir_column *rows, const ir_column *keys,
                               int64_t key) {
    ir_scalar *kept = JOB_BLOCK(store->job, ir_scalar, rows->count);
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (ir_column_at(keys, ir_column_index_at(rows, i)).integer == key)
            kept[count++] = ir_column_at(rows, i);
    return ir_column_take(store, IR_INT, kept, count);
}

ir_column ir_column_combine(ir_column_store *store, ir_op op, const ir_column *a,
                            const ir_column *b) {
    if (op == IR_MUL && ir_column_is_uniform(a) && ir_column_at(a, 0).real == 1)
        return *b;
    bool is_uniform = ir_column_is_uniform(a) && ir_column_is_uniform(b);
    size_t count = is_uniform ? 1 : a->count;
    ir_scalar *values = JOB_BLOCK(store->job, ir_scalar, count);
    for (size_t row = 0; row < count; row++)
        values[row] = ir_fold(op, (ir_detail){0},
                              (ir_scalar[]){ir_column_at(a, row), ir_column_at(b, row)}, 2);
    ir_column combined = ir_column_take(store, IR_REAL, values, count);
    combined.count = a->count;
    return combined;
}

ir_column ir_column_totals(ir_column_store *store, const ir_column *values, const ir_column *group,
                           size_t group_count) {
    long double *sums = JOB_ZEROED_BLOCK(store->job, long double, group_count);
    for (size_t row = 0; row < values->count; row++)
        sums[ir_column_index_at(group, row)] += ir_column_at(values, row).real;
    ir_scalar *totals = JOB_BLOCK(store->job, ir_scalar, group_count);
    for (size_t i = 0; i < group_count; i++)
        totals[i].real = (double)sums[i];
    job_block_free(store->job, sums);
    return ir_column_take(store, IR_REAL, totals, group_count);
}

bool ir_column_equal(const ir_column *a, const ir_column *b) {
    return a->type == b->type && a->count == b->count && a->data == b->data &&
           a->start == b->start && a->step == b->step;
}

bool ir_column_within(const ir_column *c, int64_t size) {
    if (c->count == 0)
        return true;
    if (c->data)
        return c->data->low >= 0 && c->data->high < size;
    __int128 last = c->start + (__int128)c->step * (c->count - 1);
    return MIN(c->start, last) >= 0 && MAX(c->start, last) < size;
}

bool ir_column_has_repeats(job *job, const ir_column *c) {
    if (!c->data)
        return c->step == 0 && c->count > 1;
    size_t width = (size_t)(c->data->high - c->data->low) + 1;
    if (width < c->count)
        return true;
    bool *seen = JOB_ZEROED_BLOCK(job, bool, width), repeats = false;
    for (size_t row = 0; row < c->count && !repeats; row++) {
        size_t slot = (size_t)(c->data->values[row].integer - c->data->low);
        repeats = seen[slot];
        seen[slot] = true;
    }
    job_block_free(job, seen);
    return repeats;
}

/* Vector code compares reals more cheaply than integers. */
static ir_node *emit_booleans(ir_column_store *store, ir_builder *b, const ir_column *c,
                              ir_node *row) {
    ir_scalar *reals = JOB_BLOCK(store->job, ir_scalar, c->count);
    for (size_t i = 0; i < c->count; i++)
        reals[i].real = (double)ir_column_at(c, i).integer;
    ir_column flags = ir_column_take(store, IR_REAL, reals, c->count);
    return ir_binary(b, IR_LT, ir_real(b, 0), ir_column_emit(store, b, &flags, row));
}

ir_node *ir_column_emit(ir_column_store *store, ir_builder *b, const ir_column *c, ir_node *row) {
    if (ir_column_is_uniform(c))
        return ir_constant(b, c->type, (ir_scalar){.integer = c->start});
    if (c->type == IR_BOOL)
        return emit_booleans(store, b, c, row);
    if (c->data)
        return ir_load(b, ir_data_buffer(b, c->data), row);
    return ir_binary(b, IR_IADD, ir_binary(b, IR_IMUL, row, ir_int(b, c->step)),
                     ir_int(b, c->start));
}

static void mark_entries(ir_column_store *store, const ir_data *data, bool keeps) {
    uintptr_t address = (uintptr_t)data->values;
    for (size_t i = 0; i < store->entries.count; i++) {
        ir_column_entry *entry = &store->entries.items[i];
        uintptr_t offset = address - (uintptr_t)entry->data->values;
        bool holds_it = entry->data == data ||
                        (entry->is_owned && offset < entry->data->count * sizeof(ir_scalar));
        if (holds_it && entry->use != KEPT)
            entry->use = keeps ? KEPT : IN_USE;
    }
}

typedef struct {
    ir_column_store *store;
    bool keeps;
    bool *is_marked; /* By id. */
} marking;

static void mark_operands(void *context, ir_node *node) {
    marking *m = context;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        if (operand->op == IR_DATA && !m->is_marked[operand->id])
            mark_entries(m->store, operand->detail.data, m->keeps);
        m->is_marked[operand->id] = true;
    }
}

static void mark(ir_column_store *store, const ir_function *function, bool keeps) {
    marking m = {store, keeps, JOB_ARRAY(store->job, bool, function->node_count)};
    ir_walk(function->body, mark_operands, &m);
}

void ir_column_store_keep(ir_column_store *store, const ir_function *function) {
    mark(store, function, true);
}

void ir_column_store_sweep(ir_column_store *store, const ir_function *function) {
    if (store->new_bytes < BYTES_WORTH_A_SWEEP)
        return;
    store->new_bytes = 0;
    mark(store, function, false);
    hash_table numbers = {0};
    hash_reserve(store->job, &numbers, store->entries.count);
    for (size_t i = 0; i < store->entries.count; i++) {
        ir_column_entry entry = store->entries.items[i];
        if (entry.use == UNUSED) {
            job_block_free(store->job, entry.is_owned ? (void *)entry.data->values : NULL);
            continue;
        }
        entry.use = entry.use == KEPT ? KEPT : UNUSED;
        store->entries.items[numbers.count] = entry;
        hash_add(store->job, &numbers, entry.hash, numbers.count);
    }
    hash_clear(store->job, &store->numbers);
    store->numbers = numbers;
    store->entries.count = numbers.count;
}
