#include "compiler/ir/copy.h"

#include <assert.h>

ir_copier ir_copier_new(job *job, const ir_function *old,
                        void (*visit)(ir_copier *c, const ir_node *node)) {
    return (ir_copier){
        .b = ir_begin_from(job, old, old->name, old->arguments, old->argument_count),
        .old = old,
        .copies = job_alloc_pooled(job, old->node_count, sizeof(ir_node *)),
        .visit = visit ? visit : ir_copy_node,
    };
}

ir_node *ir_copied(ir_copier *c, const ir_node *old) {
    if (!c->copies[old->id] && ir_is_leaf(old))
        c->copies[old->id] = ir_emit(&c->b, old->op, old->type, old->detail, NULL, 0);
    assert(c->copies[old->id]);
    return c->copies[old->id];
}

ir_node *ir_emit_like(ir_builder *b, const ir_node *old, ir_node *const *operands, size_t count) {
    ir_node *copy = ir_emit(b, old->op, old->type, old->detail, operands, count);
    if (copy && !copy->name && !ir_is_leaf(copy))
        copy->name = old->name;
    return copy;
}

static void copy_for(ir_copier *c, const ir_node *node) {
    ir_node *count = ir_copied(c, node->operands[0]);
    if (count->high <= 0)
        return;
    if (ir_is_integer(count, 1) && !node->detail.in_lanes) {
        c->copies[node->body->index->id] = ir_int(&c->b, 0);
        ir_copy_block(c, node->body);
        return;
    }
    c->copies[node->body->index->id] = ir_begin_for(&c->b, count);
    c->b.block->owner->detail = node->detail;
    ir_copy_block(c, node->body);
    ir_end(&c->b);
}

static void copy_if(ir_copier *c, const ir_node *node) {
    ir_node *condition = ir_copied(c, node->operands[0]);
    if (ir_is_constant(condition)) {
        ir_copy_block(c, ir_is_integer(condition, true) ? node->body : node->other);
        return;
    }
    ir_begin_if(&c->b, condition);
    ir_copy_block(c, node->body);
    ir_begin_else(&c->b);
    ir_copy_block(c, node->other);
    ir_end(&c->b);
}

void ir_copy_node(ir_copier *c, const ir_node *node) {
    if (node->op == IR_FOR) {
        copy_for(c, node);
    } else if (node->op == IR_IF) {
        copy_if(c, node);
    } else if (node->op == IR_WHILE) {
        ir_begin_while(&c->b, ir_copied(c, node->operands[0]));
        ir_copy_block(c, node->body);
        ir_end(&c->b);
    } else {
        ir_node *few[4];
        size_t count = node->operand_count;
        ir_node **operands = count <= COUNT_OF(few) ? few : JOB_ARRAY(c->b.job, ir_node *, count);
        for (size_t i = 0; i < count; i++)
            operands[i] = ir_copied(c, node->operands[i]);
        c->copies[node->id] = ir_emit_like(&c->b, node, operands, count);
    }
}

void ir_copy_block(ir_copier *c, const ir_block *block) {
    IR_EACH (node, block) {
        c->b.where = node->where;
        c->visit(c, node);
    }
}

ir_function *ir_copy_function(ir_copier *c) {
    ir_copy_block(c, c->old->body);
    return ir_end_function(&c->b);
}
