/* Store-to-load forwarding and dead store elimination. Buffers never alias, so a fact about an
 * element holds until its block closes or the buffer is written at an index that may be the
 * same. */
#include "compiler/passes/buffer_contents.h"

#include <math.h>

/* Facts are searched one by one, so their number is bounded. */
enum { MOST_FACTS = 160, DEEPEST_SUM = 4 };

typedef struct {
    ir_node *index, *value;
    const ir_block *scope;
    ir_node *unread_store; /* The store that made it so, while nothing can have read it. */
    uint32_t epoch;
} fact;

struct contents {
    LIST(fact) facts;
    bool rest_is_fill; /* The facts have constant indices, and all else is as it was allocated. */
    int written_depth; /* Of the deepest open block that writes the buffer. */
};

static contents *contents_of(memory *m, const ir_node *buffer) {
    while (m->by_id.count <= buffer->id)
        LIST_PUSH(m->b->job, m->by_id, NULL);
    if (!m->by_id.items[buffer->id])
        m->by_id.items[buffer->id] = JOB_NEW(m->b->job, contents);
    return m->by_id.items[buffer->id];
}

void memory_begin(memory *m, ir_node *buffer) {
    contents_of(m, buffer)->rest_is_fill = buffer->detail.fill != IR_FILL_NONE;
}

void memory_forget(memory *m, ir_node *buffer, int depth) {
    contents *known = contents_of(m, buffer);
    known->facts.count = 0;
    known->rest_is_fill = false;
    known->written_depth = depth;
}

void memory_barrier(memory *m) {
    m->epoch++;
}

static fact *find_fact(const contents *known, const ir_node *index) {
    for (size_t i = known->facts.count; i-- > 0;)
        if (known->facts.items[i].index == index && known->facts.items[i].scope->is_open)
            return &known->facts.items[i];
    return NULL;
}

static void add_fact(memory *m, contents *known, fact added) {
    if (known->facts.count == MOST_FACTS) {
        known->facts.count = 0;
        known->rest_is_fill = false;
    }
    LIST_PUSH(m->b->job, known->facts, added);
}

static ir_node *known_value(memory *m, const ir_node *buffer, const ir_node *index) {
    const contents *known = contents_of(m, buffer);
    const fact *found = find_fact(known, index);
    if (found)
        return found->value;
    if (!known->rest_is_fill || !(ir_is_constant(index) || known->facts.count == 0))
        return NULL;
    return ir_constant(m->b, buffer->type, ir_fill_value(buffer));
}

static void note_read(contents *known) {
    for (size_t i = 0; i < known->facts.count; i++)
        known->facts.items[i].unread_store = NULL;
}

ir_node *memory_load(memory *m, ir_node *buffer, ir_node *index) {
    ir_builder *b = m->b;
    if (ir_is_read_only(b->function, buffer))
        return ir_load(b, buffer, index);
    ir_node *value = known_value(m, buffer, index);
    if (value)
        return value;
    contents *known = contents_of(m, buffer);
    ir_block *here = b->block;
    int floor = MAX(known->written_depth, MAX(buffer->block->depth, index->block->depth));
    bool is_safe = ir_is_in_bounds(b->function, buffer, index);
    while (is_safe && b->block->depth > floor && b->block->owner->op == IR_FOR)
        b->block = b->block->parent;
    value = ir_load(b, buffer, index);
    b->block = here;
    note_read(known);
    known->rest_is_fill &= ir_is_constant(index);
    add_fact(m, known, (fact){.index = index, .value = value, .scope = value->block});
    return value;
}

static const ir_node *without_offset(const ir_node *index) {
    return index->op == IR_IADD && ir_is_constant(index->operands[1]) ? index->operands[0] : index;
}

static bool surely_differ(const ir_node *x, const ir_node *y) {
    return x->high < y->low || y->high < x->low ||
           (x != y && without_offset(x) == without_offset(y));
}

static void note_write(memory *m, contents *known, const ir_node *index) {
    size_t kept = 0;
    for (size_t i = 0; i < known->facts.count; i++)
        if (surely_differ(known->facts.items[i].index, index))
            known->facts.items[kept++] = known->facts.items[i];
    known->facts.count = kept;
    known->rest_is_fill &= ir_is_constant(index);
    known->written_depth = MAX(known->written_depth, m->b->block->depth);
}

static bool is_load_of(const ir_node *value, const ir_node *buffer, const ir_node *index) {
    return value && value->op == IR_LOAD && value->operands[0] == buffer &&
           value->operands[1] == index;
}

/* What a sum adds to one of its terms, or NULL if that is not among them. */
static ir_node *increment(ir_builder *b, const ir_node *sum, const ir_node *term, int depth) {
    if (sum == term)
        return ir_real(b, 0);
    if (depth == 0 || (sum->op != IR_ADD && sum->op != IR_SUB))
        return NULL;
    ir_node *rest = increment(b, sum->operands[0], term, depth - 1);
    if (rest)
        return ir_binary(b, sum->op, rest, sum->operands[1]);
    rest = sum->op == IR_ADD ? increment(b, sum->operands[1], term, depth - 1) : NULL;
    return rest ? ir_binary(b, IR_ADD, sum->operands[0], rest) : NULL;
}

void memory_store(memory *m, ir_node *buffer, ir_node *index, ir_node *value) {
    ir_builder *b = m->b;
    ir_node *old = known_value(m, buffer, index);
    if (old == value)
        return;
    contents *known = contents_of(m, buffer);
    const fact *replaced = find_fact(known, index);
    bool overwrites = replaced && replaced->unread_store && replaced->epoch == m->epoch;
    if (overwrites)
        ir_remove(replaced->unread_store);
    note_write(m, known, index);
    fact stored = {index, value, b->block, NULL, m->epoch};
    /* As an accumulation, x = x + y no longer ties one round of a loop to the next. */
    ir_node *added = is_load_of(old, buffer, index) && !overwrites
                         ? increment(b, value, old, b->is_relaxed ? DEEPEST_SUM : 1)
                         : NULL;
    if (added) {
        ir_accumulate(b, buffer, index, added);
    } else {
        ir_store(b, buffer, index, value);
        stored.unread_store = b->block->nodes.items[b->block->nodes.count - 1];
    }
    add_fact(m, known, stored);
}

void memory_accumulate(memory *m, ir_node *buffer, ir_node *index, ir_node *value) {
    ir_node *old = known_value(m, buffer, index);
    const fact *found = find_fact(contents_of(m, buffer), index);
    bool was_stored_here = found ? found->unread_store != NULL : ir_is_constant(index);
    if (old && was_stored_here) {
        memory_store(m, buffer, index, ir_binary(m->b, IR_ADD, old, value));
        return;
    }
    contents *known = contents_of(m, buffer);
    note_read(known);
    note_write(m, known, index);
    known->rest_is_fill = false;
    ir_accumulate(m->b, buffer, index, value);
    if (old)
        add_fact(m, known,
                 (fact){index, ir_binary(m->b, IR_ADD, old, value), m->b->block, NULL, m->epoch});
}
