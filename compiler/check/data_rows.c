/* Follows the data's rows through a checked program, to find which can be dropped, and which
 * columns pair by position. Rows are coupled where the row analysis finds that their order may
 * matter, and where one round of a loop over them reads what an earlier one left behind. */
#include "compiler/analysis/rows.h"
#include "compiler/check/totals.h"

/* Past these, a call is taken to couple its arguments' rows. */
enum { MOST_CALLS = 10000, DEEPEST_CALL = 20 };

/* A variable, and its uses so far within the loop over rows that `loop` numbers. */
typedef struct {
    row_form form;
    size_t loop;
    bool is_fresh; /* This row has given it a value of its own. */
    bool is_read_stale, is_changed;
} traced_variable;

typedef struct {
    checker *checker;
    traced_variable *variables; /* By slot, in the function being followed. */
    ast_variable **data;        /* By slot, in the program. */
    row_form result;
    totals totals;
    /* Loops over rows may nest, so each pass watches those at one depth. */
    int depth, watched_depth, deepest;
    row_axis loop_rows; /* What the watched loop runs over, or AXIS_NONE outside it. */
    size_t loop, call_count;
    int call_depth;
    bool may_be_skipped; /* Some rows may not reach the statement. */
    bool breaks_rows;    /* The innermost loop is the watched one. */
} row_tracer;

/* Each data variable has rows of its own, since only the data show which share a table. */
static ast_variable *owner_of(const row_tracer *tracer, row_axis rows) {
    return tracer->data[(rows & ~(row_axis)AXIS_FLAT) - AXIS_ROWS];
}

static row_form of_expression(row_tracer *tracer, const ast_expression *e);
static void follow(row_tracer *tracer, const ast_statement *s);

static void couple(const row_tracer *tracer, row_axis rows, span where) {
    if (rows && !owner_of(tracer, rows)->rows_coupled_at.source)
        owner_of(tracer, rows)->rows_coupled_at = where;
}

static const ast_variable *levels_along(const ast_expression *value) {
    const ast_variable *labelled = value->labels ? value->labels->of[0] : NULL;
    return labelled && labelled->column == COLUMN_FACTOR ? labelled : NULL;
}

static void refuse_levels(const row_tracer *tracer, row_axis rows, const ast_variable *factor,
                          span where) {
    if (!factor || !owner_of(tracer, rows)->column)
        return;
    const char *title = factor_title(factor);
    check_fail(tracer->checker, where,
               "the levels of '%s' would pair by position with the rows of '%s'\nIndex a value for "
               "each level by the factor, as in b[%s]. Declare a column with one value for each "
               "level as in: column real u by %s;",
               title, owner_of(tracer, rows)->name, factor->name, title);
}

/* Notes that the rows meet, by position, a dimension of a value that runs over `other`. */
static void meet(const row_tracer *tracer, row_axis rows, const ast_expression *value,
                 int dimension, row_axis other) {
    if (!other || (rows ^ other) & AXIS_FLAT) {
        refuse_levels(tracer, rows, dimension ? NULL : levels_along(value), value->where);
        couple(tracer, rows, value->where);
        couple(tracer, other, value->where);
        return;
    }
    ast_pairing pair = {owner_of(tracer, rows), owner_of(tracer, other), value->where};
    if (pair.first != pair.second)
        LIST_PUSH(tracer->checker->job, tracer->checker->program->pairings, pair);
}

/* For operands that go together element by element. */
static void require_same_levels(const row_tracer *tracer, const ast_expression *e) {
    const ast_variable *so_far = NULL;
    for (size_t i = 0; i < e->operands.count; i++) {
        const ast_expression *operand = e->operands.items[i];
        const ast_variable *own = !e->is_mapped || e->is_mapped[i] ? levels_along(operand) : NULL;
        if (own && so_far && own != so_far)
            check_fail(tracer->checker, operand->where,
                       "this has one entry for each level of '%s', so it cannot pair by position "
                       "with the levels of '%s'\nIndex each by its factor, or join the factors "
                       "with 'by'.",
                       factor_title(own), factor_title(so_far));
        so_far = own ? own : so_far;
    }
}

static const ast_variable *columns_along(const ast_expression *value, int dimension) {
    const ast_variable *labelled =
        value->labels && dimension >= 0 ? value->labels->of[dimension] : NULL;
    return labelled && labelled->column == COLUMN_MATRIX ? labelled : NULL;
}

