/* The legality test for loop distribution. Indices depend on data alone, so each access gets its
 * time in the original order, and the accesses are then replayed in the new order. The order is
 * legal if no two accesses to one element are swapped, unless both are loads or both are
 * additions. */
#include "compiler/ir/rows/loop_order.h"

#include <string.h>

typedef struct {
    const ir_node *node;
    size_t stretch;
} ordered_access;

typedef LIST(ordered_access) accesses;

/* The times at which a stretch runs, one for each row, and the stretches inside what follows it. */
typedef struct {
    uint32_t *times;
    const ir_node *control; /* That follows it in its block, or NULL. */
    size_t body, other, next;
} timeline;

typedef struct {
    job *job;
    row_finder *finder;
    const ir_function *function;
    stretches *parts;
    LIST(timeline) timelines;
    uint32_t clock;
    size_t *last_user; /* By id: the last stretch that needs the value. */
    ir_nodes buffers;  /* That the nest writes. */
} ordering;

int64_t order_spread_size(row_finder *finder, const ir_function *function, const ir_node *buffer) {
    return ir_buffer_size(function, buffer) * (int64_t)rows_of(finder, buffer->block)->count;
}

ir_column order_addresses(row_finder *finder, const rows *rows, const ir_node *access) {
    const ir_block *home = access->operands[0]->block;
    ir_column index = rows_column(finder, rows, access->operands[1]);
    if (home->depth == 0)
        return index;
    ir_column copy = rows_ancestors(finder, rows, home);
    int64_t size = access->operands[0]->operands[0]->high;
    ir_scalar *addresses = JOB_BLOCK(finder->store->job, ir_scalar, rows->count);
    for (size_t row = 0; row < rows->count; row++)
        addresses[row].integer =
            ir_column_at(&copy, row).integer * size + ir_column_at(&index, row).integer;
    return ir_column_take(finder->store, IR_INT, addresses, rows->count);
}

static void note_buffer(ordering *o, ir_node *buffer) {
    for (size_t i = 0; i < o->buffers.count; i++)
        if (o->buffers.items[i] == buffer)
            return;
    LIST_PUSH(o->job, o->buffers, buffer);
}

/* Returns the block's first stretch. */
static size_t list_stretches(ordering *o, const ir_block *block) {
    size_t first = o->parts->count;
    for (size_t at = 0;; at++) {
        size_t number = o->parts->count, begin = at;
        for (; at < block->nodes.count && !block->nodes.items[at]->body; at++) {
            ir_node *node = block->nodes.items[at];
            if (node->op == IR_ALLOC ||
                (ir_is_write(node) && !ir_is_sum(o->function, node->operands[0])))
                note_buffer(o, node->op == IR_ALLOC ? node : node->operands[0]);
        }
        ir_node *const *nodes = at > begin ? block->nodes.items + begin : NULL;
        LIST_PUSH(o->job, *o->parts, (stretch){rows_of(o->finder, block), nodes, at - begin});
        LIST_PUSH(o->job, o->timelines, (timeline){0});
        if (at == block->nodes.count)
            return first;
        timeline line = {.control = block->nodes.items[at]};
        line.body = list_stretches(o, line.control->body);
        line.other = line.control->other ? list_stretches(o, line.control->other) : 0;
        line.next = o->parts->count;
        o->timelines.items[number] = line;
    }
}

static void find_last_users(ordering *o) {
    for (size_t s = o->parts->count; s-- > 0;) {
        for (size_t n = o->parts->items[s].count; n-- > 0;) {
            const ir_node *node = o->parts->items[s].nodes[n];
            size_t last = o->last_user[node->id] = MAX(o->last_user[node->id], s);
            for (size_t i = 0; i < node->operand_count; i++)
                o->last_user[node->operands[i]->id] =
                    MAX(o->last_user[node->operands[i]->id], last);
        }
    }
}

static void run_clock(ordering *o, size_t first, size_t parent_row) {
    const rows *rows = o->parts->items[first].rows;
    size_t end = ir_column_index_at(&rows->first, parent_row + 1);
    for (size_t row = ir_column_index_at(&rows->first, parent_row); row < end; row++) {
        for (const timeline *line = &o->timelines.items[first];;
             line = &o->timelines.items[line->next]) {
            line->times[row] = ++o->clock;
            if (!line->control)
                break;
            run_clock(o, line->body, row);
            if (line->control->other)
                run_clock(o, line->other, row);
        }
    }
}

