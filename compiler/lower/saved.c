/* The variables of a draw: their shapes, their places in the position, and the output row. */
#include "compiler/lower/processes.h"

#include "base/printable.h"

#include <math.h>

/* A bound that is the same for every element and draw, or NaN. */
static double uniform_bound(unit *unit, const ast_expression *bound) {
    if (!ast_is_scalar(bound->type)) {
        lowering *l = evaluate_begin(unit, bound->where);
        const value *v = lower_expression(l, bound);
        ir_node *at[SHAPE_MAX_RANK];
        value_begin_loops(l, v, v->rank, at);
        ir_node *element = ir_convert(&l->b, value_element(l, v, at), IR_REAL);
        value_end_loops(l, v->rank);
        function_end(l, false);
        return ir_is_constant(element) ? element->detail.constant.real : NAN;
    }
    const value *known = evaluate_expression(unit, bound);
    if (!known)
        return NAN;
    ir_scalar x = evaluate_element(known, 0);
    return known->type == IR_REAL ? x.real : (double)x.integer;
}

static const char *describe_bound(job *job, const ast_expression *bound, double known) {
    if (!isnan(known))
        return printable_number(job, known);
    enum { LONGEST_SHOWN = 24 };
    span where = bound->where;
    if (bound->kind == EXPRESSION_CONVERT)
        return describe_bound(job, bound->operands.items[0], known);
    bool is_derived = bound->kind == EXPRESSION_CALL && bound->function->name[0] == '_';
    if (!where.source || is_derived || where.end - where.begin > LONGEST_SHOWN)
        return "a bound";
    return job_string(job, where.source->text + where.begin, where.end - where.begin);
}

static void describe_support(unit *unit, const ast_layout *layout, model_variable *described) {
    job *job = unit->job;
    double lower = layout->lower ? uniform_bound(unit, layout->lower) : -INFINITY;
    double upper = layout->upper ? uniform_bound(unit, layout->upper) : INFINITY;
    described->lower = isnan(lower) ? -INFINITY : lower;
    described->upper = isnan(upper) ? INFINITY : upper;
    described->has_multiplier = layout->multiplier != NULL;
    const char *from = describe_bound(job, layout->lower, lower);
    const char *to = describe_bound(job, layout->upper, upper), *range = NULL;
    if (described->is_integer)
        range = job_format(job, "integers from %s to %s", from, to);
    else if (lower == 0 && upper == INFINITY)
        range = "positive";
    else if (lower != -INFINITY || upper != INFINITY)
        range = job_format(job, "(%s, %s)", from, to);
    if (layout->constraint == CONSTRAINT_NONE) {
        described->support = range ? range : described->is_complex ? "complex" : "real";
        return;
    }
    const char *keyword = ast_constraints[layout->constraint].keyword;
    described->support = range ? job_format(job, "%s, %s", keyword, range) : keyword;
}

/* The shape of the elements that are parameters. */
static const value *without_reference(lowering *l, const ast_variable *variable, const value *v) {
    if (!variable->has_reference)
        return v;
    if (v->extents[0]->low < 1)
        span_fail(l->job, variable->where, "'%s' has no first level to fix at 0", variable->name);
    value *rest = value_shape(l, v);
    rest->extents[0] = ir_int(&l->b, v->extents[0]->low - 1);
    return rest;
}

static value_list free_leaves(lowering *l, const ast_variable *variable, ir_node *buffer) {
    const global *g = &l->unit->globals[variable->slot];
    const value *shape = without_reference(l, variable, g->shape);
    return value_members(l, transform_locate(l, variable->layout, shape, buffer, g->start));
}

static void list_index_places(job *job, const char *name, ast_type type, name_list *places) {
    for (int d = 0; d < ast_rank(type); d++)
        name = job_format(job, "%s.", name);
    if (type.base != TYPE_TUPLE)
        LIST_PUSH(job, *places, name);
    for (size_t i = 0; i < type.part_count; i++)
        list_index_places(job, job_format(job, "%s:%zu", name, i + 1), type.parts[i], places);
}

/* The two parts of a complex number are next to each other, so their index comes first. */
static shape with_parts(shape numbers) {
    shape parts = {.rank = numbers.rank + 1,
                   .extents = {complex_parts.count},
                   .labels = {&complex_parts},
                   .names = {"complex_part"}};
    for (int d = 0; d < numbers.rank; d++) {
        parts.extents[d + 1] = numbers.extents[d];
        parts.labels[d + 1] = numbers.labels[d];
        parts.names[d + 1] = numbers.names[d];
    }
    return parts;
}