/* In a product or a GLM, notes where the weights are labelled by another matrix. */
static void note_columns(const row_tracer *tracer, const ast_expression *call) {
    for (size_t i = 0; i + 1 < call->operands.count; i++) {
        const ast_expression *rows = call->operands.items[i];
        const ast_variable *own = columns_along(rows, ast_rank(rows->type) - 1);
        for (size_t k = i + 1; own && k < call->operands.count; k++) {
            const ast_variable *other = columns_along(call->operands.items[k], 0);
            if (other && other != own)
                LIST_PUSH(tracer->checker->job, tracer->checker->program->column_pairings,
                          ((ast_pairing){own, other, call->where}));
        }
    }
}

static row_form take_step(row_tracer *tracer, const ast_expression *e, const row_form *parts) {
    row_step step = rows_step(tracer->checker->job, e, parts);
    bool is_index = e->kind == EXPRESSION_INDEX;
    for (size_t i = 0; i < step.findings.count; i++) {
        row_finding found = step.findings.items[i];
        const ast_expression *part = *walk_part(e, found.part);
        if (is_index && found.use == ROWS_ORDERED && found.part > 0)
            refuse_levels(tracer, found.axis, part->type.factor, e->where);
        /* A range may end at another table's count without pairing the two. */
        if (found.use == ROWS_PAIRED && !(is_index && step.roles[found.part] == PART_LENGTH))
            meet(tracer, found.axis, part, found.dimension, found.other);
        if (found.use == ROWS_ORDERED || found.use == ROWS_FLATTENED || found.use == ROWS_NUMBERED)
            couple(tracer, found.axis, found.use == ROWS_NUMBERED ? part->where : e->where);
    }
    step.form.total = totals_step(&tracer->totals, e, parts, &step);
    return step.form;
}

static row_form *of_parts(row_tracer *tracer, const ast_expression *e, size_t first) {
    size_t count = walk_part_count(e);
    row_form *parts = count ? JOB_ARRAY(tracer->checker->job, row_form, count) : NULL;
    for (size_t i = first; i < count; i++)
        if (*walk_part(e, i))
            parts[i] = of_expression(tracer, *walk_part(e, i));
    return parts;
}

static row_form of_index(row_tracer *tracer, const ast_expression *e, row_form base) {
    row_form *parts = of_parts(tracer, e, 1);
    parts[0] = base;
    return take_step(tracer, e, parts);
}

/* For a use that takes a value as a number, so that a position would depend on the other rows. */
static row_form of_value(row_tracer *tracer, const ast_expression *expression) {
    row_form found = of_expression(tracer, expression);
    couple(tracer, found.position, expression->where);
    found.position = AXIS_NONE;
    return found;
}

static traced_variable *in_this_loop(const row_tracer *tracer, const ast_variable *variable) {
    traced_variable *traced = &tracer->variables[variable->slot];
    if (traced->loop != tracer->loop)
        *traced = (traced_variable){.form = traced->form, .loop = tracer->loop};
    return traced;
}

static row_form of_variable(row_tracer *tracer, const ast_expression *variable) {
    traced_variable *traced = in_this_loop(tracer, variable->variable);
    traced->is_read_stale |= !traced->is_fresh;
    if (traced->is_read_stale && traced->is_changed)
        couple(tracer, tracer->loop_rows, variable->where);
    if (rows_have_axis(&traced->form))
        LIST_PUSH(tracer->checker->job, tracer->totals.columns, variable);
    return traced->form;
}

static void bind(const row_tracer *tracer, const ast_variable *variable, row_form value) {
    tracer->variables[variable->slot] =
        (traced_variable){.form = value, .loop = tracer->loop, .is_fresh = true};
}

