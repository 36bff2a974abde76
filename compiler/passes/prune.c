/* Dead code elimination. Liveness flows backwards from effects and from writes to arguments, to a
 * fixed point. That removes unused values, writes to unread buffers, term marks, and the values
 * that only a message would show. Checks stay. */
#include "compiler/passes/pass.h"

typedef struct {
    ir_copier c;
    bool *is_live;
    bool found_buffer; /* A newly live buffer revives writes that the sweep has already passed. */
    bool found_dead;
} pruner;

static size_t needed_operands(const ir_node *node) {
    return node->op == IR_CHECK ? 1 : node->operand_count;
}

static bool has_effect(const pruner *p, const ir_node *node) {
    IR_EACH_WRITTEN (buffer, node)
        if (buffer->op == IR_ARGUMENT || p->is_live[buffer->id])
            return true;
    switch (node->op) {
    case IR_KERNEL:
    case IR_CHECK:
    case IR_PRINT:
    case IR_RANDOM:
    case IR_PUSH:
    case IR_POP:
    case IR_RECORD: return true;
    default: return false;
    }
}

static bool mark_block(pruner *p, const ir_block *block) {
    bool any_live = false;
    IR_EACH_REVERSED (node, block) {
        bool is_live = p->is_live[node->id] || has_effect(p, node);
        if (node->other)
            is_live |= mark_block(p, node->other);
        if (node->body)
            is_live |= mark_block(p, node->body);
        p->is_live[node->id] = is_live;
        p->found_dead |= !is_live || needed_operands(node) < node->operand_count;
        for (size_t i = 0; is_live && i < needed_operands(node); i++) {
            const ir_node *operand = node->operands[i];
            bool may_be_written_later =
                operand->op == IR_ALLOC && (operand->block != block || node->body);
            p->found_buffer |= may_be_written_later && !p->is_live[operand->id];
            p->is_live[operand->id] = true;
        }
        any_live |= is_live;
    }
    return any_live;
}

static void visit(ir_copier *c, const ir_node *node) {
    static const char *const pieces[] = {"a check failed"};
    static const ir_message plain[] = {[RUN_REJECT] = {pieces, RUN_REJECT, false},
                                       [RUN_FATAL] = {pieces, RUN_FATAL, false},
                                       [RUN_UNDEFINED] = {pieces, RUN_UNDEFINED, false}};
    if (!((pruner *)c)->is_live[node->id])
        return;
    if (needed_operands(node) == node->operand_count)
        ir_copy_node(c, node);
    else
        ir_check(&c->b, ir_copied(c, node->operands[0]), &plain[node->detail.message->failure],
                 NULL, 0);
}

const ir_function *pass_prune(optimiser *o, const ir_function *function) {
    pruner p = {.is_live = JOB_ARRAY(o->job, bool, function->node_count)};
    do {
        p.found_buffer = p.found_dead = false;
        mark_block(&p, function->body);
    } while (p.found_buffer);
    if (!p.found_dead)
        return function;
    p.c = ir_copier_new(o->job, function, visit);
    return ir_copy_function(&p.c);
}