void saved_list(lowering *l, const ast_variable *variable) {
    global *g = &l->unit->globals[variable->slot];
    lowered *model = l->unit->model;
    if (g->is_listed)
        return;
    g->is_listed = true;
    g->first_part = model->variables.count;
    leaf_list leaves = layout_leaves(l, variable, g->shape, ':');
    bool is_parameter = variable->role == VARIABLE_PARAMETER;
    value_list free = is_parameter ? free_leaves(l, variable, l->position) : (value_list){0};
    name_list places = {0};
    if (variable->type.base == TYPE_TUPLE)
        list_index_places(l->job, variable->name, variable->type, &places);
    size_t start = g->start;
    for (size_t i = 0; i < leaves.count; i++) {
        leaf part = leaves.items[i];
        model_variable described = {
            .name = part.name,
            .index_places = i < places.count ? places.items[i] : NULL,
            .role = variable->role == VARIABLE_DERIVED ? ROLE_DERIVED : ROLE_GENERATED,
            .is_integer = part.value->type == IR_INT,
            .is_complex = part.value->is_complex,
            .shape = layout_describe(l, variable, part.value),
            .offset = model->output_count,
            .declared = variable->where,
            .lower = -INFINITY,
            .upper = INFINITY,
        };
        if (variable->process && variable->process->values == variable)
            process_describe(l, variable->process, &described);
        complex_require_room(l, part.value, variable->where);
        if (described.is_complex)
            described.shape = with_parts(described.shape);
        if (is_parameter) {
            described.role = ROLE_PARAMETER;
            describe_support(l->unit, part.layout, &described);
            described.position_offset = start;
            described.position_count = described.is_complex
                                           ? shape_size(&described.shape)
                                           : value_count_of(value_size(l, free.items[i]));
            start += described.position_count;
        }
        model->output_count += shape_size(&described.shape);
        LIST_PUSH(l->job, model->variables, described);
    }
}

static void plan_parameter(lowering *l, const ast_variable *variable) {
    global *g = &l->unit->globals[variable->slot];
    lowered *model = l->unit->model;
    size_t *used = variable->type.base == TYPE_INT ? &model->discrete_count : &model->dimension;
    g->shape = layout_shape(l, variable, true);
    g->start = *used;
    *used += transform_size(variable->layout, without_reference(l, variable, g->shape));
    /* Imputed cells are listed after the parameters that the user wrote. */
    if (!g->labels)
        saved_list(l, variable);
}

void saved_unconstrain(lowering *l, const ast_variable *variable, const value *given) {
    size_t number = variable->type.base == TYPE_INT ? LOWERED_DISCRETE : LOWERED_POSITION;
    value_list free = free_leaves(l, variable, ir_argument_buffer(&l->b, LOWERED_ROW + number));
    leaf_list leaves = layout_leaves(l, variable, given, '.');
    for (size_t i = 0; i < leaves.count; i++) {
        leaf part = leaves.items[i];
        if (variable->has_reference) {
            ir_node *first = value_element(l, given, VALUES(ir_int(&l->b, 0)));
            message_require(l, ir_binary(&l->b, IR_EQ, first, ir_real(&l->b, 0)), RUN_REJECT,
                            VALUES(first), "%s[1] is {}, but the reference level must be 0",
                            part.name);
            part.skipped = ir_int(&l->b, 1);
            part.value = value_slice(l, given, part.skipped, free.items[i]->extents[0]);
        }
        transform_unconstrain(l, part, free.items[i]);
    }
}

const value *saved_place(lowering *l, const value *shape, ir_node *buffer, size_t offset) {
    value *place = value_view(l, shape, buffer, ir_int(&l->b, (int64_t)offset));
    size_t stride = shape->is_complex ? 2 : 1;
    for (int d = 0; d < place->rank; d++) {
        place->strides[d] = ir_int(&l->b, (int64_t)stride);
        stride *= value_count_of(shape->extents[d]);
    }
    if (!shape->is_complex)
        return place;
    value *imaginary = value_clone(l, place);
    imaginary->offset = ir_int(&l->b, (int64_t)offset + 1);
    return value_complex(l, place, imaginary);
}

static value_list places_in_row(lowering *l, const ast_variable *variable, ir_node *row) {
    const global *g = &l->unit->globals[variable->slot];
    value_list leaves = value_members(l, g->shape);
    for (size_t i = 0; i < leaves.count; i++)
        leaves.items[i] = saved_place(l, leaves.items[i], row,
                                      l->unit->model->variables.items[g->first_part + i].offset);
    return leaves;
}

const value *saved_locate(lowering *l, const ast_variable *variable, ir_node *row) {
    const value *shape = l->unit->globals[variable->slot].shape;
    return value_with_members(l, shape, places_in_row(l, variable, row).items);
}

static const value *read_from_row(lowering *l, const ast_variable *variable) {
    const value *shape = l->unit->globals[variable->slot].shape;
    const value *saved = saved_locate(l, variable, l->row);
    if (variable->type.base != TYPE_INT)
        return value_read(l, saved);
    const value *integers = value_new(l, shape, IR_FILL_NONE, variable->name);
    value_store(l, integers, saved);
    return value_read(l, integers);
}

