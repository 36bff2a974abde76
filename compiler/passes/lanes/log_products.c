/* A sum of logarithms is the logarithm of a product, which needs only one call. This pass marks the
 * logarithms in vector loops that reach nothing but sums, and only through additions and
 * loop-invariant factors. By linearity, only their total matters. */
#include "compiler/backend/vector/lanes_plan.h"
#include "compiler/ir/copy.h"
#include "compiler/passes/lanes/lanes.h"

typedef struct {
    ir_copier copier;
    bool *is_seen; /* By the old node's id: whether its value in a single round matters. */
} pooler;

static bool only_sums(const pooler *p, const ir_node *loop, const ir_node *node, size_t position) {
    if (node->op == IR_ACCUMULATE)
        return position == 2 && !lanes_varies(loop, node->operands[1]);
    if (p->is_seen[node->id])
        return false;
    if (node->op == IR_MUL || (node->op == IR_DIV && position == 0))
        return !lanes_varies(loop, node->operands[1 - position]);
    return node->op == IR_ADD || node->op == IR_SUB || node->op == IR_NEG;
}

static bool is_long_loop(const ir_node *node) {
    return node && node->op == IR_FOR && node->detail.in_lanes && node->operands[0]->high > LANES;
}

static void visit(ir_copier *c, const ir_node *node) {
    pooler *p = (pooler *)c;
    if (is_long_loop(node))
        IR_EACH_REVERSED (inner, node->body)
            for (size_t i = 0; i < inner->operand_count; i++)
                p->is_seen[inner->operands[i]->id] |= !only_sums(p, node, inner, i);
    bool is_logarithm = node->op == IR_LOG || node->op == IR_LOG1P;
    if (!is_logarithm || !is_long_loop(node->block->owner) || p->is_seen[node->id]) {
        ir_copy_node(c, node);
        return;
    }
    ir_node *operand = ir_copied(c, node->operands[0]);
    ir_detail detail = {0};
    detail.is_pooled = operand->block == c->b.block;
    c->copies[node->id] = ir_emit(&c->b, node->op, IR_REAL, detail, &operand, 1);
}

const ir_function *lanes_pool(optimiser *o, const ir_function *function) {
    pooler p = {ir_copier_new(o->job, function, visit),
                JOB_ARRAY(o->job, bool, function->node_count)};
    return ir_copy_function(&p.copier);
}
