/* A kernel overwrites its outputs in full, so a buffer that one writes before anything else touches
 * it need not be filled. For a large matrix the fill costs as much as a pass of arithmetic. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/passes/pass.h"

typedef struct {
    ir_copier c;
    bool *is_touched, *is_overwritten; /* By id. */
    bool found_any;
} unfiller;

static bool is_output(const ir_node *node, size_t position) {
    return node->op == IR_KERNEL && node->detail.kernel->signature[position] == 'o';
}

static void note_uses(void *context, ir_node *node) {
    unfiller *u = context;
    for (size_t i = 0; i < node->operand_count; i++)
        if (!is_output(node, i))
            u->is_touched[node->operands[i]->id] = true;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *buffer = node->operands[i];
        if (!u->is_touched[buffer->id] && buffer->op == IR_ALLOC && buffer->block == node->block &&
            buffer->detail.fill != IR_FILL_NONE)
            u->found_any = u->is_overwritten[buffer->id] = true;
        u->is_touched[buffer->id] = true;
    }
}

static void visit(ir_copier *c, const ir_node *node) {
    if (((unfiller *)c)->is_overwritten[node->id])
        c->copies[node->id] =
            ir_alloc(&c->b, node->type, ir_copied(c, node->operands[0]), IR_FILL_NONE, node->name);
    else
        ir_copy_node(c, node);
}

const ir_function *pass_unfill(optimiser *o, const ir_function *function) {
    unfiller u = {.is_touched = JOB_ARRAY(o->job, bool, function->node_count),
                  .is_overwritten = JOB_ARRAY(o->job, bool, function->node_count)};
    ir_walk(function->body, note_uses, &u);
    if (!u.found_any)
        return function;
    u.c = ir_copier_new(o->job, function, visit);
    return ir_copy_function(&u.c);
}
