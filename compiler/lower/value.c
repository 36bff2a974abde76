#include "compiler/lower/lowering.h"

#include "base/capacity.h"

#include <assert.h>
#include <string.h>

value *value_clone(lowering *l, const value *v) {
    value *clone = job_copy(l->job, v, 1, sizeof *v);
    if (v->kind == VALUE_TUPLE)
        clone->parts = job_copy(l->job, v->parts, v->part_count, sizeof(value *));
    return clone;
}

const value *value_of(lowering *l, ir_node *scalar) {
    value *v = JOB_NEW(l->job, value);
    v->kind = VALUE_SCALAR;
    v->type = scalar->type == IR_REAL ? IR_REAL : IR_INT;
    v->scalar = scalar;
    return v;
}

value *value_shape(lowering *l, const value *v) {
    value *shape = JOB_NEW(l->job, value);
    shape->kind = VALUE_VIEW;
    shape->type = v->type;
    shape->rank = v->rank;
    shape->is_matrix = v->is_matrix;
    memcpy(shape->extents, v->extents, sizeof v->extents);
    return shape;
}

value *value_shape_of_array(lowering *l, const value *element, ir_node *count) {
    if (element->rank == SHAPE_MAX_RANK)
        span_fail(l->job, l->b.where, "a value may have at most %d dimensions", SHAPE_MAX_RANK);
    value *array = element->kind == VALUE_TUPLE ? value_clone(l, element) : value_shape(l, element);
    for (size_t i = 0; i < array->part_count; i++)
        array->parts[i] = value_shape_of_array(l, element->parts[i], count);
    memcpy(array->extents + 1, element->extents, element->rank * sizeof(ir_node *));
    array->extents[0] = count;
    array->rank++;
    return array;
}

value *value_complex(lowering *l, const value *real, const value *imaginary) {
    value *pair = value_shape(l, real);
    pair->kind = VALUE_TUPLE;
    pair->is_complex = true;
    pair->part_count = 2;
    pair->parts = job_copy(l->job, (const value *[]){real, imaginary}, 2, sizeof(value *));
    return pair;
}

value *value_shape_of_type(lowering *l, ast_type type) {
    if (ast_is_complex(type.base)) {
        type.base = ast_real_base(type.base);
        const value *part = value_shape_of_type(l, type);
        return value_complex(l, part, part);
    }
    value *shape = JOB_NEW(l->job, value);
    shape->kind = type.base == TYPE_TUPLE ? VALUE_TUPLE : VALUE_VIEW;
    shape->type = value_type_of(type);
    shape->part_count = type.part_count;
    shape->parts = JOB_ARRAY(l->job, const value *, type.part_count);
    for (size_t i = 0; i < type.part_count; i++)
        shape->parts[i] = value_shape_of_type(l, type.parts[i]);
    for (int d = 0; d < ast_rank(type); d++)
        shape = value_shape_of_array(l, shape, ir_int(&l->b, 0));
    shape->is_matrix = type.base == TYPE_MATRIX;
    return shape;
}

static bool is_leaf(const value *v, bool splits_complex) {
    return v->kind != VALUE_TUPLE || (v->is_complex && !splits_complex);
}

static void gather_leaves(job *job, const value *v, bool splits_complex, value_list *leaves) {
    if (is_leaf(v, splits_complex))
        LIST_PUSH(job, *leaves, v);
    for (size_t i = 0; !is_leaf(v, splits_complex) && i < v->part_count; i++)
        gather_leaves(job, v->parts[i], splits_complex, leaves);
}

value_list value_leaves(lowering *l, const value *v) {
    value_list leaves = {0};
    gather_leaves(l->job, v, true, &leaves);
    return leaves;
}

value_list value_members(lowering *l, const value *v) {
    value_list members = {0};
    gather_leaves(l->job, v, false, &members);
    return members;
}

static const value *replace_leaves(lowering *l, const value *v, bool splits_complex,
                                   const value *const **next) {
    if (is_leaf(v, splits_complex))
        return *(*next)++;
    value *tuple = value_clone(l, v);
    for (size_t i = 0; i < v->part_count; i++)
        tuple->parts[i] = replace_leaves(l, v->parts[i], splits_complex, next);
    memcpy(tuple->extents, tuple->parts[0]->extents, v->rank * sizeof(ir_node *));
    return tuple;
}

const value *value_with_leaves(lowering *l, const value *v, const value *const *leaves) {
    return replace_leaves(l, v, true, &leaves);
}

const value *value_with_members(lowering *l, const value *v, const value *const *members) {
    return replace_leaves(l, v, false, &members);
}

static const value *map_parts(lowering *l, const value *v,
                              const value *(*change)(lowering *, const value *)) {
    value *tuple = value_clone(l, v);
    for (size_t i = 0; i < v->part_count; i++)
        tuple->parts[i] = change(l, v->parts[i]);
    return tuple;
}