static void start_clock(ordering *o) {
    for (size_t s = 0; o->clock == 0 && s < o->parts->count; s++)
        o->timelines.items[s].times = JOB_BLOCK(o->job, uint32_t, o->parts->items[s].rows->count);
    if (o->clock == 0)
        run_clock(o, 0, 0);
}

/* The latest time at which earlier stretches loaded, stored or added to an element. */
typedef struct {
    uint32_t loaded, stored, added;
} access_history;

static bool replay(ordering *o, const ordered_access *a, access_history *histories, bool records) {
    const rows *rows = o->parts->items[a->stretch].rows;
    ir_column addresses = order_addresses(o->finder, rows, a->node);
    ir_op op = a->node->op;
    for (size_t row = 0; row < rows->count; row++) {
        access_history *past = &histories[ir_column_index_at(&addresses, row)];
        uint32_t time = o->timelines.items[a->stretch].times[row];
        uint32_t *own = op == IR_LOAD    ? &past->loaded
                        : op == IR_STORE ? &past->stored
                                         : &past->added;
        if (records)
            *own = MAX(*own, time);
        else if (past->stored > time || (op != IR_LOAD && past->loaded > time) ||
                 (op != IR_ACCUMULATE && past->added > time))
            return false;
    }
    return true;
}

static bool replay_all(ordering *o, const accesses *list, int64_t size) {
    start_clock(o);
    access_history *histories = JOB_ZEROED_BLOCK(o->job, access_history, size);
    bool keeps_order = true;
    for (size_t begin = 0, end = 0; keeps_order && begin < list->count; begin = end) {
        for (; end < list->count && list->items[end].stretch == list->items[begin].stretch; end++)
            keeps_order = keeps_order && replay(o, &list->items[end], histories, false);
        for (size_t i = begin; i < end; i++)
            replay(o, &list->items[i], histories, true);
    }
    job_block_free(o->job, histories);
    return keeps_order;
}

/* A later stretch that needs a loaded value loads it again, after all rows of the stretches before
 * it. So none of those may write the buffer, from the load's own stretch on. */
static bool can_load_again(const ordering *o, const accesses *list) {
    size_t needed_until = 0, written_until = 0; /* Each is one past a stretch, or 0. */
    for (size_t i = 0; i < list->count; i++) {
        const ordered_access *a = &list->items[i];
        if (ir_is_write(a->node))
            written_until = a->stretch + 1;
        else if (o->last_user[a->node->id] > a->stretch)
            needed_until = MAX(needed_until, o->last_user[a->node->id] + 1);
        if (written_until > a->stretch && needed_until > a->stretch)
            return false;
    }
    return true;
}

static bool keeps_order(ordering *o, const ir_node *buffer) {
    accesses list = {0};
    bool only_adds = true, is_known = true;
    int64_t size = ir_buffer_size(o->function, buffer);
    for (size_t s = 0; s < o->parts->count; s++) {
        const stretch *part = &o->parts->items[s];
        for (size_t n = 0; n < part->count; n++) {
            const ir_node *node = part->nodes[n];
            if (node->operand_count == 0 || node->operands[0] != buffer)
                continue;
            LIST_PUSH(o->job, list, (ordered_access){node, s});
            only_adds &= node->op == IR_ACCUMULATE;
            is_known &= node->operands[1]->is_known;
            ir_column index =
                is_known ? rows_column(o->finder, part->rows, node->operands[1]) : (ir_column){0};
            is_known &= ir_column_within(&index, size);
        }
    }
    if (list.count == 0 || (only_adds && buffer->block->depth == 0))
        return true;
    return is_known && can_load_again(o, &list) &&
           replay_all(o, &list, order_spread_size(o->finder, o->function, buffer));
}

bool order_allows_stretches(row_finder *finder, const ir_function *function, const ir_node *loop,
                            stretches *parts) {
    job *job = finder->store->job;
    ordering o = {.job = job, .finder = finder, .function = function, .parts = parts};
    o.last_user = JOB_ARRAY(job, size_t, function->node_count);
    list_stretches(&o, loop->body);
    find_last_users(&o);
    bool allowed = true;
    for (size_t i = 0; allowed && i < o.buffers.count; i++)
        allowed = keeps_order(&o, o.buffers.items[i]);
    for (size_t s = 0; s < o.timelines.count; s++)
        job_block_free(job, o.timelines.items[s].times);
    return allowed;
}