static bool is_jacobian_counted(const unit *unit, const model_variable *description) {
    return unit->is_counted && description && variable_is_continuous(description) &&
           description->position_count > 0 && unit->is_counted[description->position_offset];
}

const value *saved_declare_parameter(lowering *l, const ast_variable *variable) {
    const global *g = &l->unit->globals[variable->slot];
    function_point_at(l, variable->where);
    if (l->row && l->purpose != PURPOSE_UNCONSTRAIN)
        return read_from_row(l, variable);
    if (!g->shape)
        plan_parameter(l, variable);
    if (l->purpose == PURPOSE_UNCONSTRAIN && (l->row || g->given)) {
        const value *given = l->row ? read_from_row(l, variable) : g->given;
        saved_unconstrain(l, variable, given);
        return given;
    }
    ir_node *buffer = variable->type.base == TYPE_INT ? l->discrete : l->position;
    value_list values = free_leaves(l, variable, buffer);
    leaf_list leaves = layout_leaves(l, variable, without_reference(l, variable, g->shape), '.');
    for (size_t i = 0; i < leaves.count; i++) {
        const model_variable *description =
            g->is_listed ? &l->unit->model->variables.items[g->first_part + i] : NULL;
        leaves.items[i].skipped = variable->has_reference ? ir_int(&l->b, 1) : NULL;
        ir_node *jacobian = l->jacobian;
        if (is_jacobian_counted(l->unit, description))
            l->jacobian = ir_argument_buffer(&l->b, LOWERED_JACOBIAN);
        values.items[i] = transform_constrain(l, leaves.items[i], description, values.items[i]);
        l->jacobian = jacobian;
    }
    const value *v = value_with_members(l, g->shape, values.items);
    if (!variable->has_reference)
        return v;
    const value *whole = value_new(l, g->shape, IR_FILL_ZERO, variable->name);
    value_store(l, value_slice(l, whole, ir_int(&l->b, 1), v->extents[0]), v);
    return whole;
}

/* The extents of an initial value that the builder cannot work out, from a trial run. */
static const value *measured_shape(unit *unit, const ast_variable *variable) {
    lowering *l = evaluate_begin(unit, variable->where);
    const value *v = lower_expression(l, variable->value);
    value_list leaves = value_leaves(l, v), extents = {0};
    for (size_t i = 0; i < leaves.count; i++)
        for (int d = 0; d < leaves.items[i]->rank; d++)
            LIST_PUSH(l->job, extents, value_of(l, leaves.items[i]->extents[d]));
    span where;
    if (evaluate_try(l, extents.items, extents.count, NULL, &where))
        span_fail(l->job, variable->where,
                  "the size of '%s' cannot be worked out from the data\ndeclare it with its size",
                  variable->name);
    for (size_t i = 0, next = 0; i < leaves.count; i++) {
        value *shape = value_shape(l, leaves.items[i]);
        for (int d = 0; d < shape->rank && next < extents.count; d++)
            shape->extents[d] = extents.items[next++]->scalar;
        leaves.items[i] = shape;
    }
    return value_with_leaves(l, v, leaves.items);
}

const value *saved_shape(lowering *l, const ast_variable *variable, const value *initial) {
    global *g = &l->unit->globals[variable->slot];
    if (g->shape)
        return g->shape;
    if (variable->layout) {
        g->shape = layout_shape(l, variable, true);
    } else if (value_has_constant_extents(initial)) {
        value_list leaves = value_leaves(l, initial);
        for (size_t i = 0; i < leaves.count; i++)
            leaves.items[i] = value_shape(l, leaves.items[i]);
        g->shape = value_with_leaves(l, initial, leaves.items);
    } else {
        g->shape = measured_shape(l->unit, variable);
    }
    saved_list(l, variable);
    return g->shape;
}

const value *saved_impute(lowering *l, const ast_variable *column) {
    const global *g = &l->unit->globals[column->slot];
    lower_declaration(l, g->imputed);
    const value *filled = value_copy(l, g->known, column->name);
    selection blanks = {
        .count = 1,
        .rank = 1,
        .of = {{.list = g->blank_rows}},
        .extents = {g->blank_rows->extents[0]},
    };
    value_store(l, value_select(l, filled, &blanks), function_look_up(l, g->imputed));
    return filled;
}

void saved_write(lowering *l, const ast_variable *variable, ir_node *row) {
    function_point_at(l, variable->where);
    value_list leaves = value_members(l, function_look_up(l, variable));
    value_list places = places_in_row(l, variable, row);
    for (size_t i = 0; i < leaves.count; i++)
        value_store(l, places.items[i], leaves.items[i]);
}
