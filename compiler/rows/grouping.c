#include "compiler/rows/grouping.h"

#include <string.h>

/* Remembers the grouping of a node, of a column's data, or of the join of two groupings. */
typedef struct grouping_memo {
    const void *first, *second;
    const grouping *result;
    struct grouping_memo *next;
} memo;

static memo **memo_bucket(grouper *g, const void *first, const void *second) {
    uint64_t hash = ((uintptr_t)first + 3 * (uintptr_t)second) * 0x9E3779B97F4A7C15U;
    return &g->memos[(hash >> 32) % COUNT_OF(g->memos)];
}

static const memo *recall(grouper *g, const void *first, const void *second) {
    const memo *found = *memo_bucket(g, first, second);
    while (found && (found->first != first || found->second != second))
        found = found->next;
    return found;
}

static const grouping *remember(grouper *g, const void *first, const void *second,
                                const grouping *result) {
    memo **bucket = memo_bucket(g, first, second), *added = JOB_NEW(g->finder->store->job, memo);
    *added = (memo){first, second, result, *bucket};
    *bucket = added;
    return result;
}

grouper grouping_begin(row_finder *finder, const rows *rows) {
    grouping *whole = JOB_NEW(finder->store->job, grouping);
    *whole = (grouping){1, column_uniform(IR_INT, (ir_scalar){0}, rows->count), column_counting(1)};
    return (grouper){.finder = finder, .rows = rows, .whole = whole};
}

static size_t most_groups(const grouper *g) {
    return g->rows->count * 3 / 4;
}

/* Takes over group, a job block. */
static const grouping *grouping_new(grouper *g, ir_scalar *group, size_t count) {
    column_store *store = g->finder->store;
    if (count > most_groups(g)) {
        job_block_free(store->job, group);
        return NULL;
    }
    ir_scalar *sample = JOB_BLOCK(store->job, ir_scalar, count);
    for (size_t row = g->rows->count; row-- > 0;)
        sample[group[row].integer].integer = (int64_t)row;
    grouping *made = JOB_NEW(store->job, grouping);
    *made = (grouping){count, column_take(store, IR_INT, group, g->rows->count),
                       column_take(store, IR_INT, sample, count)};
    const memo *same = recall(g, made->group.data, g);
    return same ? same->result : remember(g, made->group.data, g, made);
}

/* Numbers the groups in the order of their keys, so that a gather by them steps evenly. */
static const grouping *group_small_keys(grouper *g, ir_scalar *keys, int64_t low, size_t width) {
    job *job = g->finder->store->job;
    size_t *number = memset(JOB_BLOCK(job, size_t, width), 0, width * sizeof(size_t)), count = 0;
    for (size_t row = 0; row < g->rows->count; row++)
        number[keys[row].integer - low] = 1;
    for (size_t key = 0; key < width; key++) {
        count += number[key];
        number[key] = count - 1;
    }
    for (size_t row = 0; row < g->rows->count; row++)
        keys[row].integer = (int64_t)number[keys[row].integer - low];
    job_block_free(job, number);
    return grouping_new(g, keys, count);
}

static const grouping *group_any_keys(grouper *g, ir_scalar *keys) {
    job *job = g->finder->store->job;
    int bits = 4;
    while ((size_t)1 << bits < 2 * most_groups(g))
        bits++;
    size_t capacity = (size_t)1 << bits, count = 0;
    uint32_t *slots = memset(JOB_BLOCK(job, uint32_t, capacity), 0, capacity * sizeof(uint32_t));
    int64_t *seen = JOB_BLOCK(job, int64_t, most_groups(g) + 1);
    for (size_t row = 0; row < g->rows->count && count <= most_groups(g); row++) {
        uint64_t key = (uint64_t)keys[row].integer;
        size_t slot = (key ^ key >> 32) * 0x9E3779B97F4A7C15U >> (64 - bits);
        while (slots[slot] && seen[slots[slot] - 1] != keys[row].integer)
            slot = (slot + 1) & (capacity - 1);
        if (!slots[slot]) {
            seen[count++] = keys[row].integer;
            slots[slot] = (uint32_t)count;
        }
        keys[row].integer = slots[slot] - 1;
    }
    job_block_free(job, slots);
    job_block_free(job, seen);
    return grouping_new(g, keys, count);
}

/* Takes over keys, a job block. */
static const grouping *group_keys(grouper *g, ir_scalar *keys) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (size_t row = 0; row < g->rows->count; row++) {
        low = MIN(low, keys[row].integer);
        high = MAX(high, keys[row].integer);
    }
    uint64_t span = (uint64_t)high - (uint64_t)low;
    return span < 4 * g->rows->count ? group_small_keys(g, keys, low, span + 1)
                                     : group_any_keys(g, keys);
}

const grouping *grouping_join(grouper *g, const grouping *a, const grouping *b) {
    if (!a || !b)
        return NULL;
    if (a == b || b == g->whole)
        return a;
    if (a == g->whole)
        return b;
    const memo *known = recall(g, a, b);
    if (known)
        return known->result;
    ir_scalar *keys = JOB_BLOCK(g->finder->store->job, ir_scalar, g->rows->count);
    for (size_t row = 0; row < g->rows->count; row++)
        keys[row].integer =
            (int64_t)(column_index_at(&a->group, row) + column_index_at(&b->group, row) * a->count);
    const grouping *joined = group_keys(g, keys);
    if (joined && joined->count == MAX(a->count, b->count))
        joined = a->count >= b->count ? a : b;
    return remember(g, a, b, joined);
}

static const grouping *group_column(grouper *g, column values) {
    if (!values.data)
        return values.step == 0 ? g->whole : NULL;
    const memo *known = recall(g, values.data, NULL);
    if (known)
        return known->result;
    ir_scalar *keys = JOB_BLOCK(g->finder->store->job, ir_scalar, values.count);
    memcpy(keys, values.data->values, values.count * sizeof *keys);
    return remember(g, values.data, NULL, group_keys(g, keys));
}

const grouping *grouping_of(grouper *g, const ir_node *value) {
    if (value->block->depth == 0)
        return g->whole;
    const memo *known = recall(g, value, NULL);
    if (known)
        return known->result;
    const grouping *result = g->whole;
    if (value->is_known)
        result = group_column(g, rows_column(g->finder, g->rows, value));
    else
        for (size_t i = 0; result && i < value->operand_count; i++)
            result = grouping_join(g, result, grouping_of(g, value->operands[i]));
    return remember(g, value, NULL, result);
}
