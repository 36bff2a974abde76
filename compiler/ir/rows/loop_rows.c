#include "compiler/ir/rows/loop_rows.h"

#include "compiler/ir/rows/evaluate_rows.h"

enum { MOST_ROWS = 1 << 26 };

struct row_cache {
    bool has_column, has_rows[2];
    ir_column column;
    const rows *rows[2]; /* Of a control node's body, and of its other block. */
};

row_finder rows_begin(ir_column_store *store, const ir_function *function) {
    return (row_finder){.store = store, .top = {.block = function->body, .count = 1}};
}

static row_cache *cache_of(row_finder *finder, const ir_node *node) {
    while (finder->by_id.count <= node->id)
        LIST_PUSH(finder->store->job, finder->by_id, NULL);
    if (!finder->by_id.items[node->id])
        finder->by_id.items[node->id] = JOB_NEW(finder->store->job, row_cache);
    return finder->by_id.items[node->id];
}

static size_t runs_at(const ir_block *block, const ir_column *control, size_t parent_row) {
    int64_t value = ir_column_at(control, parent_row).integer;
    if (block->owner->op == IR_FOR)
        return (size_t)MAX(value, 0);
    return (value != 0) == (block == block->owner->body);
}

static const rows *list_rows(row_finder *finder, const ir_block *block, const rows *parent) {
    job *job = finder->store->job;
    ir_column control = rows_column(finder, parent, block->owner->operands[0]);
    rows *listed = JOB_KEEP(job, (rows){.block = block, .parent = parent});
    if (parent->count == 1) {
        listed->count = runs_at(block, &control, 0);
        listed->first = (ir_column){IR_INT, 2, NULL, 0, (int64_t)listed->count};
        listed->parent_row = ir_column_uniform(IR_INT, (ir_scalar){0}, listed->count);
        listed->index = ir_column_counting(listed->count);
        return listed->count <= MOST_ROWS ? listed : NULL;
    }
    for (size_t p = 0; p < parent->count; p++) {
        listed->count += MIN(runs_at(block, &control, p), (size_t)INT32_MAX);
        if (listed->count > MAX(parent->count, ROWS_MOST_NESTED))
            return NULL;
    }
    ir_scalar *first = JOB_BLOCK(job, ir_scalar, parent->count + 1);
    ir_scalar *parent_row = JOB_BLOCK(job, ir_scalar, listed->count);
    ir_scalar *index = JOB_BLOCK(job, ir_scalar, listed->count);
    int64_t row = 0;
    for (size_t p = 0; p < parent->count; p++) {
        first[p].integer = row;
        for (size_t i = 0, runs = runs_at(block, &control, p); i < runs; i++, row++) {
            parent_row[row].integer = (int64_t)p;
            index[row].integer = (int64_t)i;
        }
    }
    first[parent->count].integer = row;
    listed->first = ir_column_take(finder->store, IR_INT, first, parent->count + 1);
    listed->parent_row = ir_column_take(finder->store, IR_INT, parent_row, listed->count);
    listed->index = ir_column_take(finder->store, IR_INT, index, listed->count);
    return listed;
}

const rows *rows_of(row_finder *finder, const ir_block *block) {
    const ir_node *owner = block->owner;
    if (!owner)
        return &finder->top;
    row_cache *cache = cache_of(finder, owner);
    size_t side = block == owner->other;
    if (!cache->has_rows[side]) {
        const rows *parent = owner->operands[0]->is_known ? rows_of(finder, block->parent) : NULL;
        cache->rows[side] = parent ? list_rows(finder, block, parent) : NULL;
        cache->has_rows[side] = true;
    }
    return cache->rows[side];
}

ir_column rows_ancestors(row_finder *finder, const rows *rows, const ir_block *ancestor) {
    ir_column found = ir_column_counting(rows->count);
    for (; rows->block != ancestor; rows = rows->parent)
        found = ir_column_gather(finder->store, &rows->parent_row, &found);
    return found;
}

ir_column rows_column(row_finder *finder, const rows *rows, const ir_node *value) {
    if (ir_is_constant(value))
        return ir_column_uniform(value->type, value->detail.constant, rows->count);
    if (value->block != rows->block) {
        ir_column outer = rows_column(finder, rows->parent, value);
        return ir_column_gather(finder->store, &outer, &rows->parent_row);
    }
    if (value->op == IR_INDEX)
        return rows->index;
    row_cache *cache = cache_of(finder, value);
    if (!cache->has_column) {
        cache->column = evaluate_column(finder, rows, value);
        cache->has_column = true;
    }
    return cache->column;
}

ir_node *rows_emit_number(row_finder *finder, const rows *rows, ir_builder *b, ir_copier *copier) {
    if (!rows->parent)
        return ir_int(b, 0);
    ir_node *outer = rows_emit_number(finder, rows->parent, b, copier);
    ir_node *first = ir_column_emit(finder->store, b, &rows->first, outer);
    ir_node *index = rows->block->index;
    return index ? ir_binary(b, IR_IADD, first, copier ? ir_copied(copier, index) : index) : first;
}

bool rows_is_flat_loop(const ir_node *node) {
    if (node->op != IR_FOR || node->block->depth > 0 || !ir_is_constant(node->operands[0]) ||
        node->operands[0]->high > MOST_ROWS)
        return false;
    IR_EACH (inner, node->body) {
        bool rejects = inner->op == IR_CHECK && inner->detail.message->failure == RUN_REJECT;
        if (!ir_is_pure(inner) && !ir_is_access(inner) && !rejects)
            return false;
    }
    return true;
}