static row_form of_users_call(row_tracer *caller, const ast_expression *call,
                              const row_form *arguments) {
    const ast_function *function = call->function;
    bool has_rows = false, may_follow = !function->is_recursive &&
                                        caller->call_count < MOST_CALLS &&
                                        caller->call_depth < DEEPEST_CALL;
    for (size_t i = 0; i < call->operands.count; i++) {
        const row_form *own = &arguments[i];
        has_rows |= rows_have_axis(own) || own->counts || own->position || own->total;
        for (int d = 0; !may_follow && d < SHAPE_MAX_RANK; d++)
            couple(caller, own->position ? own->position : own->axes[d], call->where);
    }
    if (!has_rows || !may_follow)
        return (row_form){0};
    job *job = caller->checker->job;
    row_tracer callee = {.checker = caller->checker,
                         .variables = JOB_ZEROED_BLOCK(job, traced_variable, function->slot_count),
                         .data = caller->data,
                         .totals.data = caller->data,
                         .call_count = caller->call_count + 1,
                         .call_depth = caller->call_depth + 1};
    do {
        for (size_t i = 0; i < call->operands.count; i++)
            bind(&callee, function->parameters.items[i], arguments[i]);
        follow(&callee, function->body);
    } while (++callee.watched_depth < callee.deepest);
    job_block_free(job, callee.variables);
    caller->call_count = callee.call_count;
    return callee.result;
}

static row_form of_compound(row_tracer *tracer, const ast_expression *e) {
    const row_form *parts = of_parts(tracer, e, 0);
    if (e->kind == EXPRESSION_CALL && e->map == MAP_NONE) {
        if (function_is_users(e->function))
            return of_users_call(tracer, e, parts);
        note_columns(tracer, e);
    } else if (e->kind == EXPRESSION_CALL || e->kind == EXPRESSION_OPERATOR ||
               (e->kind == EXPRESSION_CHOICE && ast_rank(e->operands.items[0]->type) > 0)) {
        require_same_levels(tracer, e);
    }
    return take_step(tracer, e, parts);
}

static row_form of_expression(row_tracer *tracer, const ast_expression *e) {
    if (e->kind == EXPRESSION_VARIABLE)
        return of_variable(tracer, e);
    size_t earlier = tracer->totals.columns.count;
    const ast_expression *misused = tracer->totals.misused;
    row_form form = of_compound(tracer, e);
    if (e->is_meant_as_total)
        form.total = NULL;
    /* A summary such as mean(x) stays as it is in the loop that a message suggests. */
    if (!rows_have_axis(&form) && !form.total && misused == tracer->totals.misused)
        tracer->totals.columns.count = earlier;
    return form;
}

/* An int that is a data variable's first extent counts its rows. */
static void declare_data(row_tracer *tracer, ast_variable *variable) {
    const ast_expression *extent = walk_extent(variable->layout, 0);
    row_axis rows = AXIS_ROWS + (row_axis)variable->slot;
    bool has_rows = ast_rank(variable->type) > 0 && !variable->labels.of[0];
    tracer->data[variable->slot] = variable;
    bind(tracer, variable, (row_form){.axes = {has_rows ? rows : AXIS_NONE}});
    if (extent && extent->kind == EXPRESSION_VARIABLE &&
        !tracer->variables[extent->variable->slot].form.counts)
        bind(tracer, extent->variable, (row_form){.counts = rows});
}

/* The form of a place once a whole value is stored in it. */
static row_form stored(row_tracer *tracer, row_form place, const ast_expression *value,
                       row_form given) {
    row_form after = {.total = given.total};
    for (int d = 0; d < SHAPE_MAX_RANK; d++) {
        if (place.axes[d] && d < ast_rank(value->type))
            meet(tracer, place.axes[d], value, d, given.axes[d]);
        after.axes[d] = place.axes[d] ? place.axes[d] : given.axes[d];
    }
    return after;
}

static void declare(row_tracer *tracer, const ast_variable *variable) {
    const ast_expression *value = variable->value;
    row_form own = {0};
    for (size_t d = 0; walk_extent(variable->layout, d); d++)
        own.axes[d] = of_value(tracer, walk_extent(variable->layout, d)).counts;
    if (value && ast_is_scalar(variable->type) && !variable->is_reassigned)
        own = of_expression(tracer, value);
    else if (value)
        own = stored(tracer, own, value, of_value(tracer, value));
    bind(tracer, variable, own);
}

/* Follows the indices of a target without reading its variable. */
static row_form of_target(row_tracer *tracer, const ast_expression *target, bool *is_own_row) {
    if (target->kind == EXPRESSION_VARIABLE)
        return tracer->variables[target->variable->slot].form;
    row_form base = of_target(tracer, target->operands.items[0], is_own_row);
    if (target->kind != EXPRESSION_INDEX)
        return base;
    for (size_t d = 0; tracer->loop_rows && d < target->indices.count; d++) {
        ast_index index = target->indices.items[d];
        *is_own_row |= base.axes[d] && index.kind == INDEX_SINGLE &&
                       of_expression(tracer, index.first).position == tracer->loop_rows;
    }
    return of_index(tracer, target, base);
}

