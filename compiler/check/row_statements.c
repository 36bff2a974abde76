/* How statements and the user's functions use rows. A loop over the rows couples them if one round
 * reads what an earlier one left behind. */
#include "compiler/check/rows.h"

/* Past these, a call is taken to couple its arguments' rows. */
enum { MOST_CALLS = 10000, DEEPEST_CALL = 20 };

static void follow(tracer *tracer, const ast_statement *s);

static void couple_loop(const tracer *tracer, span where) {
    if (tracer->loop_rows)
        rows_couple((trace){TRACE_POSITION, tracer->loop_rows}, where);
}

static traced_variable *in_this_loop(const tracer *tracer, const ast_variable *variable) {
    traced_variable *traced = &tracer->variables[variable->slot];
    if (traced->loop != tracer->loop)
        *traced = (traced_variable){.trace = traced->trace, .loop = tracer->loop};
    return traced;
}

trace rows_read(tracer *tracer, const ast_expression *variable) {
    traced_variable *traced = in_this_loop(tracer, variable->variable);
    traced->is_read_stale |= !traced->is_fresh;
    if (traced->is_read_stale && traced->is_changed)
        couple_loop(tracer, variable->where);
    return traced->trace;
}

static void bind(const tracer *tracer, const ast_variable *variable, trace value) {
    tracer->variables[variable->slot] =
        (traced_variable){.trace = value, .loop = tracer->loop, .is_fresh = true};
}

