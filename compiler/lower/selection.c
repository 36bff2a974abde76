/* Views and lazy maps of other values, which copy nothing, and tests of matching and overlap. */
#include "compiler/lower/lowering.h"

#include <string.h>

/* Extends a selection over the dimensions that it leaves alone. */
static selection completed(lowering *l, const value *v, selection all) {
    for (; all.count < v->rank; all.count++) {
        all.of[all.count] = (selector){.from = all.rank, .start = ir_int(&l->b, 0)};
        all.extents[all.rank++] = v->extents[all.count];
    }
    return all;
}

static void narrow_view(lowering *l, value *result, const value *view, const selection *all) {
    result->buffer = view->buffer;
    result->writer = view->writer;
    result->offset = view->offset;
    for (int d = 0; d < view->rank; d++) {
        ir_node *skipped = ir_binary(&l->b, IR_IMUL, all->of[d].start, view->strides[d]);
        result->offset = ir_binary(&l->b, IR_IADD, result->offset, skipped);
        if (all->of[d].from >= 0)
            result->strides[all->of[d].from] = view->strides[d];
    }
}

static bool keeps_matrix(const value *v, const selection *all) {
    if (!v->is_matrix)
        return false;
    int rows = all->of[v->rank - 2].from, columns = all->of[v->rank - 1].from;
    return rows != columns && MIN(rows, columns) >= MAX(all->rank - 2, 0);
}

const value *value_select(lowering *l, const value *v, const selection *chosen) {
    selection all = completed(l, v, *chosen);
    value *result = v->kind == VALUE_TUPLE ? value_clone(l, v) : value_shape(l, v);
    result->rank = all.rank;
    result->is_matrix = keeps_matrix(v, &all);
    memcpy(result->extents, all.extents, sizeof all.extents);
    bool has_list = false;
    for (int d = 0; d < v->rank; d++)
        has_list |= all.of[d].list != NULL;
    if (v->kind == VALUE_TUPLE) {
        for (size_t i = 0; i < v->part_count; i++)
            result->parts[i] = value_select(l, v->parts[i], chosen);
    } else if (v->kind == VALUE_VIEW && !has_list) {
        narrow_view(l, result, v, &all);
    } else {
        result->kind = VALUE_GATHER;
        result->base = has_list ? value_settle(l, v) : v;
        result->selectors = job_copy(l->job, all.of, v->rank, sizeof(selector));
    }
    return result;
}

const value *value_at(lowering *l, const value *v, ir_node *const *at, int count) {
    selection chosen = {.count = count};
    for (int d = 0; d < count; d++)
        chosen.of[d] = (selector){.from = -1, .start = at[d]};
    return count ? value_select(l, v, &chosen) : v;
}

const value *value_slice(lowering *l, const value *v, ir_node *start, ir_node *count) {
    selection chosen = {.count = 1, .rank = 1, .of = {{.start = start}}, .extents = {count}};
    return value_select(l, v, &chosen);
}

const value *value_transpose(lowering *l, const value *v) {
    if (!v->is_matrix)
        return v;
    ir_node *zero = ir_int(&l->b, 0);
    selection swapped = {
        .count = 2,
        .rank = 2,
        .of = {{.from = 1, .start = zero}, {.from = 0, .start = zero}},
        .extents = {v->extents[1], v->extents[0]},
    };
    return value_select(l, v, &swapped);
}

const value *value_flat(lowering *l, const value *v) {
    if (v->rank == 1)
        return v;
    if (!value_is_dense(l, v))
        v = value_copy(l, v, NULL);
    value line = {.type = v->type, .rank = 1, .extents = {value_size(l, v)}};
    value *flat = value_view(l, &line, v->buffer, v->offset);
    flat->writer = v->writer;
    return flat;
}

const value *value_as_reals(lowering *l, const value *v) {
    if (v->type == IR_REAL)
        return v;
    if (v->rank == 0)
        return value_of(l, value_scalar(l, v, IR_REAL));
    value *map = value_shape(l, v);
    map->kind = VALUE_MAP;
    map->type = IR_REAL;
    map->parts = job_copy(l->job, &v, 1, sizeof(value *));
    map->part_count = 1;
    return map;
}

