/* Library functions that have no body: IR operations, special functions and kernels. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/backend/special/special.h"
#include "compiler/lower/lowering.h"

#include <string.h>

static const value *emit_operation(lowering *l, ir_op op, const value **arguments) {
    const ir_op_info *info = &ir_ops[op];
    ir_node *operands[COUNT_OF(info->operands)];
    for (int i = 0; i < info->arity; i++)
        operands[i] = value_scalar(l, arguments[i], info->operands[i]);
    return value_of(l, ir_emit(&l->b, op, info->result, (ir_detail){0}, operands, info->arity));
}

static const value *emit_special(lowering *l, const special_info *special, ast_type result,
                                 const value **arguments) {
    ir_node *operands[SPECIAL_MAX_ARITY];
    for (int i = 0; i < special->arity; i++)
        operands[i] = value_scalar(l, arguments[i], IR_REAL);
    ir_node *real = ir_emit(&l->b, special->pure ? IR_SPECIAL : IR_RANDOM, IR_REAL,
                            (ir_detail){.special = special}, operands, special->arity);
    return value_of(l, ir_convert(&l->b, real, value_type_of(result)));
}

static void emit_kernel(lowering *l, const kernel_info *kernel, const value **arguments) {
    size_t count = strlen(kernel->signature);
    ir_node **operands = JOB_ARRAY(l->job, ir_node *, count);
    for (size_t i = 0; i < count; i++) {
        char letter = kernel->signature[i];
        if (letter == 'r' || letter == 'i')
            operands[i] = value_scalar(l, arguments[i], letter == 'r' ? IR_REAL : IR_INT);
        else if (kernel_writes(letter))
            operands[i] = arguments[i]->buffer;
        else
            operands[i] = value_whole(l, arguments[i])->buffer;
    }
    ir_emit(&l->b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = kernel}, operands, count);
}

/* An output must be all of a variable, since the kernel overwrites its buffer. */
static bool suits_kernel(lowering *l, const kernel_info *kernel, const value **arguments,
                         size_t count) {
    bool suits = strlen(kernel->signature) == count;
    for (size_t i = 0; suits && i < count; i++)
        if (kernel_writes(kernel->signature[i]))
            suits = arguments[i]->kind == VALUE_VIEW && arguments[i]->writer == l->frame->number &&
                    value_whole(l, arguments[i]) == arguments[i];
    return suits;
}

const value *lower_primitive(lowering *l, const ast_function *function, const value **arguments) {
    const char *name = function->name + (function->name[0] == '_');
    size_t count = function->parameters.count;
    if (function->result.base == TYPE_VOID) {
        const kernel_info *kernel = kernel_find(name);
        if (kernel && suits_kernel(l, kernel, arguments, count)) {
            emit_kernel(l, kernel, arguments);
            return NULL;
        }
    }
    ir_op op = ir_op_find(name);
    if (op != IR_OP_COUNT && (size_t)ir_ops[op].arity == count)
        return emit_operation(l, op, arguments);
    const special_info *special = special_find(name);
    if (special && (size_t)special->arity == count)
        return emit_special(l, special, function->result, arguments);
    span_fail(l->job, l->b.where, "the library's '%s' does not match any primitive",
              function->name);
}