ir_node *value_size(lowering *l, const value *v) {
    ir_node *size = v->rank ? v->extents[0] : ir_int(&l->b, 1);
    for (int d = 1; d < v->rank; d++)
        size = ir_binary(&l->b, IR_IMUL, size, v->extents[d]);
    return size;
}

/* The dimension that comes at this place when they are ordered from slowest to fastest. */
static int dimension_in_memory(const value *v, int place) {
    return v->is_matrix && place >= v->rank - 2 ? 2 * v->rank - 3 - place : place;
}

value *value_view(lowering *l, const value *shape, ir_node *buffer, ir_node *offset) {
    value *view = value_shape(l, shape);
    view->type = buffer->type;
    view->buffer = buffer;
    view->offset = offset;
    ir_node *stride = ir_int(&l->b, 1);
    for (int place = view->rank - 1; place >= 0; place--) {
        int d = dimension_in_memory(view, place);
        view->strides[d] = stride;
        if (place > 0)
            stride = ir_binary(&l->b, IR_IMUL, stride, view->extents[d]);
    }
    return view;
}

/* A shape that is certain to be refused becomes empty, so that nothing sets memory aside for it. */
static const value *emptied(lowering *l, const value *shape) {
    value *empty = value_shape(l, shape);
    empty->extents[0] = ir_int(&l->b, 0);
    return empty;
}

static const value *within_limit(lowering *l, const value *shape) {
    ir_node *size = shape->extents[0];
    for (int d = 1; d < shape->rank; d++) {
        size = ir_binary(&l->b, IR_IMUL, size, shape->extents[d]);
        ir_node *fits = ir_binary(&l->b, IR_ILE, size, ir_int(&l->b, VALUE_MOST_ELEMENTS));
        message_require(l, fits, RUN_FATAL, VALUES(size),
                        "a container of {} elements or more is too large; the limit is %d",
                        VALUE_MOST_ELEMENTS);
        if (ir_is_integer(fits, false))
            return emptied(l, shape);
    }
    if (shape->rank == 0 || capacity_holds(size->low))
        return shape;
    ir_node *most = ir_int(&l->b, capacity_of_container());
    message_require(l, ir_binary(&l->b, IR_ILE, size, most), RUN_FATAL, VALUES(size, most),
                    "a container would have {} elements, but the memory available allows it {}");
    return emptied(l, shape);
}

const value *value_new(lowering *l, const value *shape, ir_fill fill, const char *name) {
    if (shape->kind == VALUE_TUPLE) {
        value *tuple = value_clone(l, shape);
        for (size_t i = 0; i < shape->part_count; i++)
            tuple->parts[i] = value_new(l, shape->parts[i], fill, name);
        return tuple;
    }
    shape = within_limit(l, shape);
    ir_node *buffer = ir_alloc(&l->b, shape->type, value_size(l, shape), fill, name);
    return value_view(l, shape, buffer, ir_int(&l->b, 0));
}

const value *value_copy(lowering *l, const value *v, const char *name) {
    const value *copy = value_new(l, v, IR_FILL_NONE, name);
    value_store(l, copy, v);
    return copy;
}

bool value_same_node(const ir_node *x, const ir_node *y) {
    return x == y || (ir_is_constant(y) && ir_is_integer(x, y->detail.constant.integer));
}

bool value_is_dense(lowering *l, const value *v) {
    if (v->kind != VALUE_VIEW)
        return false;
    const value *dense = value_view(l, v, v->buffer, v->offset);
    for (int d = 0; d < v->rank; d++)
        if (!value_same_node(v->strides[d], dense->strides[d]) && !ir_is_integer(v->extents[d], 1))
            return false;
    return true;
}

const value *value_whole(lowering *l, const value *v) {
    if (value_is_dense(l, v) && ir_is_integer(v->offset, 0)) {
        ir_node *size = value_size(l, v);
        if (v->buffer->op == IR_ALLOC
                ? value_same_node(size, v->buffer->operands[0])
                : ir_is_integer(size, ir_buffer_size(l->b.function, v->buffer)))
            return v;
    }
    return value_copy(l, v, NULL);
}

static bool is_costly(const value *v) {
    if (v->kind == VALUE_GATHER)
        return is_costly(v->base);
    return v->kind == VALUE_MAP && (v->apply || is_costly(v->parts[0]));
}

const value *value_settle(lowering *l, const value *v) {
    if (v->kind == VALUE_TUPLE)
        return map_parts(l, v, value_settle);
    return is_costly(v) ? value_copy(l, v, NULL) : v;
}

