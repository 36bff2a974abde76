/* A recursive function is inlined for as long as constants decide whether it goes on. Otherwise it
 * becomes an IR function, which takes packed arguments and spills its result. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/lower/lowering.h"

enum { MOST_INLINED_RECURSIONS = 64 };

/* The operands of the kernel. The first four are the function's arguments. After the result's
 * tokens come what the call adds to the target and to the Jacobian. */
enum { REALS, INTEGERS, TOKENS, EXTENTS, FUNCTION, OPERAND_COUNT };
enum { ARGUMENT_COUNT = FUNCTION, SUM_COUNT = 2 };

static run_status call(machine *machine, const kernel_operand *x) {
    void *arguments[] = {x[REALS].reals, x[INTEGERS].integers, x[TOKENS].reals,
                         x[EXTENTS].integers};
    return machine_call(machine, (size_t)x[FUNCTION].integer, arguments);
}

static run_status call_adjoint(machine *machine, const kernel_operand *x, double *const *adjoints) {
    if (!adjoints[0])
        return RUN_OK;
    void *arguments[] = {x[REALS].reals,      x[INTEGERS].integers, x[TOKENS].reals,
                         x[EXTENTS].integers, adjoints[0],          adjoints[1]};
    return machine_call_derivative(machine, (size_t)x[FUNCTION].integer, arguments);
}

static const kernel_info CALL = {"call", "bBoOf", call, call_adjoint, .has_effects = true};

bool recursion_can_inline(lowering *l, const ast_function *function) {
    const call_frame *outer = l->frame;
    while (outer && outer->function != function)
        outer = outer->caller;
    if (!outer)
        return true;
    return outer->results.home == l->b.block && l->inlined_recursions++ < MOST_INLINED_RECURSIONS;
}

static ir_node **sums_of(lowering *l, int number) {
    return number ? &l->jacobian : &l->target;
}

static void lower_callable(lowering *l, const ast_function *function, const pack_request *load,
                           spill_handle result) {
    ir_builder *b = &l->b;
    ir_node *reals = ir_argument_buffer(b, REALS);
    const value **arguments =
        packing_unpack(l, load, VALUES(reals, reals, ir_argument_buffer(b, INTEGERS)));
    for (int i = 0; i < SUM_COUNT; i++)
        *sums_of(l, i) = ir_alloc(b, IR_REAL, ir_int(b, 1), IR_FILL_ZERO, NULL);
    l->inlined_recursions = MOST_INLINED_RECURSIONS;
    const value *v = call_inline(l, function, arguments);
    result.tokens = ir_argument_buffer(b, TOKENS);
    result.extents = ir_argument_buffer(b, EXTENTS);
    int64_t first_sum = ir_buffer_size(b->function, result.tokens) - SUM_COUNT;
    for (int i = 0; i < SUM_COUNT; i++)
        ir_store(b, result.tokens, ir_int(b, first_sum + i),
                 ir_load(b, *sums_of(l, i), ir_int(b, 0)));
    if (v)
        spill_put(l, result, v);
    function_end(l, true);
}

static callable find_callable(lowering *caller, const ast_function *function,
                              const pack_request *load, spill_handle result) {
    assembly *all = caller->assembly;
    for (size_t i = 0; i < all->callables.count; i++)
        if (all->callables.items[i].function == function)
            return all->callables.items[i];
    ir_argument arguments[ARGUMENT_COUNT] = {
        {"reals", IR_REAL, IR_ACTIVE, -1},
        {"integers", IR_INT, IR_INPUT, -1},
        {"tokens", IR_REAL, IR_OUTPUT, result.tokens->operands[0]->low},
        {"extents", IR_INT, IR_OUTPUT, result.extents->operands[0]->low},
    };
    lowering *l =
        function_begin(caller->unit, all, PURPOSE_CALLBACK, "recursive", arguments, ARGUMENT_COUNT);
    l->b.where = caller->b.where;
    l->callee = caller->callee;
    callable made = {function, l->number, result.first_spill};
    LIST_PUSH(l->job, all->callables, made);
    lower_callable(l, function, load, result);
    return made;
}

const value *recursion_call(lowering *l, const ast_function *function, const value **arguments) {
    ir_builder *b = &l->b;
    pack_request load = {.values = arguments, .count = function->parameters.count};
    pack packed = packing_pack(l, &load);
    bool has_result = function->result.base != TYPE_VOID;
    spill_handle result =
        spill_new(l, has_result ? value_shape_of_type(l, function->result) : NULL, SUM_COUNT);
    callable callee = find_callable(l, function, &load, result);
    result.first_spill = callee.first_spill;
    ir_node *number =
        ir_emit(b, IR_FUNCTION, IR_INT, (ir_detail){.number = callee.number}, NULL, 0);
    ir_node *x[OPERAND_COUNT] = {packed.buffers[PACK_ACTIVE], packed.buffers[PACK_INTEGERS],
                                 result.tokens, result.extents, number};
    ir_emit(b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = &CALL}, x, OPERAND_COUNT);
    int64_t first_sum = ir_buffer_size(b->function, result.tokens) - SUM_COUNT;
    for (int i = 0; l->target && function_ends_in(function, SUFFIX_TARGET) && i < SUM_COUNT; i++)
        ir_accumulate(b, *sums_of(l, i), ir_int(b, 0),
                      ir_load(b, result.tokens, ir_int(b, first_sum + i)));
    return has_result ? spill_take(l, result) : NULL;
}
