/* The sizes and constraints that a declaration states. */
#include "compiler/lower/lowering.h"

#include "base/capacity.h"

/* A sampler keeps about this many vectors for each chain. */
enum { COPIES_OF_A_PARAMETER = 32 };

static void gather_leaves(lowering *l, leaf whole, char separator, leaf_list *leaves) {
    if (whole.value->kind != VALUE_TUPLE || whole.value->is_complex) {
        LIST_PUSH(l->job, *leaves, whole);
        return;
    }
    for (size_t i = 0; i < whole.value->part_count; i++) {
        leaf part = {
            .name = job_format(l->job, "%s%c%zu", whole.name, separator, i + 1),
            .layout = whole.layout ? whole.layout->parts.items[i] : NULL,
            .value = whole.value->parts[i],
        };
        gather_leaves(l, part, separator, leaves);
    }
}

leaf_list layout_leaves(lowering *l, const ast_variable *variable, const value *v, char separator) {
    leaf_list leaves = {0};
    gather_leaves(l, (leaf){variable->name, variable->layout, v, NULL}, separator, &leaves);
    return leaves;
}

leaf_list layout_real_leaves(lowering *l, const ast_variable *variable, const value *v) {
    leaf_list whole = layout_leaves(l, variable, v, '.'), leaves = {0};
    for (const leaf *each = whole.items; each < whole.items + whole.count; each++) {
        if (!each->value->is_complex)
            LIST_PUSH(l->job, leaves, *each);
        for (size_t i = 0; each->value->is_complex && i < each->value->part_count; i++) {
            const char *name = job_format(l->job, "%s.%s", each->name, complex_parts.labels[i]);
            LIST_PUSH(l->job, leaves, (leaf){name, each->layout, each->value->parts[i], NULL});
        }
    }
    return leaves;
}

static ir_node *find_extent(lowering *l, const ast_expression *size, const char *name,
                            bool is_constant) {
    span before = function_point_at(l, size->where);
    ir_node *extent;
    if (is_constant) {
        const value *known = evaluate_expression(l->unit, size);
        if (!known)
            span_fail(l->job, l->b.where, "the size of '%s' must not depend on parameters", name);
        extent = known->scalar;
        if (extent->low < 0 || extent->low > VALUE_MOST_ELEMENTS)
            span_fail(l->job, l->b.where, "a size of '%s' is %lld, but it must be between 0 and %d",
                      name, (long long)extent->low, VALUE_MOST_ELEMENTS);
    } else {
        extent = lower_extent(l, lower_scalar(l, size, IR_INT), name);
    }
    l->b.where = before;
    return extent;
}

static const value *find_shape(lowering *l, const ast_layout *layout, const char *name,
                               bool is_constant) {
    value *shape = JOB_NEW(l->job, value);
    shape->kind = layout->base == TYPE_TUPLE ? VALUE_TUPLE : VALUE_VIEW;
    shape->type = layout->base == TYPE_INT ? IR_INT : IR_REAL;
    shape->is_matrix = ast_real_base(layout->base) == TYPE_MATRIX;
    shape->part_count = layout->parts.count;
    shape->parts = JOB_ARRAY(l->job, const value *, shape->part_count);
    for (size_t i = 0; i < shape->part_count; i++)
        shape->parts[i] = find_shape(l, layout->parts.items[i], name, is_constant);
    for (size_t i = 0; i < layout->sizes.count; i++)
        shape->extents[shape->rank++] = find_extent(l, layout->sizes.items[i], name, is_constant);
    for (size_t i = layout->dimensions.count; i-- > 0;)
        shape = value_shape_of_array(
            l, shape, find_extent(l, layout->dimensions.items[i], name, is_constant));
    return ast_is_complex(layout->base) ? value_complex(l, shape, shape) : shape;
}

static void require_room(lowering *l, const ast_variable *variable, const value *shape) {
    double size = 1;
    for (int d = 0; d < shape->rank; d++)
        size *= (double)MAX(shape->extents[d]->low, 1);
    if (size > VALUE_MOST_ELEMENTS)
        span_fail(l->job, variable->where, "'%s' would have %.0f elements; the limit is %d",
                  variable->name, size, VALUE_MOST_ELEMENTS);
    int64_t copies = variable->role == VARIABLE_PARAMETER ? COPIES_OF_A_PARAMETER : 1;
    if (!capacity_holds((int64_t)size * copies))
        span_fail(l->job, variable->where,
                  "'%s' would have %.0f elements, but the memory available allows it %lld",
                  variable->name, size, (long long)(capacity_of_container() / copies));
}

