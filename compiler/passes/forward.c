/* Computes a buffer's elements where they are used. When all that a flat loop loads from a buffer
 * was stored by one statement, the loop gets that statement's expression instead, and the buffer
 * often disappears. The buffers that the expression loads must not have changed since. This fuses a
 * likelihood with the loops that built its mean. */
#include "compiler/ir/rows/row_view.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

#include <string.h>

enum { MOST_READERS = 3, LARGEST_EXPRESSION = 600, CHEAP_EXPRESSION = 8 };

/* A store of a flat loop, in the new function. */
typedef struct {
    ir_node *store;
    size_t moment;
    size_t element_count; /* That still hold what it stored. */
    bool is_read;
} store_site;

enum { UNTOUCHED, UNKNOWN, FIRST_SITE };

typedef struct {
    uint32_t site, row;
} element_writer;

typedef struct {
    ir_node *buffer;
    element_writer *writers; /* For each element; made when first needed. */
    LIST(store_site) sites;
    size_t last_moment; /* When it was last written. */
    bool is_opaque;     /* Elements without a site may have been written. */
} buffer_stores;

typedef struct {
    ir_copier c;
    const ir_usage *usage;
    row_finder old_rows, new_rows;
    LIST(buffer_stores *) buffers; /* By new id. */
    size_t moment;                 /* Counts top-level nodes. */
    const ir_node *loop;           /* The flat loop that is being copied. */
} forwarder;

static buffer_stores *stores_of(forwarder *f, ir_node *buffer) {
    while (f->buffers.count <= buffer->id)
        LIST_PUSH(f->c.b.job, f->buffers, NULL);
    buffer_stores **slot = &f->buffers.items[buffer->id];
    if (!*slot) {
        *slot = JOB_NEW(f->c.b.job, buffer_stores);
        (*slot)->buffer = buffer;
        for (int i = 0; i < FIRST_SITE; i++)
            LIST_PUSH(f->c.b.job, (*slot)->sites, (store_site){0});
        (*slot)->sites.items[UNTOUCHED].element_count =
            (size_t)ir_buffer_size(f->c.b.function, buffer);
    }
    return *slot;
}

static void note_read(buffer_stores *l) {
    for (size_t i = 0; i < l->sites.count; i++)
        l->sites.items[i].is_read |= l->sites.items[i].element_count > 0;
}

/* Whether the column lists the elements that a load or write of a top-level variable touches. */
static bool find_elements(row_finder *finder, const ir_function *function, const ir_node *access,
                          ir_column *elements) {
    const ir_node *buffer = access->operands[0];
    if (buffer->op != IR_ALLOC || !access->operands[1]->is_known ||
        !ir_is_constant(buffer->operands[0]))
        return false;
    *elements = rows_column(finder, rows_of(finder, access->block), access->operands[1]);
    return elements->count < UINT32_MAX &&
           ir_column_within(elements, ir_buffer_size(function, buffer));
}

static void note_write(forwarder *f, buffer_stores *l, ir_node *write, const ir_column *elements) {
    if (!l->writers) {
        size_t size = (size_t)ir_buffer_size(f->c.b.function, l->buffer);
        l->writers = JOB_ZEROED_BLOCK(f->c.b.job, element_writer, size);
    }
    uint32_t number = UNKNOWN;
    if (write->op == IR_STORE) {
        number = (uint32_t)l->sites.count;
        LIST_PUSH(f->c.b.job, l->sites, (store_site){.store = write, .moment = f->moment});
    }
    for (size_t row = 0; row < elements->count; row++) {
        element_writer *w = &l->writers[ir_column_index_at(elements, row)];
        l->sites.items[w->site].element_count--;
        l->sites.items[w->site].is_read |= number == UNKNOWN;
        *w = (element_writer){number, (uint32_t)row};
        l->sites.items[number].element_count++;
    }
}

static bool is_only_writer(const ir_node *write) {
    IR_EACH (node, write->block)
        if (node != write && ir_is_write(node) && node->operands[0] == write->operands[0])
            return false;
    return true;
}

static void note_effects(void *context, ir_node *node) {
    forwarder *f = context;
    for (size_t i = 0; i < node->operand_count; i++) {
        if (node->operands[i]->op != IR_ALLOC && node->operands[i]->op != IR_ARGUMENT)
            continue;
        buffer_stores *l = stores_of(f, node->operands[i]);
        ir_column elements;
        bool is_plain = ir_is_write(node) &&
                        (node->block->depth == 0 || (f->loop && is_only_writer(node))) &&
                        find_elements(&f->new_rows, f->c.b.function, node, &elements);
        /* A load anywhere in the same loop may see an element before this write, or after it. */
        bool may_be_read = !is_plain || (f->loop && ir_block_reads(node->block, l->buffer));
        if (may_be_read)
            note_read(l);
        if (is_plain)
            note_write(f, l, node, &elements);
        if (may_be_read)
            note_read(l);
        if (ir_writes_operand(node, i)) {
            l->is_opaque |= !is_plain;
            l->last_moment = f->moment;
        }
    }
}

/* Adds up the cost of an expression; it is huge if a buffer that it loads has changed since. */
static int64_t cost_to_repeat(forwarder *f, const store_site *s, const ir_node *value,
                              int64_t cost) {
    if (value->block->depth == 0 || value->is_known || cost > LARGEST_EXPRESSION)
        return cost;
    if (value->op == IR_LOAD) {
        ir_node *buffer = value->operands[0];
        bool has_changed = !ir_is_read_only(f->c.b.function, buffer) &&
                           stores_of(f, buffer)->last_moment >= s->moment;
        IR_EACH (node, f->loop->body)
            has_changed |= ir_is_write(node) && ir_copied(&f->c, node->operands[0]) == buffer;
        if (has_changed)
            return INT32_MAX;
    }
    for (size_t i = 0; i < value->operand_count; i++)
        cost = cost_to_repeat(f, s, value->operands[i], cost);
    return cost + 1;
}