static ir_node *address(lowering *l, const value *view, ir_node *const *at) {
    ir_node *index = view->offset;
    for (int place = 0; place < view->rank; place++) {
        int d = dimension_in_memory(view, place);
        ir_node *step = ir_binary(&l->b, IR_IMUL, at[d], view->strides[d]);
        index = ir_binary(&l->b, IR_IADD, index, step);
    }
    return index;
}

static void find_base_indices(lowering *l, const value *gather, ir_node *const *at,
                              ir_node **base_at) {
    for (int d = 0; d < gather->base->rank; d++) {
        selector s = gather->selectors[d];
        if (s.list) {
            ir_node *listed = ir_convert(&l->b, value_element(l, s.list, &at[s.from]), IR_INT);
            base_at[d] = ir_binary(&l->b, IR_ISUB, listed, ir_int(&l->b, 1));
        } else {
            base_at[d] = s.from < 0 ? s.start : ir_binary(&l->b, IR_IADD, s.start, at[s.from]);
        }
    }
}

static ir_node *mapped_element(lowering *l, const value *map, ir_node *const *at) {
    ir_node **operands = JOB_ARRAY(l->job, ir_node *, map->part_count);
    for (size_t i = 0; i < map->part_count; i++)
        operands[i] = value_element(l, map->parts[i], at);
    if (!map->apply)
        return ir_convert(&l->b, operands[0], IR_REAL);
    span where = function_point_at(l, map->where);
    const char *callee = l->callee;
    l->callee = map->callee;
    ir_node *element = map->apply(l, map->expression, operands);
    l->callee = callee;
    l->b.where = where;
    return element;
}

ir_node *value_element(lowering *l, const value *v, ir_node *const *at) {
    ir_node *base_at[SHAPE_MAX_RANK];
    switch (v->kind) {
    case VALUE_SCALAR: return v->scalar;
    case VALUE_VIEW: return ir_load(&l->b, v->buffer, address(l, v, at));
    case VALUE_MAP: return mapped_element(l, v, at);
    default:
        assert(v->kind == VALUE_GATHER);
        find_base_indices(l, v, at, base_at);
        return value_element(l, v->base, base_at);
    }
}

static ir_node *const NO_INDICES[SHAPE_MAX_RANK];

const value *value_read(lowering *l, const value *v) {
    if (v->rank > 0 || v->kind == VALUE_SCALAR)
        return v;
    if (v->kind == VALUE_TUPLE)
        return map_parts(l, v, value_read);
    return value_of(l, value_element(l, v, NO_INDICES));
}

ir_node *value_scalar(lowering *l, const value *v, ir_type type) {
    assert(v->rank == 0);
    return ir_convert(&l->b, value_element(l, v, NO_INDICES), type);
}

void value_put(lowering *l, const value *place, ir_node *const *at, ir_node *element) {
    if (place->kind == VALUE_GATHER) {
        ir_node *base_at[SHAPE_MAX_RANK];
        find_base_indices(l, place, at, base_at);
        value_put(l, place->base, base_at, element);
        return;
    }
    assert(place->kind == VALUE_VIEW);
    ir_store(&l->b, place->buffer, address(l, place, at), ir_convert(&l->b, element, place->type));
}

void value_store(lowering *l, const value *place, const value *v) {
    if (place->kind == VALUE_TUPLE) {
        for (size_t i = 0; i < place->part_count; i++)
            value_store(l, place->parts[i], v->parts[i]);
        return;
    }
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, place, place->rank, at);
    value_put(l, place, at, value_element(l, v, at));
    value_end_loops(l, place->rank);
}

void value_begin_loops(lowering *l, const value *v, int count, ir_node **at) {
    for (int place = 0; place < count; place++) {
        int d = count == v->rank ? dimension_in_memory(v, place) : place;
        at[d] = ir_begin_for(&l->b, v->extents[d]);
    }
}

void value_end_loops(lowering *l, int count) {
    for (int d = 0; d < count; d++)
        ir_end(&l->b);
}

bool value_is_known(const value *v) {
    bool is_known = true;
    for (size_t i = 0; i < v->part_count; i++)
        is_known &= value_is_known(v->parts[i]);
    switch (v->kind) {
    case VALUE_SCALAR: return v->scalar->is_known;
    case VALUE_VIEW: return v->buffer->is_known && v->offset->is_known;
    case VALUE_GATHER:
        for (int d = 0; d < v->base->rank; d++) {
            selector s = v->selectors[d];
            is_known &= s.list ? value_is_known(s.list) : s.start->is_known;
        }
        return is_known && value_is_known(v->base);
    default: return is_known;
    }
}

bool value_has_constant_extents(const value *v) {
    for (int d = 0; d < v->rank; d++)
        if (!ir_is_constant(v->extents[d]))
            return false;
    for (size_t i = 0; v->kind == VALUE_TUPLE && i < v->part_count; i++)
        if (!value_has_constant_extents(v->parts[i]))
            return false;
    return true;
}
