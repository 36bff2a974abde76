/* A pure value is a function of the data columns that it reads and of values that all rows share.
 * So rows that agree in those columns give the same value, and a value's grouping is the common
 * refinement of its operands'. Sampling only decides whether to try; groupings are always exact. */
#include "compiler/ir/rows/grouping.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

enum { MANY_ROWS = 1 << 16 };

/* Among n rows in n / 2 groups or fewer, at least n / 2 pairs are equal. A sample of 12 sqrt(n)
 * rows is then expected to hold 36 such pairs or more, even if they are all neighbours. */
enum { SAMPLE_PER_ROOT = 12, FEWEST_SAMPLED_REPEATS = 12 };

typedef LIST(ir_column) columns;

/* Remembers the grouping of a node, of a column's data, or of the join of two groupings. */
typedef struct grouping_memo {
    const void *first, *second;
    const row_grouping *result;
} memo;

static uint64_t hash_memo(const memo *m) {
    return hash_mix(hash_mix(0, (uintptr_t)m->first), (uintptr_t)m->second);
}

static bool same_subject(const void *memos, size_t number, const void *key) {
    const memo *x = (const memo *)memos + number, *y = key;
    return x->first == y->first && x->second == y->second;
}

/* The result lasts until the next memo is made. */
static const memo *recall(grouper *g, const void *first, const void *second) {
    memo key = {first, second, NULL};
    size_t number =
        hash_find(&g->memo_numbers, hash_memo(&key), same_subject, g->memos.items, &key);
    return number == HASH_ABSENT ? NULL : &g->memos.items[number];
}

static const row_grouping *remember(grouper *g, const void *first, const void *second,
                                    const row_grouping *result) {
    job *job = g->finder->store->job;
    memo added = {first, second, result};
    LIST_PUSH(job, g->memos, added);
    hash_add(job, &g->memo_numbers, hash_memo(&added), g->memos.count - 1);
    return result;
}

grouper grouping_begin(row_finder *finder, const rows *rows) {
    row_grouping *whole = JOB_NEW(finder->store->job, row_grouping);
    *whole = (row_grouping){1, ir_column_uniform(IR_INT, (ir_scalar){0}, rows->count),
                            ir_column_counting(1)};
    return (grouper){.finder = finder, .rows = rows, .whole = whole};
}

static bool has_many_rows(const grouper *g) {
    return g->rows->count >= MANY_ROWS || g->finder->store->takes_few_as_many;
}

/* Each grouping needs its own copies of the columns, so a large table must shrink more to pay. */
static size_t most_groups(const grouper *g) {
    return has_many_rows(g) ? g->rows->count / 2 : g->rows->count * 3 / 4;
}

/* Takes over group, a job block. */
static const row_grouping *grouping_new(grouper *g, ir_scalar *group, size_t count) {
    ir_column_store *store = g->finder->store;
    if (count > most_groups(g)) {
        job_block_free(store->job, group);
        return NULL;
    }
    ir_scalar *sample = JOB_BLOCK(store->job, ir_scalar, count);
    for (size_t row = g->rows->count; row-- > 0;)
        sample[group[row].integer].integer = (int64_t)row;
    row_grouping *made = JOB_NEW(store->job, row_grouping);
    *made = (row_grouping){count, ir_column_take(store, IR_INT, group, g->rows->count),
                           ir_column_take(store, IR_INT, sample, count)};
    const memo *same = recall(g, made->group.data, g);
    return same ? same->result : remember(g, made->group.data, g, made);
}

/* Numbers the groups in the order of their keys, so that a gather by them steps evenly. */
static size_t number_small_keys(job *job, ir_scalar *keys, size_t size, int64_t low, size_t width) {
    uint32_t *number = JOB_ZEROED_BLOCK(job, uint32_t, width);
    uint32_t count = 0;
    for (size_t row = 0; row < size; row++)
        number[keys[row].integer - low] = 1;
    for (size_t key = 0; key < width; key++) {
        count += number[key];
        number[key] = count - 1;
    }
    for (size_t row = 0; row < size; row++)
        keys[row].integer = (int64_t)number[keys[row].integer - low];
    job_block_free(job, number);
    return count;
}

static bool same_key(const void *seen, size_t number, const void *key) {
    return ((const int64_t *)seen)[number] == *(const int64_t *)key;
}

static size_t number_any_keys(job *job, ir_scalar *keys, size_t size, size_t most) {
    hash_table numbers = {0};
    hash_reserve(job, &numbers, MIN(most + 1, MANY_ROWS));
    int64_t *seen = JOB_BLOCK(job, int64_t, most + 1);
    size_t count = 0;
    for (size_t row = 0; row < size && count <= most; row++) {
        int64_t key = keys[row].integer;
        uint64_t hash = hash_mix(0, (uint64_t)key);
        size_t number = hash_find(&numbers, hash, same_key, seen, &key);
        if (number == HASH_ABSENT) {
            seen[number = count++] = key;
            hash_add(job, &numbers, hash, number);
        }
        keys[row].integer = (int64_t)number;
    }
    hash_clear(job, &numbers);
    job_block_free(job, seen);
    return count;
}

/* Replaces each key by the number of its group, and returns how many groups there are. It may give
 * up once they are more than the most. */
static size_t number_keys(job *job, ir_scalar *keys, size_t size, size_t most) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (size_t row = 0; row < size; row++) {
        low = MIN(low, keys[row].integer);
        high = MAX(high, keys[row].integer);
    }
    uint64_t span = (uint64_t)high - (uint64_t)low;
    return span < 4 * size ? number_small_keys(job, keys, size, low, span + 1)
                           : number_any_keys(job, keys, size, most);
}

