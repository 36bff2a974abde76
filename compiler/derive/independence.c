#include "compiler/derive/derive.h"

#include <string.h>

typedef struct {
    deriver *d;
    const ir_node *loop, *buffer;
    ir_nodes accesses;
    bool is_opaque;
} gathered;

static void gather_access(void *context, ir_node *node) {
    gathered *g = context;
    for (size_t i = 0; i < node->operand_count; i++) {
        if (node->operands[i] != g->buffer)
            continue;
        g->is_opaque |= node->op != IR_LOAD && !ir_is_write(node);
        LIST_PUSH(g->d->c.b.job, g->accesses, node);
    }
}

/* Whether an index is the loop's own, times a constant, plus something that the loop leaves be. */
static bool steps_with(const ir_node *index, const ir_block *body) {
    ir_node *const *x = index->operands;
    if (index->op == IR_IMUL)
        return ir_is_constant(x[1]) && steps_with(x[0], body);
    if (index->op == IR_IADD || index->op == IR_ISUB)
        return (x[1]->block->depth < body->depth && steps_with(x[0], body)) ||
               (x[0]->block->depth < body->depth && steps_with(x[1], body));
    return index == body->index;
}

/* Looks at the very indices, to see that each element belongs to one round. */
static bool rounds_own_elements(const gathered *g) {
    row_finder *finder = &g->d->finder;
    int64_t size = ir_buffer_size(g->d->c.old, g->buffer);
    const rows *rounds = rows_of(finder, g->loop->body);
    if (size < 0 || !rounds || g->loop->block->depth > 0)
        return false;
    size_t *owner = JOB_ZEROED_BLOCK(g->d->c.b.job, size_t, size);
    bool owned = true;
    for (size_t i = 0; owned && i < g->accesses.count; i++) {
        const ir_node *access = g->accesses.items[i];
        const rows *runs = access->operands[1]->is_known ? rows_of(finder, access->block) : NULL;
        ir_column index = runs ? rows_column(finder, runs, access->operands[1]) : (ir_column){0};
        owned = runs && ir_column_within(&index, size);
        ir_column round = owned ? rows_ancestors(finder, runs, g->loop->body) : (ir_column){0};
        for (size_t row = 0; owned && row < runs->count; row++) {
            size_t *slot = &owner[ir_column_index_at(&index, row)],
                   mark = ir_column_index_at(&round, row) + 1;
            owned = *slot == 0 || *slot == mark;
            *slot = mark;
        }
    }
    job_block_free(g->d->c.b.job, owner);
    return owned;
}

static bool ties_rounds(const ir_node *node, const void *context) {
    gathered g = *(const gathered *)context;
    if (!g.d->is_active[node->id] || node->body)
        return false;
    if (!ir_is_write(node))
        return node->op == IR_KERNEL;
    g.buffer = node->operands[0];
    if (ir_block_within(g.buffer->block, g.loop->body))
        return false;
    ir_walk(g.loop->body, gather_access, &g);
    bool only_adds = true, one_index = true;
    for (size_t i = 0; i < g.accesses.count && !g.is_opaque; i++) {
        const ir_node *access = g.accesses.items[i];
        /* The buffer is judged once, at its first active write. */
        if (ir_is_write(access) && g.d->is_active[access->id] && access->id < node->id)
            return false;
        only_adds &= access->op == IR_ACCUMULATE;
        one_index &= access->operands[1] == node->operands[1];
    }
    return g.is_opaque ||
           !(only_adds || (one_index && steps_with(node->operands[1], g.loop->body)) ||
             rounds_own_elements(&g));
}

bool independence_holds(deriver *d, const ir_node *loop) {
    return !ir_block_any(loop->body, ties_rounds, &(gathered){.d = d, .loop = loop});
}
