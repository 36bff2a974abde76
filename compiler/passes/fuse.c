/* Loop fusion. Flat loops of equal length that only add terms and make checks commute, so they can
 * be merged to share common work. Each is delayed until a node that may depend on it. */
#include "compiler/ir/rows/term.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

typedef struct {
    ir_copier c;
    ir_nodes waiting;
} fuser;

static bool writes_variable(const ir_node *node, const void *function) {
    return ir_is_write(node) && !term_is_addition(function, node);
}

static bool reads_same_buffer(const ir_node *node, const void *other_body) {
    return node->op == IR_LOAD && ir_block_reads(other_body, node->operands[0]);
}

static bool writes_what_is_read(const ir_node *node, const void *other_body) {
    return ir_is_write(node) && ir_block_reads(other_body, node->operands[0]);
}

/* Other work may rely on earlier checks to terminate or to stay in bounds, so it cannot pass
 * them. */
static bool may_pass(const ir_node *node, const ir_node *waiting) {
    if (rows_is_flat_loop(node))
        return !ir_block_any(node->body, writes_what_is_read, waiting->body);
    if (ir_is_write(node))
        return !writes_what_is_read(node, waiting->body);
    return ir_is_pure(node) || node->op == IR_LOAD ||
           (node->op == IR_ALLOC && ir_is_constant(node->operands[0])) ||
           (node->op == IR_CHECK && node->detail.message->failure == RUN_REJECT);
}

static void flush(fuser *f) {
    ir_nodes loops = f->waiting;
    f->waiting = (ir_nodes){0};
    for (size_t i = 0; i < loops.count; i++) {
        const ir_node *first = loops.items[i];
        if (!first)
            continue;
        f->c.b.where = first->where;
        ir_node *index = ir_begin_for(&f->c.b, ir_copied(&f->c, first->operands[0]));
        for (size_t j = i; j < loops.count; j++) {
            const ir_node *loop = loops.items[j];
            if (j > i && !(loop && loop->operands[0] == first->operands[0] &&
                           ir_block_any(loop->body, reads_same_buffer, first->body)))
                continue;
            f->c.copies[loop->body->index->id] = index;
            ir_copy_block(&f->c, loop->body);
            loops.items[j] = NULL;
        }
        ir_end(&f->c.b);
    }
}

static void visit(ir_copier *c, const ir_node *node) {
    fuser *f = (fuser *)c;
    if (rows_is_flat_loop(node) && !ir_block_any(node->body, writes_variable, c->old)) {
        LIST_PUSH(c->b.job, f->waiting, (ir_node *)node);
        return;
    }
    for (size_t i = 0; node->block->depth == 0 && i < f->waiting.count; i++)
        if (!may_pass(node, f->waiting.items[i]))
            flush(f);
    c->b.where = node->where;
    ir_copy_node(c, node);
}

const ir_function *pass_fuse(optimiser *o, const ir_function *function) {
    fuser f = {.c = ir_copier_new(o->job, function, visit)};
    ir_copy_block(&f.c, function->body);
    flush(&f);
    return ir_end_function(&f.c.b);
}