/* Takes over keys, a job block. */
static const row_grouping *group_keys(grouper *g, ir_scalar *keys) {
    return grouping_new(g, keys,
                        number_keys(g->finder->store->job, keys, g->rows->count, most_groups(g)));
}

static ir_scalar *copy_keys(grouper *g, const ir_column *values) {
    ir_scalar *keys = JOB_BLOCK(g->finder->store->job, ir_scalar, values->count);
    return memcpy(keys, values->data->values, values->count * sizeof *keys);
}

const row_grouping *grouping_join(grouper *g, const row_grouping *a, const row_grouping *b) {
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
        keys[row].integer = (int64_t)(ir_column_index_at(&a->group, row) +
                                      ir_column_index_at(&b->group, row) * a->count);
    const row_grouping *joined = group_keys(g, keys);
    if (joined && joined->count == MAX(a->count, b->count))
        joined = a->count >= b->count ? a : b;
    return remember(g, a, b, joined);
}

static const row_grouping *group_column(grouper *g, ir_column values) {
    if (!values.data)
        return values.step == 0 ? g->whole : NULL;
    const memo *known = recall(g, values.data, NULL);
    if (known)
        return known->result;
    return remember(g, values.data, NULL, group_keys(g, copy_keys(g, &values)));
}

/* The columns that a value reads, and a few rows on which to try them. */
typedef struct {
    grouper *g;
    const ir_node *value;
    columns read;
    size_t *rows, size;
    ir_scalar *groups; /* Of those rows, by the columns so far. */
} grouping_trial;

static grouping_trial trial_begin(grouper *g, const ir_node *value) {
    job *job = g->finder->store->job;
    size_t count = g->rows->count, most = (size_t)(2 * SAMPLE_PER_ROOT * sqrt((double)count));
    grouping_trial t = {g, value, .rows = JOB_BLOCK(job, size_t, most),
                        .groups = JOB_BLOCK(job, ir_scalar, most)};
    random_stream random = random_seeded(count, 0, RANDOM_START);
    double longest_gap = 4 * (double)count / (double)MAX(most, 1);
    for (size_t row = 0; row < count && t.size < most;
         row += 1 + (size_t)(longest_gap * random_uniform(&random))) {
        t.groups[t.size].integer = 0;
        t.rows[t.size++] = row;
    }
    return t;
}

/* Returns whether enough of the tried rows are still equal. */
static bool try_column(grouping_trial *t, ir_column values) {
    job *job = t->g->finder->store->job;
    if (!values.data)
        return values.step == 0;
    LIST_PUSH(job, t->read, values);
    for (size_t i = 0; i < t->size; i++)
        t->groups[i].integer = ir_column_at(&values, t->rows[i]).integer ^
                               (int64_t)hash_mix(0, (uint64_t)t->groups[i].integer);
    size_t repeats = t->size - number_keys(job, t->groups, t->size, t->size);
    return repeats >= MIN(FEWEST_SAMPLED_REPEATS, t->size / 2);
}

static bool try_columns(grouping_trial *t, const ir_node *node) {
    grouper *g = t->g;
    while (g->reached_from.count <= node->id)
        LIST_PUSH(g->finder->store->job, g->reached_from, NULL);
    if (node->block->depth == 0 || g->reached_from.items[node->id] == t->value)
        return true;
    g->reached_from.items[node->id] = t->value;
    if (node->is_known)
        return try_column(t, rows_column(g->finder, g->rows, node));
    for (size_t i = 0; i < node->operand_count; i++)
        if (!try_columns(t, node->operands[i]))
            return false;
    return true;
}

/* Refines one array of keys, and keeps no grouping on the way. */
static const row_grouping *group_columns(grouper *g, const columns *read) {
    if (read->count < 2)
        return read->count ? group_column(g, read->items[0]) : g->whole;
    job *job = g->finder->store->job;
    size_t size = g->rows->count, most = most_groups(g);
    ir_scalar *keys = copy_keys(g, &read->items[0]);
    size_t count = number_keys(job, keys, size, most);
    for (size_t c = 1; c < read->count && count <= most; c++) {
        ir_scalar *own = copy_keys(g, &read->items[c]);
        size_t own_count = number_keys(job, own, size, most);
        for (size_t row = 0; own_count <= most && row < size; row++)
            keys[row].integer += own[row].integer * (int64_t)count;
        job_block_free(job, own);
        count = own_count <= most ? number_keys(job, keys, size, most) : own_count;
    }
    return grouping_new(g, keys, count);
}

/* Most values of a large table differ from row to row, which a sample shows at little cost. */
static const row_grouping *group_many_rows(grouper *g, const ir_node *value) {
    grouping_trial t = trial_begin(g, value);
    bool may_repeat = try_columns(&t, value);
    job_block_free(g->finder->store->job, t.rows);
    job_block_free(g->finder->store->job, t.groups);
    return may_repeat ? group_columns(g, &t.read) : NULL;
}

const row_grouping *grouping_of(grouper *g, const ir_node *value) {
    if (value->block->depth == 0)
        return g->whole;
    const memo *known = recall(g, value, NULL);
    if (known)
        return known->result;
    const row_grouping *result = g->whole;
    if (has_many_rows(g))
        result = group_many_rows(g, value);
    else if (value->is_known)
        result = group_column(g, rows_column(g->finder, g->rows, value));
    else
        for (size_t i = 0; result && i < value->operand_count; i++)
            result = grouping_join(g, result, grouping_of(g, value->operands[i]));
    return remember(g, value, NULL, result);
}
