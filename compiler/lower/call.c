/* Calls, which are inlined, and the loops that vectorise them. */
#include "compiler/lower/lowering.h"

#include <string.h>

static const value *inline_body(lowering *l, const ast_function *function, const value **arguments,
                                call_manner manner) {
    call_frame *callee = function_push_frame(l, function, function->slot_count);
    callee->manner = manner;
    for (size_t i = 0; i < function->parameters.count; i++)
        callee->slots[function->parameters.items[i]->slot] = value_settle(l, arguments[i]);
    lower_body(l, function->body);
    l->frame = callee->caller;
    if (callee->result || function->result.base == TYPE_VOID)
        return callee->result;
    return branch_take(l, &callee->results, function->result);
}

const value *call_inline(lowering *l, const ast_function *function, const value **arguments) {
    return inline_body(l, function, arguments, (call_manner){0});
}

const value *call_density(lowering *l, const ast_expression *call, const value **arguments,
                          bool is_tilde) {
    const ast_function *function = call->function;
    call_manner manner = unnormalised_manner(l, call, is_tilde);
    const char *before = l->callee;
    if (function_is_users(function))
        l->callee = NULL;
    else if (!before)
        l->callee = call->text;
    const value *result;
    if (!function->body)
        result = lower_primitive(l, function, arguments);
    else if (function->is_recursive && !recursion_can_inline(l, function))
        result = recursion_call(l, function, arguments);
    else
        result = inline_body(l, function, arguments, manner);
    result = unnormalised_result(l, call, manner, arguments, result);
    l->callee = before;
    return result;
}

const value *call_once(lowering *l, const ast_expression *call, const value **arguments) {
    return call_density(l, call, arguments, false);
}

static ir_node *call_on_scalars(lowering *l, const ast_expression *call, ir_node *const *operands) {
    const value **arguments = JOB_ARRAY(l->job, const value *, call->operands.count);
    for (size_t i = 0; i < call->operands.count; i++)
        arguments[i] = value_of(l, operands[i]);
    return call_once(l, call, arguments)->scalar;
}

static const char *argument_words(lowering *l, const ast_expression *call, size_t number) {
    const ast_expression *operand = walk_unconverted(call->operands.items[number]);
    if (operand->kind == EXPRESSION_VARIABLE && !l->callee)
        return job_format(l->job, "'%s'", operand->variable->name);
    return job_format(l->job, "argument %zu of %s", number + 1, call->text);
}

/* Checks that the mapped arguments are equally long, and returns that length. */
static ir_node *prepare_mapping(lowering *l, const ast_expression *call, const value **arguments) {
    size_t first = SIZE_MAX;
    ir_node *count = NULL;
    for (size_t i = 0; i < call->operands.count; i++) {
        if (!call->is_mapped[i]) {
            arguments[i] = value_settle(l, arguments[i]);
            continue;
        }
        if (count && !value_same_node(count, arguments[i]->extents[0]))
            value_match(l, arguments[first], arguments[i], 1, argument_words(l, call, first),
                        argument_words(l, call, i));
        if (!count || !ir_is_constant(count))
            count = arguments[i]->extents[0];
        first = MIN(first, i);
    }
    return count;
}

static ir_node *begin_elements(lowering *l, const ast_expression *call, const value **arguments,
                               ir_node *count) {
    ir_node *index = ir_begin_for(&l->b, count);
    for (size_t i = 0; i < call->operands.count; i++)
        if (call->is_mapped[i])
            arguments[i] = value_read(l, value_at(l, arguments[i], &index, 1));
    return index;
}

ir_node *call_begin_mapping(lowering *l, const ast_expression *call, const value **arguments) {
    return begin_elements(l, call, arguments, prepare_mapping(l, call, arguments));
}

static const value *reduce(lowering *l, const ast_expression *call, const value **arguments) {
    ir_builder *b = &l->b;
    ir_node *zero = ir_int(b, 0), *cell = ir_alloc(b, IR_REAL, ir_int(b, 1), IR_FILL_ZERO, NULL);
    if (call->map == MAP_PRODUCT)
        ir_store(b, cell, zero, ir_real(b, 1));
    call_begin_mapping(l, call, arguments);
    ir_node *term = value_scalar(l, call_once(l, call, arguments), IR_REAL);
    if (call->map == MAP_PRODUCT)
        ir_store(b, cell, zero, ir_binary(b, IR_MUL, ir_load(b, cell, zero), term));
    else
        ir_accumulate(b, cell, zero, term);
    ir_end(b);
    return value_of(l, ir_load(b, cell, zero));
}

/* The elements of the array have the extents of the first, which the loop alone may know. */
static const value *collect(lowering *l, const ast_expression *call, const value **arguments,
                            int depth) {
    if (depth == 0)
        return call_once(l, call, arguments);
    ir_node *count = prepare_mapping(l, call, arguments);
    ir_block *home = l->b.block;
    ir_node *index = begin_elements(l, call, arguments, count);
    const value *element = collect(l, call, arguments, depth - 1);
    for (int d = 0; d < element->rank; d++)
        if (!ir_is_constant(element->extents[d]) &&
            !ir_block_within(home, element->extents[d]->block))
            span_fail(l->job, l->b.where, "the size of each result of %s must be known beforehand",
                      call->text);
    ir_block *body = branch_move_to(l, home);
    const value *array = value_new(l, value_shape_of_array(l, element, count), IR_FILL_NONE, NULL);
    branch_move_to(l, body);
    value_store(l, value_at(l, array, &index, 1), element);
    ir_end(&l->b);
    return array;
}

const value *call_mapped(lowering *l, const ast_expression *call, const value **arguments) {
    switch (call->map) {
    case MAP_NONE: return call_once(l, call, arguments);
    case MAP_ELEMENTS: {
        bool has_complex = ast_is_complex(call->function->result.base);
        for (size_t i = 0; i < call->operands.count; i++)
            has_complex |= arguments[i]->is_complex;
        if (has_complex)
            return complex_call_by_element(l, call, arguments);
        /* The user's function may print or reject, so it runs for every element, now. */
        const value *mapped = value_map(l, call, call_on_scalars, arguments);
        return function_is_users(call->function) ? value_settle(l, mapped) : mapped;
    }
    case MAP_ARRAY:
        return collect(l, call, arguments, call->type.depth - call->function->result.depth);
    default: return reduce(l, call, arguments);
    }
}

const value *lower_call(lowering *l, const ast_expression *call) {
    const value **arguments = lower_operands(l, call);
    if (ast_is_complex(call->type.base) && !ast_is_complex(call->function->result.base))
        return complex_call_by_parts(l, call, arguments);
    return call_mapped(l, call, arguments);
}

const value *call_resolved(lowering *l, const ast_expression *call, const char *subject,
                           const value **arguments) {
    const char *before = l->callee;
    l->callee = subject;
    function_push_frame(l, NULL, 0)->slots = arguments;
    const value *result = lower_expression(l, call);
    l->frame = l->frame->caller;
    l->callee = before;
    return result;
}

const value *call_library_named(lowering *l, const char *name, const char *subject,
                                const ast_type *types, const value **arguments, size_t count) {
    const ast_expression *call =
        check_resolve_in(l->job, l->unit->options.checker, name, types, count, l->b.where);
    return call_resolved(l, call, subject, arguments);
}
