/* Transforms between a parameter and its unconstrained values. The library has the formulas. */
#include "compiler/lower/lowering.h"

#include <math.h>
#include <string.h>

static const ast_type REAL = {.base = TYPE_REAL}, INTEGER = {.base = TYPE_INT};

static int64_t one_fewer(int64_t count) {
    return MAX(count - 1, 0);
}

/* The shape of the unconstrained values of one element of the arrays. */
typedef struct {
    int rank;
    int64_t extents[2];
} free_shape;

static free_shape find_free_shape(const ast_layout *layout, const value *shape) {
    int rank = (int)layout->sizes.count;
    int64_t m = rank ? shape->extents[shape->rank - rank]->low : 1;
    int64_t n = rank == 2 ? shape->extents[shape->rank - 1]->low : 1;
    switch (layout->constraint) {
    case CONSTRAINT_SIMPLEX:
    case CONSTRAINT_SUM_TO_ZERO_VECTOR: return (free_shape){1, {one_fewer(m), 1}};
    case CONSTRAINT_SUM_TO_ZERO_MATRIX: return (free_shape){2, {one_fewer(m), one_fewer(n)}};
    case CONSTRAINT_CHOLESKY_FACTOR_CORR:
    case CONSTRAINT_CORR_MATRIX: return (free_shape){1, {m * one_fewer(m) / 2, 1}};
    case CONSTRAINT_CHOLESKY_FACTOR_COV:
    case CONSTRAINT_COV_MATRIX: return (free_shape){1, {n * (n + 1) / 2 + MAX(m - n, 0) * n, 1}};
    case CONSTRAINT_COLUMN_STOCHASTIC: return (free_shape){2, {one_fewer(m), n}};
    case CONSTRAINT_ROW_STOCHASTIC: return (free_shape){2, {m, one_fewer(n)}};
    default: return (free_shape){rank, {m, n}};
    }
}

static size_t element_size(const ast_layout *layout, const value *shape) {
    free_shape free = find_free_shape(layout, shape);
    size_t size = layout->parts.count ? 0 : (size_t)(free.extents[0] * free.extents[1]);
    for (size_t i = 0; i < layout->parts.count; i++)
        size += transform_size(layout->parts.items[i], shape->parts[i]);
    return shape->is_complex ? 2 * size : size;
}

/* It leaves out the arrays of any tuples around the layout. */
size_t transform_size(const ast_layout *layout, const value *shape) {
    size_t size = element_size(layout, shape);
    int end = shape->rank - (int)layout->sizes.count;
    for (int d = end - (int)layout->dimensions.count; d < end; d++)
        size *= value_count_of(shape->extents[d]);
    return size;
}

/* The view comes with the strides of the outer tuples' arrays. As in Stan, the last index of an
 * array varies fastest, unless it is an array of tuples. */
static const value *locate(lowering *l, const ast_layout *layout, const value *shape, value view,
                           size_t start) {
    int depth = shape->rank - (int)layout->sizes.count;
    size_t stride = element_size(layout, shape);
    for (int i = 0; i < depth - view.rank; i++) {
        int d = layout->base == TYPE_TUPLE && !l->unit->options.has_row_major_tuples
                    ? view.rank + i
                    : depth - 1 - i;
        view.extents[d] = shape->extents[d];
        view.strides[d] = ir_int(&l->b, (int64_t)stride);
        stride *= value_count_of(shape->extents[d]);
    }
    view.rank = depth;
    if (layout->base == TYPE_TUPLE) {
        value *tuple = value_clone(l, shape);
        for (size_t i = 0; i < shape->part_count; i++) {
            tuple->parts[i] = locate(l, layout->parts.items[i], shape->parts[i], view, start);
            start += transform_size(layout->parts.items[i], shape->parts[i]);
        }
        return tuple;
    }
    free_shape free = find_free_shape(layout, shape);
    int64_t step = shape->is_complex ? 2 : 1;
    for (int d = 0; d < free.rank; d++) {
        view.extents[view.rank] = ir_int(&l->b, free.extents[d]);
        view.strides[view.rank++] = ir_int(&l->b, d ? step * free.extents[0] : step);
    }
    view.is_matrix = free.rank == 2;
    view.offset = ir_int(&l->b, (int64_t)start);
    const value *first = value_clone(l, &view);
    if (!shape->is_complex)
        return first;
    view.offset = ir_int(&l->b, (int64_t)start + 1);
    return value_complex(l, first, value_clone(l, &view));
}

