/* Functions of shapes, and the primitives of docs/internals/library.md that lowering provides. */
#include "compiler/lower/processes.h"

/* A value of which only the extents are read. */
static const value *measured(lowering *l, const ast_expression *expression) {
    bool read_stand_in = l->read_stand_in;
    const value *v = lower_place(l, walk_unconverted(expression));
    if (value_has_constant_extents(v))
        l->read_stand_in = read_stand_in;
    return v;
}

static const value *list_extents(lowering *l, const value *v) {
    value shape = {.type = IR_INT, .rank = 1, .extents = {ir_int(&l->b, v->rank)}};
    if (value_has_constant_extents(v)) {
        ir_scalar *extents = JOB_BLOCK(l->job, ir_scalar, SHAPE_MAX_RANK);
        for (int d = 0; d < v->rank; d++)
            extents[d] = v->extents[d]->detail.constant;
        return evaluate_contents(l, &shape, extents, NULL);
    }
    const value *list = value_new(l, &shape, IR_FILL_NONE, NULL);
    for (int d = 0; d < v->rank; d++)
        value_put(l, list, VALUES(ir_int(&l->b, d)), v->extents[d]);
    return list;
}

static const value *measure(lowering *l, const ast_expression *expression) {
    ast_type type = expression->operands.items[0]->type;
    type.base = ast_real_base(type.base);
    const value *v = measured(l, expression->operands.items[0]);
    ir_node *one = ir_int(&l->b, 1);
    switch (expression->builtin) {
    case BUILTIN_SIZE: return value_of(l, type.depth ? v->extents[0] : value_size(l, v));
    case BUILTIN_ROWS: return value_of(l, type.base == TYPE_ROW_VECTOR ? one : v->extents[0]);
    case BUILTIN_COLS: return value_of(l, type.base == TYPE_VECTOR ? one : v->extents[v->rank - 1]);
    case BUILTIN_DIMS: return list_extents(l, v);
    default: return value_of(l, value_size(l, v));
    }
}

static const value *with_slopes(lowering *l, const ast_expression *expression) {
    ast_expression *const *operands = expression->operands.items;
    ir_node *result = lower_scalar(l, operands[0], IR_REAL);
    if (l->purpose != PURPOSE_DENSITY && l->purpose != PURPOSE_CALLBACK)
        return value_of(l, result);
    result = ir_unary(&l->b, IR_DETACH, result);
    for (size_t i = 1; i + 1 < expression->operands.count; i += 2) {
        ir_node *x = lower_scalar(l, operands[i], IR_REAL);
        if (!x->is_known && x->op != IR_TO_REAL && x->op != IR_DETACH)
            result =
                ir_ternary(&l->b, IR_SLOPE, result, x, lower_scalar(l, operands[i + 1], IR_REAL));
    }
    return value_of(l, result);
}

static const value *unset_like(lowering *l, const ast_expression *expression) {
    const value *shape = lower_expression(l, expression->operands.items[0]);
    if (expression->operands.count > 1) {
        ir_node *count = lower_scalar(l, expression->operands.items[1], IR_INT);
        count = lower_extent(l, count, expression->text);
        if (expression->builtin == BUILTIN_ARRAY_OF) {
            shape = value_shape_of_array(l, shape, count);
        } else {
            value_list leaves = value_leaves(l, shape);
            for (size_t i = 0; i < leaves.count; i++) {
                value *resized = value_shape(l, leaves.items[i]);
                resized->extents[0] = count;
                leaves.items[i] = resized;
            }
            shape = value_with_leaves(l, shape, leaves.items);
        }
    }
    return value_read(l, value_new(l, shape, IR_FILL_NAN, NULL));
}

static const value *target_so_far(lowering *l) {
    if (l->row && l->intercept)
        span_fail(l->job, l->b.where, "target() has no value when statements are taken one by one");
    if (!l->target)
        return value_of(l, ir_real(&l->b, 0));
    if (l->purpose == PURPOSE_CALLBACK)
        span_fail(l->job, l->b.where, "target() is not implemented within a recursive function");
    ir_node *zero = ir_int(&l->b, 0), *target = ir_load(&l->b, l->target, zero);
    return value_of(l, ir_binary(&l->b, IR_ADD, target, ir_load(&l->b, l->jacobian, zero)));
}

const value *lower_builtin(lowering *l, const ast_expression *expression) {
    ast_expression *const *operands = expression->operands.items;
    switch (expression->builtin) {
    case BUILTIN_TRANSPOSE: return value_transpose(l, lower_expression(l, operands[0]));
    case BUILTIN_GET_REAL: return lower_expression(l, operands[0])->parts[0];
    case BUILTIN_GET_IMAG: return lower_expression(l, operands[0])->parts[1];
    case BUILTIN_TO_COMPLEX: {
        const value **parts = lower_operands(l, expression);
        return complex_join(l, parts[0], parts[1]);
    }
    case BUILTIN_TARGET: return target_so_far(l);
    case BUILTIN_WITH_SLOPE: return with_slopes(l, expression);
    case BUILTIN_DETACH:
        return value_of(l, ir_unary(&l->b, IR_DETACH, lower_scalar(l, operands[0], IR_REAL)));
    case BUILTIN_IS_DATA:
        return value_of(l, ir_int(&l->b, value_is_known(lower_expression(l, operands[0]))));
    case BUILTIN_IS_TEXTBOOK: return value_of(l, ir_int(&l->b, l->unit->forms != NULL));
    case BUILTIN_IS_SYMBOLIC: return value_of(l, ir_int(&l->b, l->unit->is_symbolic));
    case BUILTIN_LIKE:
    case BUILTIN_ARRAY_OF: return unset_like(l, expression);
    case BUILTIN_CODES_AMONG: return process_codes_among(l, expression);
    case BUILTIN_FLAT: return value_flat(l, lower_expression(l, operands[0]));
    default: return measure(l, expression);
    }
}
