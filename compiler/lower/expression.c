/* Lowers expressions, by dispatch on their kind. */
#include "compiler/lower/lowering.h"

#include <assert.h>

const value **lower_operands(lowering *l, const ast_expression *expression) {
    const value **operands = JOB_ARRAY(l->job, const value *, expression->operands.count);
    for (size_t i = 0; i < expression->operands.count; i++)
        operands[i] = lower_expression(l, expression->operands.items[i]);
    return operands;
}

ir_node *lower_scalar(lowering *l, const ast_expression *expression, ir_type type) {
    return value_scalar(l, lower_expression(l, expression), type);
}

static const value *convert(lowering *l, const value *v, ast_type type) {
    if (ast_is_complex(type.base))
        return v->is_complex ? v : complex_promote(l, value_as_reals(l, v));
    if (v->is_matrix && type.base == TYPE_VECTOR) {
        value *rows = value_clone(l, v);
        rows->is_matrix = false;
        return rows;
    }
    if (v->kind != VALUE_TUPLE)
        return type.base == TYPE_INT ? v : value_as_reals(l, v);
    value *tuple = value_clone(l, v);
    for (size_t i = 0; i < v->part_count; i++)
        tuple->parts[i] = convert(l, v->parts[i], type.parts[i]);
    return tuple;
}

static const value *find_label(lowering *l, const ast_expression *expression) {
    const label_set *set = binding_labels(l->unit, expression->variable);
    size_t place = text_place(expression->text, set->labels, set->count);
    if (place < set->count)
        return value_of(l, ir_int(&l->b, (int64_t)place + 1));
    enum { MOST_LISTED = 10 };
    text hint = {0};
    const char *nearest = text_nearest(expression->text, set->labels, set->count);
    if (nearest)
        text_append(l->job, &hint, "\ndid you mean \"%s\"?", nearest);
    for (size_t i = 0; !nearest && i < MIN(set->count, MOST_LISTED); i++)
        text_append(l->job, &hint, "%s\"%s\"", i ? ", " : "\nits labels include ", set->labels[i]);
    span_fail(l->job, l->b.where, "'%s' has no label \"%s\"%s", expression->variable->name,
              expression->text, text_string(&hint));
}

static const value *make_tuple(lowering *l, const ast_expression *expression,
                               const value *(*lower)(lowering *, const ast_expression *)) {
    value *tuple = JOB_NEW(l->job, value);
    tuple->kind = VALUE_TUPLE;
    tuple->part_count = expression->operands.count;
    tuple->parts = JOB_ARRAY(l->job, const value *, tuple->part_count);
    for (size_t i = 0; i < tuple->part_count; i++)
        tuple->parts[i] = lower(l, expression->operands.items[i]);
    return tuple;
}

static bool is_literal(const value *v) {
    if (v->kind == VALUE_SCALAR)
        return ir_is_constant(v->scalar);
    return v->kind == VALUE_VIEW && v->rank == 1 && v->buffer->op == IR_DATA &&
           ir_is_constant(v->offset) && ir_is_constant(v->extents[0]) &&
           ir_is_integer(v->strides[0], 1) && v->extents[0]->low <= 1024;
}

/* A table that is written out in the program becomes known contents. Returns NULL for others. */
static const value *join_literals(lowering *l, const value *shape, const value **items,
                                  size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!is_literal(items[i]) ||
            (items[i]->rank && !value_same_node(items[i]->extents[0], items[0]->extents[0])))
            return NULL;
    size_t width = items[0]->rank ? value_count_of(items[0]->extents[0]) : 1;
    ir_scalar *contents = JOB_BLOCK(l->job, ir_scalar, count * width + 1);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < width; k++)
            contents[shape->is_matrix ? k * count + i : i * width + k] =
                evaluate_element(items[i], k);
    return evaluate_contents(l, shape, contents, NULL);
}

