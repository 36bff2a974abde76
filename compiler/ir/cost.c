#include "compiler/ir/cost.h"

#include <math.h>

enum {
    COSTLY_OPERATION = 20,
    LANE_SPEEDUP = 4,
    UNKNOWN_COUNT = 10, /* Of rounds, or of a buffer's elements. */
    MOST_TRUSTED_BOUND = 1000000,
    CALLBACK_CALLS = 300,
};

static double block_cost(const ir_program *program, const ir_function *function,
                         const ir_block *block);

static double rounds_of(const ir_node *count) {
    if (ir_is_constant(count))
        return fmax((double)count->high, 0);
    return count->high > MOST_TRUSTED_BOUND
               ? UNKNOWN_COUNT
               : (fmax((double)count->low, 0) + (double)count->high) / 2;
}

/* With no program, callbacks count for nothing, which is how recursion ends. */
static double kernel_cost(const ir_program *program, const ir_function *function,
                          const ir_node *node) {
    double cost = COSTLY_OPERATION;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        if (operand->op == IR_FUNCTION && program) {
            const ir_function *callback = program->entries.items[operand->detail.number].function;
            cost += CALLBACK_CALLS * block_cost(NULL, callback, callback->body);
        } else if (ir_is_buffer(operand)) {
            int64_t size = ir_buffer_size(function, operand);
            cost += size < 0 ? UNKNOWN_COUNT : (double)size;
        }
    }
    return cost;
}

static double node_cost(const ir_program *program, const ir_function *function,
                        const ir_node *node) {
    double body = node->body ? block_cost(program, function, node->body) : 0;
    switch (node->op) {
    case IR_FOR:
        return rounds_of(node->operands[0]) * body / (node->detail.in_lanes ? LANE_SPEEDUP : 1);
    case IR_WHILE: return UNKNOWN_COUNT * body;
    case IR_IF: return 1 + (body + block_cost(program, function, node->other)) / 2;
    case IR_KERNEL:
    case IR_ADJOINT: return kernel_cost(program, function, node);
    default: return ir_is_costly(node) ? COSTLY_OPERATION : 1;
    }
}

static double block_cost(const ir_program *program, const ir_function *function,
                         const ir_block *block) {
    double cost = 0;
    IR_EACH (node, block)
        cost += node_cost(program, function, node);
    return cost;
}

double ir_function_cost(const ir_program *program, const ir_function *function) {
    return block_cost(program, function, function->body);
}