trace rows_of_call(tracer *caller, const ast_expression *call, const trace *arguments) {
    const ast_function *function = call->function;
    bool has_rows = false, may_follow = !function->is_recursive &&
                                        caller->call_count < MOST_CALLS &&
                                        caller->call_depth < DEEPEST_CALL;
    for (size_t i = 0; i < call->operands.count; i++) {
        has_rows |= arguments[i].rows != NULL;
        if (!may_follow)
            rows_couple(arguments[i], call->where);
    }
    if (!has_rows || !may_follow)
        return (trace){0};
    job *job = caller->checker->job;
    tracer callee = {.checker = caller->checker,
                     .variables = JOB_BLOCK(job, traced_variable, function->slot_count),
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

static const ast_expression *first_extent(const ast_layout *layout) {
    if (layout && layout->dimensions.count)
        return layout->dimensions.items[0];
    return layout && layout->sizes.count ? layout->sizes.items[0] : NULL;
}

/* An int that is a data variable's first extent counts its rows. */
static void declare_data(tracer *tracer, ast_variable *variable) {
    const ast_expression *extent = first_extent(variable->layout);
    bool has_rows = ast_rank(variable->type) > 0 && !variable->labels.of[0];
    bind(tracer, variable, has_rows ? (trace){TRACE_ALONG, variable} : (trace){0});
    if (extent && extent->kind == EXPRESSION_VARIABLE &&
        !tracer->variables[extent->variable->slot].trace.rows)
        bind(tracer, extent->variable, (trace){TRACE_COUNT, variable});
}

/* The trace of a variable once a whole value is stored in it. */
static trace stored(tracer *tracer, trace own, const ast_expression *value, trace values) {
    if (own.kind == TRACE_ALONG)
        return rows_meet(tracer, own, value, values);
    return values.kind == TRACE_ALONG ? values : (trace){0};
}

static void declare(tracer *tracer, const ast_variable *variable) {
    const ast_expression *extent = first_extent(variable->layout), *value = variable->value;
    trace own = extent ? rows_of_value(tracer, extent) : (trace){0};
    own = own.kind == TRACE_COUNT ? (trace){TRACE_ALONG, own.rows} : (trace){0};
    if (value && ast_is_scalar(variable->type) && !variable->is_reassigned)
        own = rows_of_expression(tracer, value);
    else if (value)
        own = stored(tracer, own, value, rows_of_value(tracer, value));
    bind(tracer, variable, own);
}

/* Follows the indices of a target without reading its variable. */
static trace of_target(tracer *tracer, const ast_expression *target, bool *is_own_row) {
    if (target->kind == EXPRESSION_VARIABLE)
        return tracer->variables[target->variable->slot].trace;
    trace base = of_target(tracer, target->operands.items[0], is_own_row);
    if (target->kind != EXPRESSION_INDEX)
        return base;
    /* Any other single row has coupled the rows already. */
    *is_own_row |= base.kind == TRACE_ALONG && target->indices.items[0].kind == INDEX_SINGLE;
    return rows_of_index(tracer, target, base);
}

static void store(tracer *tracer, const ast_expression *target, const ast_expression *value,
                  trace values, bool is_sum) {
    if (target->kind == EXPRESSION_TUPLE) {
        for (size_t i = 0; i < target->operands.count; i++)
            store(tracer, target->operands.items[i], value, values, false);
        return;
    }
    bool is_own_row = false;
    trace place = of_target(tracer, target, &is_own_row);
    traced_variable *traced = in_this_loop(tracer, walk_root(target));
    trace after = stored(tracer, place, value, values);
    if (target->kind == EXPRESSION_VARIABLE)
        traced->trace = after;
    else if (place.kind != TRACE_ALONG)
        rows_couple(values, target->where);
    if (is_own_row)
        return;
    traced->is_changed = true;
    traced->is_fresh |= !is_sum && !tracer->may_be_skipped;
    if (traced->is_read_stale)
        couple_loop(tracer, target->where);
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
    trace first = rows_of_value(tracer, s->value);
    trace last = s->last ? rows_of_value(tracer, s->last) : (trace){0};
    bool is_over_rows = first.kind == TRACE_ONE && last.kind == TRACE_COUNT;
    trace position = is_over_rows ? (trace){TRACE_POSITION, last.rows} : (trace){0};
    /* Within one loop over a table's rows, another relates them in pairs. */
    const ast_variable *outer = tracer->loop_rows;
    if (is_over_rows && outer && (outer == last.rows || (outer->column && last.rows->column)))
        rows_couple(position, s->where);
    bool broke_rows = tracer->breaks_rows, was_skipped = tracer->may_be_skipped;
    bool is_watched = is_over_rows && tracer->depth == tracer->watched_depth;
    if (is_watched) {
        tracer->loop_rows = last.rows;
        tracer->loop++;
        tracer->may_be_skipped = false;
    }
    tracer->breaks_rows = is_watched;
    tracer->depth += is_over_rows;
    tracer->deepest = MAX(tracer->deepest, tracer->depth);
    if (s->variable)
        bind(tracer, s->variable, position);
    follow(tracer, s->body);
    tracer->depth -= is_over_rows;
    tracer->breaks_rows = broke_rows;
    tracer->may_be_skipped = was_skipped;
    if (is_watched)
        tracer->loop_rows = NULL;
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
    case STATEMENT_TILDE: rows_of_value(tracer, s->tilde->density); break;
    case STATEMENT_IF: follow_branch(tracer, s); break;
    case STATEMENT_WHILE:
    case STATEMENT_FOR: follow_loop(tracer, s); break;
    case STATEMENT_BREAK:
        if (tracer->breaks_rows)
            couple_loop(tracer, s->where);
        break;
    case STATEMENT_RETURN:
        couple_loop(tracer, s->where);
        if (s->value)
            tracer->result =
                stored(tracer, tracer->result, s->value, rows_of_value(tracer, s->value));
        break;
    default:
        if (s->value)
            rows_of_value(tracer, s->value);
        for (size_t i = 0; i < s->statements.count; i++)
            follow(tracer, s->statements.items[i]);
    }
}

void rows_check(checker *checker) {
    const ast_program *program = checker->program;
    tracer tracer = {.checker = checker,
                     .variables = JOB_ARRAY(checker->job, traced_variable, program->slot_count)};
    do {
        for (int block = BLOCK_DATA; block < BLOCK_COUNT; block++)
            for (size_t i = 0; i < program->blocks[block].count; i++)
                follow(&tracer, program->blocks[block].items[i]);
    } while (++tracer.watched_depth < tracer.deepest);
}
