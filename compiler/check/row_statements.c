/* How statements and the user's functions use rows. A loop over the rows couples them if one round
 * reads what an earlier one left behind. */
#include "compiler/check/rows.h"

/* Past these, a call is taken to couple its arguments' rows. */
enum { MOST_CALLS = 10000, DEEPEST_CALL = 20 };

static void follow(tracer *tracer, const ast_statement *s);

static traced_variable *in_this_loop(const tracer *tracer, const ast_variable *variable) {
    traced_variable *traced = &tracer->variables[variable->slot];
    if (traced->loop != tracer->loop)
        *traced = (traced_variable){.form = traced->form, .loop = tracer->loop};
    return traced;
}

row_form rows_read(tracer *tracer, const ast_expression *variable) {
    traced_variable *traced = in_this_loop(tracer, variable->variable);
    traced->is_read_stale |= !traced->is_fresh;
    if (traced->is_read_stale && traced->is_changed)
        rows_couple(tracer, tracer->loop_rows, variable->where);
    return traced->form;
}

static void bind(const tracer *tracer, const ast_variable *variable, row_form value) {
    tracer->variables[variable->slot] =
        (traced_variable){.form = value, .loop = tracer->loop, .is_fresh = true};
}

static void couple_all(const tracer *tracer, const row_form *form, span where) {
    for (int d = 0; d < SHAPE_MAX_RANK; d++)
        rows_couple(tracer, form->axes[d], where);
}

row_form rows_of_call(tracer *caller, const ast_expression *call, const row_form *arguments) {
    const ast_function *function = call->function;
    bool has_rows = false, may_follow = !function->is_recursive &&
                                        caller->call_count < MOST_CALLS &&
                                        caller->call_depth < DEEPEST_CALL;
    for (size_t i = 0; i < call->operands.count; i++) {
        const row_form *own = &arguments[i];
        has_rows |= rows_have_axis(own) || own->counts || own->position;
        if (!may_follow) {
            couple_all(caller, own, call->where);
            rows_couple(caller, own->position, call->where);
        }
    }
    if (!has_rows || !may_follow)
        return (row_form){0};
    job *job = caller->checker->job;
    tracer callee = {.checker = caller->checker,
                     .variables = JOB_BLOCK(job, traced_variable, function->slot_count),
                     .data = caller->data,
                     .call_count = caller->call_count + 1,
                     .call_depth = caller->call_depth + 1};
    memset(callee.variables, 0, function->slot_count * sizeof *callee.variables);
    do {
        for (size_t i = 0; i < call->operands.count; i++)
            bind(&callee, function->parameters.items[i], arguments[i]);
        follow(&callee, function->body);
    } while (++callee.watched_depth < callee.deepest);
    job_block_free(job, callee.variables);
    caller->call_count = callee.call_count;
    return callee.result;
}

/* An int that is a data variable's first extent counts its rows. */
static void declare_data(tracer *tracer, ast_variable *variable) {
    const ast_expression *extent = walk_extent(variable->layout, 0);
    axis rows = AXIS_ROWS + (axis)variable->slot;
    bool has_rows = ast_rank(variable->type) > 0 && !variable->labels.of[0];
    tracer->data[variable->slot] = variable;
    bind(tracer, variable, (row_form){.axes = {has_rows ? rows : AXIS_NONE}});
    if (extent && extent->kind == EXPRESSION_VARIABLE &&
        !tracer->variables[extent->variable->slot].form.counts)
        bind(tracer, extent->variable, (row_form){.counts = rows});
}

/* The form of a place once a whole value is stored in it. */
static row_form stored(tracer *tracer, row_form place, const ast_expression *value,
                       row_form given) {
    row_form after = {0};
    for (int d = 0; d < SHAPE_MAX_RANK; d++) {
        if (place.axes[d] && d < ast_rank(value->type))
            rows_meet(tracer, place.axes[d], value, d, given.axes[d]);
        after.axes[d] = place.axes[d] ? place.axes[d] : given.axes[d];
    }
    return after;
}

static void declare(tracer *tracer, const ast_variable *variable) {
    const ast_expression *value = variable->value;
    row_form own = {0};
    for (size_t d = 0; walk_extent(variable->layout, d); d++)
        own.axes[d] = rows_of_value(tracer, walk_extent(variable->layout, d)).counts;
    if (value && ast_is_scalar(variable->type) && !variable->is_reassigned)
        own = rows_of_expression(tracer, value);
    else if (value)
        own = stored(tracer, own, value, rows_of_value(tracer, value));
    bind(tracer, variable, own);
}

/* Follows the indices of a target without reading its variable. */
static row_form of_target(tracer *tracer, const ast_expression *target, bool *is_own_row) {
    if (target->kind == EXPRESSION_VARIABLE)
        return tracer->variables[target->variable->slot].form;
    row_form base = of_target(tracer, target->operands.items[0], is_own_row);
    if (target->kind != EXPRESSION_INDEX)
        return base;
    for (size_t d = 0; tracer->loop_rows && d < target->indices.count; d++) {
        ast_index index = target->indices.items[d];
        *is_own_row |= base.axes[d] && index.kind == INDEX_SINGLE &&
                       rows_of_expression(tracer, index.first).position == tracer->loop_rows;
    }
    return rows_of_index(tracer, target, base);
}

