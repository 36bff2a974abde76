/* Loop-invariant code motion for whole statements, such as a Cholesky factorisation and the buffers
 * that it fills; the builder hoists only single values. A fixed point marks what varies by round.
 * The rest runs once before the loop, which must be known to run at least once. */
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

enum { MOST_LEVELS = 3 };

typedef struct {
    ir_copier c;
    const ir_usage *usage;
    const ir_node *loop;
    /* By id: the loop in which a statement, a value or a buffer changes from round to round. */
    const ir_node **varies_in;
    bool changed, has_hoisted;
} loop_hoister;

static bool varies(const loop_hoister *h, const ir_node *node) {
    return h->varies_in[node->id] == h->loop;
}

static void set_varies(loop_hoister *h, const ir_node *node) {
    h->changed |= !varies(h, node);
    h->varies_in[node->id] = h->loop;
}

static bool is_local(const loop_hoister *h, const ir_node *node) {
    return node->block->depth >= h->loop->body->depth;
}

static bool ties_to_round(const ir_node *node, const void *context) {
    const loop_hoister *h = context;
    for (size_t i = 0; i < node->operand_count; i++)
        if (varies(h, node->operands[i]) ||
            (ir_writes_operand(node, i) && !is_local(h, node->operands[i])) ||
            node->operands[i]->op == IR_FUNCTION)
            return true;
    return ir_has_ordered_effect(node) || node->op == IR_WHILE;
}

/* A buffer that a varying statement writes, or reads before it is finished, varies too. */
static void spread_to_buffers(void *context, ir_node *node) {
    loop_hoister *h = context;
    uint32_t position = h->usage[ir_holder_in(node, h->loop->body)->id].position;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *buffer = node->operands[i];
        if (ir_writes_operand(node, i) || (buffer->op == IR_ALLOC && is_local(h, buffer) &&
                                           h->usage[buffer->id].last_write > position))
            set_varies(h, buffer);
    }
}

/* Returns whether a loop, a branch or a kernel can leave. */
static bool classify(loop_hoister *h) {
    set_varies(h, h->loop->body->index);
    bool is_worthwhile;
    do {
        h->changed = is_worthwhile = false;
        IR_EACH (node, h->loop->body) {
            if (varies(h, node) || ties_to_round(node, h) ||
                (node->body && ir_block_any(node->body, ties_to_round, h)) ||
                (node->other && ir_block_any(node->other, ties_to_round, h))) {
                set_varies(h, node);
                ir_walk_node(node, spread_to_buffers, h);
            } else {
                is_worthwhile |= node->body || node->op == IR_KERNEL;
            }
        }
    } while (h->changed);
    return is_worthwhile;
}

static void visit(ir_copier *c, const ir_node *node) {
    loop_hoister *h = (loop_hoister *)c;
    h->loop = node;
    if (node->op != IR_FOR || node->operands[0]->low < 1 || !classify(h)) {
        ir_copy_node(c, node);
        return;
    }
    h->has_hoisted = true;
    ir_block first = {0}, each_round = {0};
    IR_EACH (statement, node->body) {
        ir_nodes *part = varies(h, statement) ? &each_round.nodes : &first.nodes;
        LIST_PUSH(c->b.job, *part, statement);
    }
    ir_copy_block(c, &first);
    c->b.where = node->where;
    c->copies[node->body->index->id] = ir_begin_for(&c->b, ir_copied(c, node->operands[0]));
    ir_copy_block(c, &each_round);
    ir_end(&c->b);
}

static bool is_nested_work(const ir_node *node) {
    return node->block->depth > 0 && (node->body || node->op == IR_KERNEL);
}

const ir_function *pass_hoist(optimiser *o, const ir_function *function) {
    for (int level = 0; level < MOST_LEVELS && ir_block_has(function->body, is_nested_work);
         level++) {
        loop_hoister h = {
            .c = ir_copier_new(o->job, function, visit),
            .usage = ir_find_usage(o->job, function),
            .varies_in = JOB_ARRAY(o->job, const ir_node *, function->node_count),
        };
        const ir_function *hoisted = ir_copy_function(&h.c);
        if (!h.has_hoisted)
            break;
        function = hoisted;
    }
    return function;
}