const value *transform_locate(lowering *l, const ast_layout *layout, const value *shape,
                              ir_node *buffer, size_t start) {
    value view = {.kind = VALUE_VIEW, .type = buffer->type, .buffer = buffer};
    return locate(l, layout, shape, view, start);
}

/* A transform of each element, with the one or two values that it takes. */
typedef struct {
    const char *stem; /* NULL if there is none. */
    const value *settings[2];
    bool is_mirrored; /* An upper bound alone would reverse an order. */
} scalar_transform;

static const value *bound_or(lowering *l, leaf part, const ast_expression *bound, double known) {
    return isfinite(known) ? value_of(l, ir_real(&l->b, known)) : layout_bound(l, part, bound);
}

static scalar_transform find_scalar_transform(lowering *l, leaf part,
                                              const model_variable *description) {
    const ast_layout *layout = part.layout;
    if (layout->offset || layout->multiplier)
        return (scalar_transform){
            .stem = "offset_multiplier",
            .settings = {bound_or(l, part, layout->offset, layout->offset ? NAN : 0),
                         bound_or(l, part, layout->multiplier, layout->multiplier ? NAN : 1)}};
    const value *lower = NULL, *upper = NULL;
    if (layout->lower)
        lower = bound_or(l, part, layout->lower, description ? description->lower : NAN);
    if (layout->upper)
        upper = bound_or(l, part, layout->upper, description ? description->upper : NAN);
    if (lower)
        return (scalar_transform){
            upper ? "lower_upper_bound" : "lower_bound", {lower, upper}, false};
    return (scalar_transform){
        upper ? "upper_bound" : NULL, {upper}, layout->constraint == CONSTRAINT_ORDERED};
}

static const value *transform_elements(lowering *l, leaf part, scalar_transform t,
                                       const value *from, bool constrains) {
    if (!t.stem)
        return from;
    const value *result = from->rank ? value_new(l, part.value, IR_FILL_NONE, part.name) : NULL;
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, part.value, from->rank, at);
    ir_node *x = value_element(l, from, at);
    const value *arguments[3] = {
        value_of(l, t.is_mirrored && constrains ? ir_unary(&l->b, IR_NEG, x) : x)};
    size_t count = 1;
    for (; count < 3 && t.settings[count - 1]; count++)
        arguments[count] = value_of(l, layout_bound_at(l, part, t.settings[count - 1], at));
    const char *name = job_format(l->job, "%s_%s", t.stem, constrains ? "jacobian" : "unconstrain");
    x = call_library_named(l, name, part.name, (ast_type[]){REAL, REAL, REAL}, arguments, count)
            ->scalar;
    if (t.is_mirrored && !constrains)
        x = ir_unary(&l->b, IR_NEG, x);
    if (!result)
        return value_of(l, x);
    value_put(l, result, at, x);
    value_end_loops(l, from->rank);
    return result;
}

static const value *constrain_structure(lowering *l, leaf part, const value *free) {
    const ast_layout *layout = part.layout;
    int depth = layout_depth(part);
    const value *result = depth ? value_new(l, part.value, IR_FILL_NONE, part.name) : NULL;
    ir_node *at[SHAPE_MAX_RANK];
    value_begin_loops(l, part.value, depth, at);
    const value *arguments[3] = {value_at(l, free, at, depth)};
    /* A matrix that is made from a vector needs to be told its size. */
    size_t count = 1;
    if (part.value->is_matrix && !free->is_matrix)
        for (; count <= ast_constraints[layout->constraint].most_sizes; count++)
            arguments[count] = value_of(l, part.value->extents[depth + count - 1]);
    ast_type types[] = {{.base = free->is_matrix ? TYPE_MATRIX : TYPE_VECTOR}, INTEGER, INTEGER};
    const char *name =
        job_format(l->job, "%s_jacobian", ast_constraints[layout->constraint].transform);
    const value *element = call_library_named(l, name, part.name, types, arguments, count);
    const value *place = value_at(l, result ? result : part.value, at, depth);
    value_match_all(l, place, element, job_format(l->job, "'%s'", part.name), "its transform");
    if (!result && element->kind == VALUE_VIEW && value_has_constant_extents(element))
        return element;
    if (!result)
        place = result = value_new(l, part.value, IR_FILL_NONE, part.name);
    value_store(l, place, element);
    value_end_loops(l, depth);
    return result;
}

