#include "compiler/ir/ir.h"

#include "compiler/ir/primitives.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#define IS_OPERAND(type) (IR_##type != IR_VOID)

const ir_op_info ir_ops[IR_OP_COUNT] = {
#define IR_ARITHMETIC(op, name, result, a, b, c, value)                                            \
    {#name,                                                                                        \
     IR_CLASS_ARITHMETIC,                                                                          \
     IS_OPERAND(a) + IS_OPERAND(b) + IS_OPERAND(c),                                                \
     IR_##result,                                                                                  \
     {IR_##a, IR_##b, IR_##c}},
#define IR_MATHS(op, name, arity) {#name, IR_CLASS_MATHS, arity, IR_REAL, {IR_REAL, IR_REAL}},
#define IR_OTHER(op, name) {#name, IR_CLASS_OTHER, 0, IR_VOID, {IR_VOID}},
#include "compiler/ir/ops.def"
};

#define TAKE_REAL(variable, i)                                                                     \
    const double variable __attribute__((unused)) = operands[i][row].real;
#define TAKE_INT(variable, i) const int64_t variable = operands[i][row].integer;
#define TAKE_BOOL TAKE_INT
#define TAKE_VOID(variable, i)
#define GIVE_REAL real
#define GIVE_INT integer
#define GIVE_BOOL integer
#define MATHS_OPERANDS_1 operands[0][row].real
#define MATHS_OPERANDS_2 operands[0][row].real, operands[1][row].real

static void fold_special(const special_info *special, const ir_scalar *const *operands,
                         size_t row_count, ir_scalar *results) {
    for (size_t row = 0; row < row_count; row++) {
        double reals[SPECIAL_MAX_ARITY];
        for (int i = 0; i < special->arity; i++)
            reals[i] = operands[i][row].real;
        results[row].real = special->pure(reals);
    }
}

void ir_fold_rows(ir_op op, ir_detail detail, const ir_scalar *const *operands, size_t row_count,
                  ir_scalar *results) {
    switch (op) {
#define IR_ARITHMETIC(op, name, result, first, second, third, value)                               \
    case IR_##op:                                                                                  \
        for (size_t row = 0; row < row_count; row++) {                                             \
            TAKE_##first(a, 0) TAKE_##second(b, 1) TAKE_##third(c, 2);                             \
            results[row].GIVE_##result = (value);                                                  \
        }                                                                                          \
        break;
#define IR_MATHS(op, name, arity)                                                                  \
    case IR_##op:                                                                                  \
        for (size_t row = 0; row < row_count; row++)                                               \
            results[row].real = name(MATHS_OPERANDS_##arity);                                      \
        break;
#include "compiler/ir/ops.def"
    default: assert(op == IR_SPECIAL); fold_special(detail.special, operands, row_count, results);
    }
}

ir_op ir_real_form(ir_op op) {
    switch (op) {
    case IR_IADD: return IR_ADD;
    case IR_ISUB: return IR_SUB;
    case IR_IMUL: return IR_MUL;
    case IR_IMIN: return IR_FMIN;
    case IR_IMAX: return IR_FMAX;
    case IR_ISELECT: return IR_SELECT;
    case IR_ILT: return IR_LT;
    case IR_ILE: return IR_LE;
    case IR_IEQ: return IR_EQ;
    default: return op;
    }
}

ir_scalar ir_fold(ir_op op, ir_detail detail, const ir_scalar *operands, size_t count) {
    const ir_scalar *rows[SPECIAL_MAX_ARITY];
    for (size_t i = 0; i < SPECIAL_MAX_ARITY; i++)
        rows[i] = &operands[i < count ? i : 0];
    ir_scalar result;
    ir_fold_rows(op, detail, rows, 1, &result);
    return result;
}

ir_op ir_op_find(const char *name) {
    for (ir_op op = 0; op < IR_OP_COUNT; op++)
        if (ir_ops[op].class != IR_CLASS_OTHER && strcmp(ir_ops[op].name, name) == 0)
            return op;
    return IR_OP_COUNT;
}

const ir_data *ir_data_new(job *job, ir_type type, const void *values, size_t count,
                           const char *name) {
    ir_data *data = JOB_NEW(job, ir_data);
    *data = (ir_data){.type = type, .count = count, .values = values, .name = name};
    if (type == IR_INT && count > 0) {
        data->low = data->high = data->values[0].integer;
        for (size_t i = 1; i < count; i++) {
            data->low = MIN(data->low, data->values[i].integer);
            data->high = MAX(data->high, data->values[i].integer);
        }
    }
    data->is_finite = true;
    for (size_t i = 0; type == IR_REAL && i < count; i++)
        data->is_finite &= isfinite(data->values[i].real) != 0;
    return data;
}

void ir_remove(ir_node *effect) {
    ir_nodes *nodes = &effect->block->nodes;
    size_t at = nodes->count - 1;
    while (nodes->items[at] != effect)
        at--;
    memmove(&nodes->items[at], &nodes->items[at + 1], (--nodes->count - at) * sizeof(ir_node *));
}

bool ir_is_read_only(const ir_function *function, const ir_node *buffer) {
    if (buffer->op != IR_ARGUMENT)
        return buffer->op == IR_DATA;
    ir_role role = function->arguments[buffer->detail.number].role;
    return role == IR_INPUT || role == IR_ACTIVE;
}

bool ir_is_sum(const ir_function *function, const ir_node *buffer) {
    return buffer->op == IR_ARGUMENT && function->arguments[buffer->detail.number].role == IR_SUM;
}

bool ir_is_density(const ir_function *function) {
    for (size_t i = 0; i < function->argument_count; i++)
        if (function->arguments[i].role == IR_SUM)
            return !function->is_callback;
    return false;
}

bool ir_has_ordered_effect(const ir_node *node) {
    if (node->op == IR_KERNEL || node->op == IR_ADJOINT)
        return node->detail.kernel->has_effects;
    return node->op == IR_RANDOM || node->op == IR_PRINT || node->op == IR_RECORD ||
           node->op == IR_PUSH || node->op == IR_POP;
}

bool ir_writes_operand(const ir_node *node, size_t position) {
    if (node->op != IR_KERNEL && node->op != IR_ADJOINT)
        return ir_is_write(node) && position == 0;
    const char *signature = node->detail.kernel->signature;
    if (node->op == IR_ADJOINT)
        return position >= strlen(signature) && node->operands[position]->op != IR_NONE;
    return kernel_writes(signature[position]);
}

int64_t ir_buffer_size(const ir_function *function, const ir_node *buffer) {
    if (buffer->op == IR_DATA)
        return (int64_t)buffer->detail.data->count;
    if (buffer->op == IR_ARGUMENT)
        return function->arguments[buffer->detail.number].size;
    const ir_node *size = buffer->operands[0];
    return ir_is_constant(size) ? MAX(size->detail.constant.integer, 0) : -1;
}

ir_scalar ir_fill_value(const ir_node *alloc) {
    if (alloc->detail.fill != IR_FILL_NAN)
        return (ir_scalar){0};
    return alloc->type == IR_REAL ? (ir_scalar){.real = NAN} : (ir_scalar){.integer = INT32_MIN};
}

bool ir_block_within(const ir_block *inner, const ir_block *outer) {
    while (inner->depth > outer->depth)
        inner = inner->parent;
    return inner == outer;
}

void ir_walk_node(ir_node *node, void (*visit)(void *, ir_node *), void *context) {
    visit(context, node);
    IR_EACH_INNER (inner, node)
        ir_walk(inner, visit, context);
}

void ir_walk(const ir_block *block, void (*visit)(void *, ir_node *), void *context) {
    IR_EACH (node, block)
        ir_walk_node(node, visit, context);
}