const value *layout_shape(lowering *l, const ast_variable *variable, bool is_constant) {
    const value *shape = find_shape(l, variable->layout, variable->name, is_constant);
    value_list leaves = is_constant ? value_leaves(l, shape) : (value_list){0};
    for (size_t i = 0; i < leaves.count; i++)
        if (leaves.items[i]->rank > 0)
            require_room(l, variable, leaves.items[i]);
    return shape;
}

shape layout_describe(lowering *l, const ast_variable *variable, const value *v) {
    shape described = {.rank = v->rank};
    for (int d = 0; d < v->rank; d++) {
        const ast_variable *labeller = variable->labels.of[d];
        const label_set *set =
            labeller ? binding_labels(l->unit, labeller) : l->unit->globals[variable->slot].labels;
        described.extents[d] = value_count_of(v->extents[d]);
        described.labels[d] = set && set->count == described.extents[d] ? set : NULL;
        described.names[d] = labeller && described.labels[d] ? labeller->name : NULL;
    }
    return described;
}

int layout_depth(leaf part) {
    return part.value->rank - ast_rank((ast_type){.base = part.layout->base});
}

const value *layout_bound(lowering *l, leaf part, const ast_expression *bound) {
    if (!bound)
        return NULL;
    const value *v = value_settle(l, lower_expression(l, bound));
    if (v->rank == 0)
        return v;
    if (part.skipped) {
        ir_node *rest = ir_binary(&l->b, IR_ISUB, v->extents[0], part.skipped);
        v = value_slice(l, v, part.skipped, rest);
    }
    /* Within an array of tuples, a bound has only the part's own dimensions. */
    value *own = value_shape(l, v);
    for (int d = 0; d < v->rank; d++)
        own->extents[d] = part.value->extents[part.value->rank - v->rank + d];
    value_match(l, own, v, v->rank, job_format(l->job, "'%s'", part.name), "its constraint");
    return v;
}

ir_node *layout_bound_at(lowering *l, leaf part, const value *bound, ir_node *const *at) {
    ir_node *element = value_element(l, bound, at + part.value->rank - bound->rank);
    return ir_convert(&l->b, element, part.value->type);
}

static void check_bound(lowering *l, leaf part, const value *bound, bool is_lower) {
    const value *v = part.value;
    ir_node *at[SHAPE_MAX_RANK] = {0}, *shown[SHAPE_MAX_RANK + 2];
    value_begin_loops(l, v, v->rank, at);
    for (int d = 0; d < v->rank; d++)
        shown[d] = ir_binary(&l->b, IR_IADD, at[d], ir_int(&l->b, 1));
    ir_node *x = shown[v->rank] = ir_convert(&l->b, value_element(l, v, at), v->type);
    ir_node *limit = shown[v->rank + 1] = layout_bound_at(l, part, bound, at);
    ir_node *holds = ir_binary(&l->b, v->type == IR_REAL ? IR_LE : IR_ILE, is_lower ? limit : x,
                               is_lower ? x : limit);
    message_require(l, holds, RUN_REJECT, shown, "%s%s is {}, but it must be at %s {}", part.name,
                    message_indices(l, v->rank), is_lower ? "least" : "most");
    value_end_loops(l, v->rank);
}

void layout_check_bounds(lowering *l, leaf part) {
    if (part.layout->lower)
        check_bound(l, part, layout_bound(l, part, part.layout->lower), true);
    if (part.layout->upper)
        check_bound(l, part, layout_bound(l, part, part.layout->upper), false);
}

void layout_check_structure(lowering *l, leaf part) {
    if (part.layout->constraint == CONSTRAINT_NONE)
        return;
    const char *keyword = ast_constraints[part.layout->constraint].keyword;
    int depth = layout_depth(part);
    ir_node *at[SHAPE_MAX_RANK];
    value_begin_loops(l, part.value, depth, at);
    const value *element = value_at(l, part.value, at, depth);
    call_library_named(l, job_format(l->job, "_check_%s", keyword), part.name,
                       &(ast_type){.base = part.layout->base}, &element, 1);
    value_end_loops(l, depth);
}

void layout_check(lowering *l, const ast_variable *variable, const value *v) {
    if (!variable->layout)
        return;
    span before = function_point_at(l, variable->where);
    leaf_list leaves = layout_leaves(l, variable, v, '.');
    for (size_t i = 0; i < leaves.count; i++) {
        layout_check_bounds(l, leaves.items[i]);
        layout_check_structure(l, leaves.items[i]);
    }
    l->b.where = before;
}