/* Gives a variable's simplexes new places in the state, one simplex after another. */
static const value *take_shares(lowering *l, leaf part, const model_variable *description,
                                state_form *form) {
    lowered *model = l->unit->model;
    const shape *shape = &description->shape;
    int last = shape->rank - 1;
    int inner = last - (part.layout->constraint == CONSTRAINT_COLUMN_STOCHASTIC);
    bool is_by_rows = part.layout->constraint == CONSTRAINT_ROW_STOCHASTIC;
    *form = (state_form){FORM_SIMPLEX, model->dimension, shape->extents[inner],
                         is_by_rows ? shape->extents[last - 1] : 1};
    model->dimension += shape_size(shape);
    value *shares = value_view(l, part.value, l->position, ir_int(&l->b, (int64_t)form->start));
    size_t stride = form->size;
    for (int d = last; d >= 0; d--) {
        shares->strides[d] = ir_int(&l->b, d == inner ? 1 : (int64_t)stride);
        stride *= d == inner ? 1 : shape->extents[d];
    }
    return shares;
}

/* For lower_constrained: the value itself, or NULL if it is to be transformed as usual. */
static const value *take_constrained(lowering *l, leaf part, const model_variable *description,
                                     const value *free) {
    const ast_layout *layout = part.layout;
    lowered *model = l->unit->model;
    state_form *form = &l->unit->forms[description - model->variables.items];
    bool is_bounded = layout->lower || layout->upper;
    if (strchr(description->name, ':') || description->position_count == 0 ||
        (layout->lower && !isfinite(description->lower)) ||
        (layout->upper && !isfinite(description->upper)))
        return NULL;
    if (layout->constraint == CONSTRAINT_NONE && is_bounded) {
        /* A value keeps its distance from a bound only if that is 0. */
        bool is_held = l->unit->is_symbolic || (!layout->upper && description->lower == 0);
        form->kind = is_held ? FORM_BOUNDED : FORM_TRANSFORMED;
        return is_held ? value_read(l, free) : NULL;
    }
    bool is_stochastic = layout->constraint == CONSTRAINT_ROW_STOCHASTIC ||
                         layout->constraint == CONSTRAINT_COLUMN_STOCHASTIC;
    bool has_shares =
        layout->constraint == CONSTRAINT_SIMPLEX || (is_stochastic && l->unit->is_symbolic);
    return has_shares && !is_bounded ? take_shares(l, part, description, form) : NULL;
}

const value *transform_constrain(lowering *l, leaf part, const model_variable *description,
                                 const value *free) {
    if (free->type == IR_INT) {
        part.value = value_read(l, free);
        layout_check_bounds(l, part);
        return part.value;
    }
    const value *taken = l->unit->forms ? take_constrained(l, part, description, free) : NULL;
    if (taken)
        return taken;
    if (part.layout->constraint != CONSTRAINT_NONE)
        free = constrain_structure(l, part, free);
    scalar_transform t = find_scalar_transform(l, part, description);
    const value *result = value_read(l, transform_elements(l, part, t, free, true));
    if (result->kind == VALUE_SCALAR && !ir_is_leaf(result->scalar))
        result->scalar->name = part.name;
    return result;
}

void transform_unconstrain(lowering *l, leaf part, const value *free) {
    const ast_layout *layout = part.layout;
    layout_check_bounds(l, part);
    const value *v = part.value;
    if (v->type == IR_REAL)
        v = transform_elements(l, part, find_scalar_transform(l, part, NULL), v, false);
    if (layout->constraint == CONSTRAINT_NONE) {
        value_store(l, free, v);
        return;
    }
    int depth = layout_depth(part);
    ir_node *at[SHAPE_MAX_RANK];
    value_begin_loops(l, v, depth, at);
    const value *element = value_at(l, v, at, depth), *place = value_at(l, free, at, depth);
    const char *name =
        job_format(l->job, "%s_unconstrain", ast_constraints[layout->constraint].transform);
    element =
        call_library_named(l, name, part.name, &(ast_type){.base = layout->base}, &element, 1);
    value_match_all(l, place, element, job_format(l->job, "'%s'", part.name), "its transform");
    value_store(l, place, element);
    value_end_loops(l, depth);
}
