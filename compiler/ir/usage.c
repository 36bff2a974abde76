#include "compiler/ir/usage.h"

#include "compiler/ir/primitives.h"

#include <string.h>

static void count_uses(const ir_block *block, ir_usage *usage, uint32_t *position) {
    IR_EACH (node, block) {
        usage[node->id].position = ++*position;
        for (size_t i = 0; i < node->operand_count; i++) {
            ir_usage *operand = &usage[node->operands[i]->id];
            operand->uses++;
            if (!ir_writes_operand(node, i)) {
                operand->reads++;
                continue;
            }
            if (operand->writes++ == 0)
                operand->first_write = *position;
            operand->last_write = *position;
        }
        IR_EACH_INNER (inner, node)
            count_uses(inner, usage, position);
        usage[node->id].end = *position;
    }
}

const ir_usage *ir_find_usage(job *job, const ir_function *function) {
    ir_usage *usage = job_alloc_pooled(job, function->node_count, sizeof *usage);
    count_uses(function->body, usage, &(uint32_t){0});
    return usage;
}

bool ir_block_any(const ir_block *block, bool (*test)(const ir_node *, const void *),
                  const void *context) {
    IR_EACH (node, block)
        if (test(node, context) || (node->body && ir_block_any(node->body, test, context)) ||
            (node->other && ir_block_any(node->other, test, context)))
            return true;
    return false;
}

static bool passes(const ir_node *node, const void *test) {
    return (*(bool (*const *)(const ir_node *))test)(node);
}

bool ir_block_has(const ir_block *block, bool (*test)(const ir_node *)) {
    return ir_block_any(block, passes, (const void *)&test);
}

static bool touches(const ir_node *node, const ir_node *buffer, bool as_write) {
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i] == buffer && ir_writes_operand(node, i) == as_write)
            return true;
    return false;
}

static bool writes(const ir_node *node, const void *buffer) {
    return touches(node, buffer, true);
}

static bool reads(const ir_node *node, const void *buffer) {
    return touches(node, buffer, false);
}

bool ir_block_writes(const ir_block *block, const ir_node *buffer) {
    return ir_block_any(block, writes, buffer);
}

bool ir_block_reads(const ir_block *block, const ir_node *buffer) {
    return ir_block_any(block, reads, buffer);
}

const ir_node *ir_holder_in(const ir_node *node, const ir_block *ancestor) {
    while (node->block != ancestor)
        node = node->block->owner;
    return node;
}

bool ir_is_matrix_product(const ir_node *node) {
    return node->op == IR_KERNEL && strcmp(node->detail.kernel->name, "matrix_product") == 0;
}

uint32_t ir_statement_size(const ir_function *function, const ir_usage *usage,
                           const ir_node *node) {
    const ir_usage *statement = &usage[ir_holder_in(node, function->body)->id];
    return statement->end - statement->position + 1;
}