const value *value_spread(lowering *l, const value *scalar, const value *shape) {
    if (shape->rank == 0)
        return scalar;
    value *spread = value_shape(l, shape);
    spread->kind = VALUE_GATHER;
    spread->type = scalar->type;
    spread->base = scalar;
    return spread;
}

const value *value_map(lowering *l, const ast_expression *expression, element_function *apply,
                       const value **operands) {
    size_t count = expression->operands.count;
    value *map = NULL;
    for (size_t i = 0; i < count; i++) {
        if (operands[i]->rank == 0)
            continue;
        if (map)
            value_match(l, map, operands[i], map->rank, "one operand", "another");
        if (!map || !value_has_constant_extents(map))
            map = value_shape(l, operands[i]);
    }
    if (!map) {
        ir_node **scalars = JOB_ARRAY(l->job, ir_node *, count);
        for (size_t i = 0; i < count; i++)
            scalars[i] = operands[i]->scalar;
        return value_of(l, apply(l, expression, scalars));
    }
    map->kind = VALUE_MAP;
    map->type = value_type_of(expression->type);
    map->is_matrix = ast_real_base(expression->type.base) == TYPE_MATRIX;
    map->parts = operands;
    map->part_count = count;
    map->apply = apply;
    map->expression = expression;
    map->where = l->b.where;
    map->callee = l->callee;
    return map;
}

static const char *unit_of_dimension(const value *v, int d) {
    if (v->is_matrix && d >= v->rank - 2)
        return d == v->rank - 2 ? "rows" : "columns";
    return d == 0 ? "elements" : "elements in an inner dimension";
}

void value_match(lowering *l, const value *x, const value *y, int count, const char *x_words,
                 const char *y_words) {
    for (int d = 0; d < count; d++) {
        ir_node *agree = ir_binary(&l->b, IR_IEQ, x->extents[d], y->extents[d]);
        /* An empty array has no elements whose extents could differ. */
        int arrays = MIN(d, x->rank - 2 * x->is_matrix);
        for (int outer = 0; outer < arrays && !ir_is_integer(agree, true); outer++) {
            ir_node *is_empty = ir_binary(&l->b, IR_IEQ, x->extents[outer], ir_int(&l->b, 0));
            agree = ir_binary(&l->b, IR_OR, agree, is_empty);
        }
        message_require(l, agree, RUN_FATAL, VALUES(x->extents[d], y->extents[d]),
                        "the sizes differ: %s has {} %s, but %s has {}", x_words,
                        unit_of_dimension(x, d), y_words);
    }
}

void value_match_all(lowering *l, const value *x, const value *y, const char *x_words,
                     const char *y_words) {
    if (x->kind != VALUE_TUPLE)
        value_match(l, x, y, x->rank, x_words, y_words);
    for (size_t i = 0; x->kind == VALUE_TUPLE && i < x->part_count; i++)
        value_match_all(l, x->parts[i], y->parts[i], x_words, y_words);
}

static bool is_same_view(const value *x, const value *y) {
    bool is_same = y->kind == VALUE_VIEW && x->rank == y->rank && x->offset == y->offset;
    for (int d = 0; is_same && d < x->rank; d++)
        is_same = x->strides[d] == y->strides[d];
    return is_same;
}

/* Reading is harmless where each element comes from the very place that it goes to. */
static bool reads(const value *v, const ir_node *buffer, const value *in_step) {
    if (v->kind == VALUE_VIEW)
        return v->buffer == buffer && !(in_step && is_same_view(v, in_step));
    bool is_read = v->kind == VALUE_GATHER && reads(v->base, buffer, NULL);
    for (int d = 0; v->kind == VALUE_GATHER && d < v->base->rank; d++)
        is_read |= v->selectors[d].list && reads(v->selectors[d].list, buffer, NULL);
    for (size_t i = 0; i < v->part_count; i++)
        is_read |= reads(v->parts[i], buffer, v->kind == VALUE_MAP ? in_step : NULL);
    return is_read;
}

bool value_overlaps(const value *v, const value *place) {
    if (place->kind == VALUE_TUPLE) {
        for (size_t i = 0; i < place->part_count; i++)
            if (value_overlaps(v, place->parts[i]))
                return true;
        return false;
    }
    const value *view = place;
    while (view->kind == VALUE_GATHER)
        view = view->base;
    return reads(v, view->buffer, place);
}