static bool is_worth_repeating(forwarder *f, const ir_node *access, const store_site *s,
                               const ir_column *rows) {
    const ir_node *value = s->store->operands[2];
    int64_t cost = cost_to_repeat(f, s, value, 0);
    if (cost > LARGEST_EXPRESSION)
        return false;
    if (cost == 0 || (cost == 1 && value->op == IR_LOAD))
        return true;
    bool is_shared = f->usage[access->operands[0]->id].reads > MOST_READERS;
    return rows->count <= s->element_count &&
           (!is_shared || cost <= CHEAP_EXPRESSION || access->op != IR_LOAD);
}

/* In the loop itself, only one write may touch the buffer: later, and in the round's own element.
 */
static bool is_unchanged_in_loop(forwarder *f, const ir_node *access, const ir_column *elements) {
    IR_EACH (node, access->block)
        if (ir_is_write(node) && node->operands[0] == access->operands[0] &&
            (node->id < access->id || node->operands[1] != access->operands[1] ||
             ir_column_has_repeats(f->c.b.job, elements)))
            return false;
    return true;
}

/* What the elements that an access touches hold just before it, or NULL. */
static ir_node *recompute(forwarder *f, const ir_node *access) {
    ir_column elements;
    if (!find_elements(&f->old_rows, f->c.old, access, &elements) ||
        !is_unchanged_in_loop(f, access, &elements))
        return NULL;
    buffer_stores *l = stores_of(f, ir_copied(&f->c, access->operands[0]));
    uint32_t number = l->writers ? l->writers[ir_column_index_at(&elements, 0)].site : UNTOUCHED;
    for (size_t row = 0; l->writers && row < elements.count; row++)
        if (l->writers[ir_column_index_at(&elements, row)].site != number)
            return NULL;
    if (l->is_opaque || number == UNKNOWN)
        return NULL;
    if (number == UNTOUCHED)
        return l->buffer->detail.fill == IR_FILL_ZERO
                   ? ir_constant(&f->c.b, l->buffer->type, (ir_scalar){0})
                   : NULL;
    const store_site *s = &l->sites.items[number];
    ir_scalar *stored_at = JOB_BLOCK(f->c.b.job, ir_scalar, elements.count);
    for (size_t row = 0; row < elements.count; row++)
        stored_at[row].integer = l->writers[ir_column_index_at(&elements, row)].row;
    ir_column rows = ir_column_take(f->new_rows.store, IR_INT, stored_at, elements.count);
    if (!is_worth_repeating(f, access, s, &rows))
        return NULL;
    row_view view = {.finder = &f->new_rows,
                     .rows = rows_of(&f->new_rows, s->store->block),
                     .chosen = rows,
                     .b = &f->c.b,
                     .round = ir_copied(&f->c, access->block->index)};
    return view_value(&view, s->store->operands[2]);
}

static void visit_in_loop(forwarder *f, const ir_node *node) {
    ir_copier *c = &f->c;
    ir_node *held = node->op == IR_LOAD || node->op == IR_ACCUMULATE ? recompute(f, node) : NULL;
    c->b.where = node->where;
    if (!held)
        ir_copy_node(c, node);
    else if (node->op == IR_LOAD)
        c->copies[node->id] = held;
    else
        ir_store(&c->b, ir_copied(c, node->operands[0]), ir_copied(c, node->operands[1]),
                 ir_binary(&c->b, IR_ADD, held, ir_copied(c, node->operands[2])));
}

static void visit(ir_copier *c, const ir_node *node) {
    forwarder *f = (forwarder *)c;
    if (node->block->depth > 0) {
        if (f->loop)
            visit_in_loop(f, node);
        else
            ir_copy_node(c, node);
        return;
    }
    const ir_nodes *top = &c->b.function->body->nodes;
    size_t first_new = top->count;
    f->moment++;
    f->loop = rows_is_flat_loop(node) && node->operands[0]->low > 1 ? node : NULL;
    ir_copy_node(c, node);
    for (size_t i = first_new; i < top->count; i++)
        ir_walk_node(top->items[i], note_effects, f);
}

/* Drops the stores, and the fill, that nothing has read. */
static void settle(forwarder *f, buffer_stores *l) {
    job_block_free(f->c.b.job, l->writers);
    if (l->buffer->op != IR_ALLOC)
        return;
    if (!l->sites.items[UNTOUCHED].is_read)
        l->buffer->detail.fill = IR_FILL_NONE;
    for (size_t i = FIRST_SITE; i < l->sites.count; i++)
        if (!l->sites.items[i].is_read)
            ir_remove(l->sites.items[i].store);
}

const ir_function *pass_forward(optimiser *o, const ir_function *function) {
    forwarder f = {
        .c = ir_copier_new(o->job, function, visit),
        .usage = ir_find_usage(o->job, function),
        .old_rows = rows_begin(&o->columns, function),
    };
    f.new_rows = rows_begin(&o->columns, f.c.b.function);
    const ir_function *forwarded = ir_copy_function(&f.c);
    for (size_t i = 0; i < f.buffers.count; i++)
        if (f.buffers.items[i])
            settle(&f, f.buffers.items[i]);
    return pass_prune(o, forwarded);
}