static void store(tracer *tracer, const ast_expression *target, const ast_expression *value,
                  row_form given, bool is_sum) {
    if (target->kind == EXPRESSION_TUPLE) {
        WALK_PARTS (part, target)
            store(tracer, part, value, given, false);
        return;
    }
    bool is_own_row = false;
    row_form place = of_target(tracer, target, &is_own_row);
    traced_variable *traced = in_this_loop(tracer, walk_root(target));
    row_form after = stored(tracer, place, value, given);
    if (target->kind == EXPRESSION_VARIABLE)
        traced->form = after;
    for (int d = 0; target->kind != EXPRESSION_VARIABLE && d < SHAPE_MAX_RANK; d++)
        rows_couple(tracer, place.axes[d] ? AXIS_NONE : given.axes[d], target->where);
    if (is_own_row)
        return;
    traced->is_changed = true;
    traced->is_fresh |= !is_sum && !tracer->may_be_skipped;
    if (traced->is_read_stale)
        rows_couple(tracer, tracer->loop_rows, target->where);
}

/* A running total does not depend on the order of its terms, so adding to it is not a read. */
static void assign(tracer *tracer, const ast_statement *s) {
    const ast_expression *value = s->value, *left = NULL;
    if (value->kind == EXPRESSION_OPERATOR &&
        (value->operation == OPERATOR_ADD || value->operation == OPERATOR_SUBTRACT))
        left = value->operands.items[0];
    bool is_sum = left && (left == s->target || (left->kind == EXPRESSION_VARIABLE &&
                                                 s->target->kind == EXPRESSION_VARIABLE &&
                                                 left->variable == s->target->variable));
    value = is_sum ? value->operands.items[1] : value;
    store(tracer, s->target, value, rows_of_value(tracer, value), is_sum);
}

static void follow_loop(tracer *tracer, const ast_statement *s) {
    row_form first = rows_of_value(tracer, s->value);
    row_form last = s->last ? rows_of_value(tracer, s->last) : (row_form){0};
    axis over = rows_of_loop(&first, &last), outer = tracer->loop_rows;
    bool is_over_rows = over;
    /* Within one loop over a table's rows, another relates them in pairs. */
    if (over && outer &&
        (outer == over || (rows_owner(tracer, outer)->column && rows_owner(tracer, over)->column)))
        rows_couple(tracer, over, s->where);
    bool broke_rows = tracer->breaks_rows, was_skipped = tracer->may_be_skipped;
    bool is_watched = is_over_rows && tracer->depth == tracer->watched_depth;
    if (is_watched) {
        tracer->loop_rows = over;
        tracer->loop++;
        tracer->may_be_skipped = false;
    }
    tracer->breaks_rows = is_watched;
    tracer->depth += is_over_rows;
    tracer->deepest = MAX(tracer->deepest, tracer->depth);
    if (s->variable)
        bind(tracer, s->variable, (row_form){.position = over});
    follow(tracer, s->body);
    tracer->depth -= is_over_rows;
    tracer->breaks_rows = broke_rows;
    tracer->may_be_skipped = was_skipped;
    if (is_watched)
        tracer->loop_rows = AXIS_NONE;
}

static void follow_branch(tracer *tracer, const ast_statement *s) {
    rows_of_value(tracer, s->value);
    bool was_skipped = tracer->may_be_skipped;
    tracer->may_be_skipped |= !s->otherwise;
    follow(tracer, s->body);
    tracer->may_be_skipped = was_skipped;
    if (s->otherwise)
        follow(tracer, s->otherwise);
}

static void follow(tracer *tracer, const ast_statement *s) {
    switch (s->kind) {
    case STATEMENT_DECLARE:
        if (s->variable->role == VARIABLE_DATA)
            declare_data(tracer, s->variable);
        else
            declare(tracer, s->variable);
        break;
    case STATEMENT_ASSIGN: assign(tracer, s); break;
    case STATEMENT_IF: follow_branch(tracer, s); break;
    case STATEMENT_WHILE:
    case STATEMENT_FOR: follow_loop(tracer, s); break;
    case STATEMENT_BREAK:
        if (tracer->breaks_rows)
            rows_couple(tracer, tracer->loop_rows, s->where);
        break;
    case STATEMENT_RETURN:
        rows_couple(tracer, tracer->loop_rows, s->where);
        if (s->value)
            tracer->result =
                stored(tracer, tracer->result, s->value, rows_of_value(tracer, s->value));
        break;
    default:
        WALK_OWN (own, s)
            rows_of_value(tracer, own);
        WALK_INNER (inner, s)
            follow(tracer, inner);
    }
}

void rows_check(checker *checker) {
    const ast_program *program = checker->program;
    tracer tracer = {.checker = checker,
                     .variables = JOB_ARRAY(checker->job, traced_variable, program->slot_count),
                     .data = JOB_ARRAY(checker->job, ast_variable *, program->slot_count)};
    do {
        for (int block = BLOCK_DATA; block < BLOCK_COUNT; block++)
            for (size_t i = 0; i < program->blocks[block].count; i++)
                follow(&tracer, program->blocks[block].items[i]);
    } while (++tracer.watched_depth < tracer.deepest);
}