static bool is_watched_position(const ast_expression *e, const void *context) {
    const row_tracer *own = context;
    return e->kind == EXPRESSION_VARIABLE && own->loop_rows &&
           own->variables[e->variable->slot].form.position == own->loop_rows;
}

static void store(row_tracer *tracer, const ast_expression *target, const ast_expression *value,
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
    if ((is_sum || target->kind != EXPRESSION_VARIABLE) && !after.total)
        after.total = traced->form.total;
    if (target->kind == EXPRESSION_VARIABLE)
        traced->form = after;
    traced->form.total = after.total;
    for (int d = 0; target->kind != EXPRESSION_VARIABLE && d < SHAPE_MAX_RANK; d++)
        couple(tracer, place.axes[d] ? AXIS_NONE : given.axes[d], target->where);
    if (is_own_row)
        return;
    traced->is_changed = true;
    /* If the row chooses the element to set, the others keep what earlier rows left. */
    traced->is_fresh |=
        !is_sum && !tracer->may_be_skipped && !walk_find(target, is_watched_position, tracer);
    if (traced->is_read_stale)
        couple(tracer, tracer->loop_rows, target->where);
}

/* A running total does not depend on the order of its terms, so adding to it is not a read. */
static void assign(row_tracer *tracer, const ast_statement *s) {
    const ast_expression *value = s->value, *left = NULL;
    if (value->kind == EXPRESSION_OPERATOR &&
        (value->operation == OPERATOR_ADD || value->operation == OPERATOR_SUBTRACT))
        left = value->operands.items[0];
    bool is_sum = left && (left == s->target || (left->kind == EXPRESSION_VARIABLE &&
                                                 s->target->kind == EXPRESSION_VARIABLE &&
                                                 left->variable == s->target->variable));
    value = is_sum ? value->operands.items[1] : value;
    store(tracer, s->target, value, of_value(tracer, value), is_sum);
}

static void follow_loop(row_tracer *tracer, const ast_statement *s) {
    row_form first = of_value(tracer, s->value);
    row_form last = s->last ? of_value(tracer, s->last) : (row_form){0};
    row_axis over = rows_of_loop(&first, &last), outer = tracer->loop_rows;
    bool is_over_rows = over;
    /* Within one loop over a table's rows, another relates them in pairs. */
    if (over && outer &&
        (outer == over || (owner_of(tracer, outer)->column && owner_of(tracer, over)->column)))
        couple(tracer, over, s->where);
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

static void follow_branch(row_tracer *tracer, const ast_statement *s) {
    of_value(tracer, s->value);
    bool was_skipped = tracer->may_be_skipped;
    tracer->may_be_skipped |= !s->otherwise;
    follow(tracer, s->body);
    tracer->may_be_skipped = was_skipped;
    if (s->otherwise)
        follow(tracer, s->otherwise);
}

static void follow(row_tracer *tracer, const ast_statement *s) {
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
            couple(tracer, tracer->loop_rows, s->where);
        break;
    case STATEMENT_RETURN:
        couple(tracer, tracer->loop_rows, s->where);
        if (s->value)
            tracer->result = stored(tracer, tracer->result, s->value, of_value(tracer, s->value));
        break;
    default:
        WALK_OWN (own, s)
            of_value(tracer, own);
        WALK_INNER (inner, s)
            follow(tracer, inner);
    }
    totals_end_statement(tracer->checker, &tracer->totals, s);
}

void rows_check(checker *checker) {
    const ast_program *program = checker->program;
    row_tracer tracer = {.checker = checker,
                         .variables = JOB_ARRAY(checker->job, traced_variable, program->slot_count),
                         .data = JOB_ARRAY(checker->job, ast_variable *, program->slot_count)};
    tracer.totals.data = tracer.data;
    do {
        for (int block = BLOCK_DATA; block < BLOCK_COUNT; block++)
            for (size_t i = 0; i < program->blocks[block].count; i++)
                follow(&tracer, program->blocks[block].items[i]);
    } while (++tracer.watched_depth < tracer.deepest);
}