static const value *join_items(lowering *l, const value **items, size_t count, bool is_matrix) {
    if (items[0]->is_complex) {
        const value **column = JOB_ARRAY(l->job, const value *, count), *parts[2];
        for (size_t part = 0; part < COUNT_OF(parts); part++) {
            for (size_t i = 0; i < count; i++)
                column[i] = items[i]->parts[part];
            parts[part] = join_items(l, column, count, is_matrix);
        }
        return value_complex(l, parts[0], parts[1]);
    }
    value *shape = value_shape_of_array(l, items[0], ir_int(&l->b, (int64_t)count));
    shape->is_matrix = is_matrix;
    const value *joined = join_literals(l, shape, items, count);
    if (joined)
        return joined;
    joined = value_new(l, shape, IR_FILL_NONE, NULL);
    for (size_t i = 0; i < count; i++) {
        const value *place = value_at(l, joined, VALUES(ir_int(&l->b, (int64_t)i)), 1);
        value_match_all(l, place, items[i], "the first item", "a later one");
        value_store(l, place, items[i]);
    }
    return joined;
}

static const value *join(lowering *l, const ast_expression *expression) {
    if (expression->operands.count == 0)
        return value_new(l, value_shape_of_type(l, expression->type), IR_FILL_NONE, NULL);
    return join_items(l, lower_operands(l, expression), expression->operands.count,
                      ast_real_base(expression->type.base) == TYPE_MATRIX);
}

const value *lower_place(lowering *l, const ast_expression *expression) {
    switch (expression->kind) {
    case EXPRESSION_VARIABLE: return function_look_up(l, expression->variable);
    case EXPRESSION_PART:
        return lower_place(l, expression->operands.items[0])->parts[expression->integer];
    case EXPRESSION_TUPLE: return make_tuple(l, expression, lower_place);
    case EXPRESSION_INDEX: {
        const value *base = lower_place(l, expression->operands.items[0]);
        span before = function_point_at(l, expression->where);
        const value *place = lower_indices(l, base, expression);
        l->b.where = before;
        return place;
    }
    default: return lower_expression(l, expression);
    }
}

static const value *read_place(lowering *l, const ast_expression *expression) {
    if (expression->skips_blanks && l->unit->globals[expression->variable->slot].present)
        return l->unit->globals[expression->variable->slot].present;
    const ast_variable *root = l->purpose == PURPOSE_SCRATCH ? walk_root(expression) : NULL;
    root = expression->skips_blanks ? expression->variable : root;
    if (root && root->role == VARIABLE_DATA && l->unit->globals[root->slot].absence)
        job_fail(l->job, "%s", l->unit->globals[root->slot].absence);
    if (root && root->role == VARIABLE_DATA && l->unit->globals[root->slot].imputed)
        binding_refuse_blank(l, root, "its value is needed here, before any sampling");
    return value_read(l, lower_place(l, expression));
}

static const value *dispatch(lowering *l, const ast_expression *expression) {
    switch (expression->kind) {
    case EXPRESSION_INTEGER: return value_of(l, ir_int(&l->b, expression->integer));
    case EXPRESSION_REAL: return value_of(l, ir_real(&l->b, expression->real));
    case EXPRESSION_VARIABLE:
    case EXPRESSION_INDEX:
    case EXPRESSION_PART: return read_place(l, expression);
    case EXPRESSION_LABEL: return find_label(l, expression);
    case EXPRESSION_LEVELS:
        return value_of(
            l, ir_int(&l->b, (int64_t)binding_labels(l->unit, expression->variable)->count));
    case EXPRESSION_CONVERT:
        return convert(l, lower_expression(l, expression->operands.items[0]), expression->type);
    case EXPRESSION_OPERATOR: return lower_operator(l, expression);
    case EXPRESSION_CHOICE: return branch_choice(l, expression);
    case EXPRESSION_TUPLE: return make_tuple(l, expression, lower_expression);
    case EXPRESSION_ARRAY:
    case EXPRESSION_ROW: return join(l, expression);
    case EXPRESSION_CALL: return lower_call(l, expression);
    case EXPRESSION_BUILTIN: return lower_builtin(l, expression);
    default: assert(expression->kind == EXPRESSION_SOLVER); return lower_solver(l, expression);
    }
}

const value *lower_expression(lowering *l, const ast_expression *expression) {
    span before = function_point_at(l, expression->where);
    function_descend(l);
    l->b.function->keeps_zeros |= ast_is_complex(expression->type.base);
    const value *result = dispatch(l, expression);
    function_ascend(l);
    l->b.where = before;
    return result;
}
