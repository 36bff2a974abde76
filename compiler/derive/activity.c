#include "compiler/backend/kernels/kernel.h"
#include "compiler/derive/derive.h"

typedef struct {
    const ir_function *function;
    bool *is_varied; /* Depends on an active argument. */
    bool *is_active; /* Is varied, and reaches a result. */
    bool changed;
} activity_analysis;

static bool carries_derivative(const ir_node *node, size_t position) {
    switch (node->op) {
    case IR_DETACH:
    case IR_FLOOR:
    case IR_CEIL:
    case IR_ROUND:
    case IR_TRUNC: return false;
    case IR_SLOPE: return position < 2;
    case IR_LOAD: return position == 0;
    case IR_STORE:
    case IR_ACCUMULATE: return position == 2;
    case IR_KERNEL: return node->detail.kernel->signature[position] == 'b';
    default: return ir_is_pure(node) && node->type == IR_REAL;
    }
}

static bool has_role(const activity_analysis *a, const ir_node *node, ir_role role) {
    return node->op == IR_ARGUMENT && node->type == IR_REAL &&
           a->function->arguments[node->detail.number].role == role;
}

static void set_buffer(activity_analysis *a, bool *flags, const ir_node *buffer) {
    a->changed |= !flags[buffer->id];
    flags[buffer->id] = true;
}

static void find_varied(void *context, ir_node *node) {
    activity_analysis *a = context;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        a->is_varied[operand->id] |= has_role(a, operand, IR_ACTIVE);
        a->is_varied[node->id] |= a->is_varied[operand->id] && carries_derivative(node, i);
    }
    for (size_t i = 0; a->is_varied[node->id] && i < node->operand_count; i++)
        if (ir_writes_operand(node, i) && node->operands[i]->type == IR_REAL)
            set_buffer(a, a->is_varied, node->operands[i]);
}

static bool find_active(activity_analysis *a, const ir_block *block) {
    bool any = false;
    IR_EACH_REVERSED (node, block) {
        bool *is_active = &a->is_active[node->id];
        for (size_t i = 0; i < node->operand_count; i++) {
            const ir_node *buffer = node->operands[i];
            if (!ir_writes_operand(node, i))
                continue;
            if (buffer->op == IR_ARGUMENT && a->is_varied[buffer->id])
                set_buffer(a, a->is_active, buffer);
            /* Even a passive store has a reverse: it hides the value that was there. */
            *is_active |=
                a->is_active[buffer->id] && (a->is_varied[node->id] || node->op != IR_ACCUMULATE);
        }
        if (node->other)
            *is_active |= find_active(a, node->other);
        if (node->body)
            *is_active |= find_active(a, node->body);
        for (size_t i = 0; *is_active && i < node->operand_count; i++) {
            const ir_node *operand = node->operands[i];
            if (!a->is_varied[operand->id] || !carries_derivative(node, i))
                continue;
            if (ir_is_buffer(operand))
                set_buffer(a, a->is_active, operand);
            a->is_active[operand->id] = true;
        }
        any |= *is_active;
    }
    return any;
}

const bool *activity_find(job *job, const ir_function *function) {
    activity_analysis a = {function, JOB_ARRAY(job, bool, function->node_count),
                           JOB_ARRAY(job, bool, function->node_count), false};
    do {
        a.changed = false;
        ir_walk(function->body, find_varied, &a);
    } while (a.changed);
    do {
        a.changed = false;
        find_active(&a, function->body);
    } while (a.changed);
    return a.is_active;
}
