/* Statements for the new rows. Outside the loops over an axis, each twin goes just before the
 * fit's statement, so that both see the same values of the fit. */
#include "compiler/forms/predict/twinner.h"

#include <string.h>

enum { DEEPEST_CALL = 8 };

static void follow(twinner *t, ast_statement *s, ast_statements *out);

static ast_statement *emit(const twinner *t, ast_statements *out, ast_statement made) {
    ast_statement *kept = job_copy(t->study->job, &made, 1, sizeof made);
    LIST_PUSH(t->study->job, *out, kept);
    return kept;
}

static ast_statement *follow_body(twinner *t, ast_statement *s) {
    if (!s)
        return NULL;
    ast_statement *block = JOB_NEW(t->study->job, ast_statement);
    block->kind = STATEMENT_BLOCK;
    follow(t, s, &block->statements);
    return block;
}

static ast_variable *new_twin(twinner *t, const ast_variable *variable) {
    ast_variable *twin = job_copy(t->study->job, variable, 1, sizeof *variable);
    twin->slot += t->first_twin;
    twin->labels = (ast_labels){0};
    if (twin->role == VARIABLE_DERIVED)
        twin->role = VARIABLE_LOCAL;
    return t->slots[variable->slot].twin = twin;
}

static ast_expression *value_of_twin(twinner *t, const ast_expression *e) {
    if (!e)
        return NULL;
    form f = twin_expression(t, e);
    return twin_value(t, e, &f);
}

static ast_expression *twin_bound(twinner *t, const ast_expression *bound, const form *bounded) {
    form f = bound ? twin_expression(t, bound) : (form){0};
    if (bound && ast_rank(bound->type) > 0 && !rows_have_same_axes(&f.rows, &bounded->rows))
        return twin_coupling(t, bound, &f);
    return bound ? twin_value(t, bound, &f) : NULL;
}

/* Sets the axes that the sizes give, unless the form has them. */
static ast_layout *twin_layout(twinner *t, const ast_layout *layout, form *f) {
    job *job = t->study->job;
    ast_layout *twin = job_copy(job, layout, 1, sizeof *layout);
    ast_expressions *lists[] = {&twin->dimensions, &twin->sizes};
    for (size_t list = 0, d = 0; list < COUNT_OF(lists); list++) {
        ast_expressions *sizes = lists[list];
        sizes->items = job_copy(job, sizes->items, sizes->count, sizeof *sizes->items);
        for (size_t i = 0; i < sizes->count; i++, d++) {
            form size = twin_expression(t, sizes->items[i]);
            size.rows.counts = layout->base == TYPE_TUPLE ? AXIS_NONE : size.rows.counts;
            size.rows.counts = f->rows.axes[d] =
                f->rows.axes[d] ? f->rows.axes[d] : size.rows.counts;
            sizes->items[i] = twin_size(t, sizes->items[i], &size);
        }
    }
    twin->lower = twin_bound(t, layout->lower, f);
    twin->upper = twin_bound(t, layout->upper, f);
    return twin;
}

static void declare(twinner *t, const ast_statement *s, ast_statements *out) {
    const ast_variable *variable = s->variable;
    twin_slot *slot = &t->slots[variable->slot];
    form own = variable->role == VARIABLE_DATA ? slot->form : (form){0};
    ast_layout *layout = variable->layout ? twin_layout(t, variable->layout, &own) : NULL;
    form given = variable->value ? twin_expression(t, variable->value) : own;
    if (!layout)
        memcpy(own.rows.axes, given.rows.axes, sizeof own.rows.axes);
    if (!variable->is_reassigned) {
        own.rows.counts = given.rows.counts;
        own.rows.position = given.rows.position;
        own.loss = given.loss;
    }
    own.is_local = t->loops.count > 0;
    *slot = (twin_slot){.form = own};
    if (!own.is_local && !rows_have_axis(&own.rows))
        return;
    ast_variable *twin = new_twin(t, variable);
    twin->layout = layout;
    if (own.rows.position)
        twin->value = given.twin;
    else if (variable->value)
        twin->value = rows_have_same_axes(&own.rows, &given.rows)
                          ? twin_value(t, variable->value, &given)
                          : twin_coupling(t, variable->value, &given);
    emit(t, out, (ast_statement){.kind = STATEMENT_DECLARE, .where = s->where, .variable = twin});
}

static bool has_position(twinner *t, const ast_expression *target, axis wanted) {
    for (size_t i = 0; i < target->indices.count; i++) {
        const ast_expression *index = target->indices.items[i].first;
        if (index && twin_expression(t, index).rows.position == wanted)
            return true;
    }
    return target->operands.count && has_position(t, target->operands.items[0], wanted);
}

/* Whether each round of the loops around an assignment stores only in its own entries. */
static bool stays_in_own_entries(twinner *t, const ast_expression *target, const form *variable) {
    for (int d = 0; d < SHAPE_MAX_RANK; d++) {
        axis own = variable->rows.axes[d];
        form place = twin_expression(t, target);
        if (own && !rows_count_axes(&place.rows, own) && !has_position(t, target, own))
            return false;
    }
    for (size_t i = 0; i < t->loops.count && rows_have_axis(&variable->rows); i++)
        if (!has_position(t, target, t->loops.items[i].axis))
            return false;
    return true;
}

static void spoil(twinner *t, const ast_expression *target, ast_expression *obstacle,
                  ast_statements *out) {
    WALK_STORED (variable, target) {
        ast_expression *whole =
            ast_expression_new(t->study->job, EXPRESSION_VARIABLE, target->where);
        whole->variable = t->slots[variable->slot].twin;
        if (whole->variable)
            emit(t, out,
                 (ast_statement){.kind = STATEMENT_ASSIGN, .target = whole, .value = obstacle});
    }
}

static void assign(twinner *t, const ast_statement *s, ast_statements *out) {
    const ast_variable *root = walk_root(s->target);
    twin_slot *slot = root ? &t->slots[root->slot] : NULL;
    form value = twin_expression(t, s->value), place = {0};
    if (slot && slot->twin) {
        bool was_stale = slot->is_stale;
        slot->is_stale = false;
        place = twin_expression(t, s->target);
        if (!stays_in_own_entries(t, s->target, &slot->form) || place.obstacle)
            place = (form){.loss = s->target->where};
        slot->is_stale = was_stale && s->target->kind != EXPRESSION_VARIABLE;
    }
    if (!place.twin)
        spoil(t, s->target, twin_coupling(t, s->target, &place), out);
    else if (!rows_have_same_axes(&place.rows, &value.rows))
        spoil(t, s->target, twin_coupling(t, s->value, &value), out);
    else
        emit(t, out,
             (ast_statement){.kind = STATEMENT_ASSIGN,
                             .where = s->where,
                             .target = place.twin,
                             .value = twin_value(t, s->value, &value)});
}

static void add_term(twinner *t, const term *original, ast_statements *out) {
    const ast_statement *s = original->statement;
    if (s->kind != STATEMENT_TILDE && s->kind != STATEMENT_TARGET)
        return;
    const ast_expression *e = original->call ? original->call : s->value;
    const ast_variable *subject = original->subject ? t->slots[original->subject->slot].twin : NULL;
    form added = twin_addition(t, e);
    if (!subject && !t->loops.count && !rows_have_axis(&added.rows))
        return;
    ast_statement *twin = emit(t, out, *s);
    ast_expression *value = twin_value(t, e, &added);
    /* The censoring of an outcome is no part of a draw, so its obstacle is left where it is. */
    if (added.obstacle && added.twin && original->call)
        value = added.twin;
    if (subject && !added.twin)
        value = twin_coupling(t, e, &added);
    if (s->tilde) {
        twin->tilde = job_copy(t->study->job, s->tilde, 1, sizeof *s->tilde);
        twin->tilde->density = value;
    } else {
        twin->value = value;
    }
    twin_term found = {.original = original,
                       .twin = term_describe(t->study->job, twin),
                       .axis = added.rows.axes[0]};
    if (subject && found.twin.subject != subject) {
        *twin = (ast_statement){.kind = STATEMENT_TARGET, .value = twin_coupling(t, e, &added)};
        found.twin = (term){.statement = twin, .subject = subject, .is_law = original->is_law};
    }
    found.twin.is_whole = original->is_whole;
    for (size_t i = 0; i < t->loops.count; i++)
        if (t->loops.items[i].axis == AXIS_ROWS)
            found.position = t->loops.items[i].variable;
    LIST_PUSH(t->study->job, t->result->terms, found);
}

/* A variable from outside that a loop over an axis changes is either stored entry by entry, or is
 * scratch space, which each round must set before it reads it. */
static void prepare_stored(twinner *t, ast_variable *root, span where, axis over,
                           ast_statements *out) {
    twin_slot *slot = &t->slots[root->slot];
    slot->form.is_local = true;
    slot->is_stale |= !rows_count_axes(&slot->form.rows, over);
    if (slot->twin)
        return;
    ast_variable *twin = new_twin(t, root);
    twin->role = VARIABLE_LOCAL;
    twin->value = NULL;
    if (!root->layout) {
        twin->value = ast_expression_new(t->study->job, EXPRESSION_VARIABLE, where);
        twin->value->type = root->type;
        twin->value->variable = root;
    }
    emit(t, out, (ast_statement){.kind = STATEMENT_DECLARE, .variable = twin});
}

static void prepare_loop(twinner *t, const ast_statement *s, const ast_statement *loop, axis over,
                         ast_statements *out) {
    WALK_STORED (variable, s->target)
        if (variable->slot <= loop->variable->slot)
            prepare_stored(t, variable, s->where, over, out);
    WALK_INNER (inner, s)
        prepare_loop(t, inner, loop, over, out);
}

static twin_slot *copy_slots(const twinner *t) {
    return job_copy(t->study->job, t->slots, t->first_twin + 1, sizeof *t->slots);
}

static axis axis_of_loop(twinner *t, const ast_statement *s) {
    if (s->kind != STATEMENT_FOR)
        return AXIS_NONE;
    form first = twin_expression(t, s->value), last = twin_expression(t, s->last);
    axis over = rows_of_loop(&first.rows, &last.rows);
    for (size_t i = 0; i < t->loops.count; i++)
        if (t->loops.items[i].axis == over)
            return AXIS_NONE;
    return over;
}

static void follow_axis_loop(twinner *t, const ast_statement *s, axis over, ast_statements *out) {
    twinner outer = *t;
    t->slots = copy_slots(t);
    prepare_loop(t, s->body, s, over, out);
    ast_statement loop = *s;
    loop.last = twin_size(t, s->last, &(form){.rows.counts = over});
    t->slots[s->variable->slot] = (twin_slot){.form = {.rows.position = over, .is_local = true}};
    loop.variable = new_twin(t, s->variable);
    LIST_PUSH(t->study->job, t->loops, ((struct axis_loop){over, s->variable}));
    t->may_break = false;
    t->exit = NULL;
    loop.body = follow_body(t, s->body);
    loop.last = t->exit ? t->exit : loop.last;
    emit(t, out, loop);
    /* What an inner loop leaves in scratch space comes from one of its rounds. */
    for (size_t i = 0; outer.loops.count && i < t->first_twin; i++)
        outer.slots[i].is_stale |= t->slots[i].is_stale && outer.slots[i].twin;
    t->slots = outer.slots;
    t->loops.count--;
    t->may_break = outer.may_break;
    t->exit = outer.exit;
}

/* Scratch space is also set by `for (k in 1:K) v[k] = ...`, if it has K elements. */
static void note_filling(twinner *t, const ast_statement *loop, const ast_statement *s) {
    for (size_t i = 0; i < s->statements.count; i++)
        note_filling(t, loop, s->statements.items[i]);
    if (walk_fills(loop, s))
        t->slots[walk_root(s->target)->slot].is_stale = false;
}

/* A branch or a loop that is not over an axis. The twins within share it with the fit. */
static void follow_control(twinner *t, const ast_statement *s, ast_statements *out) {
    ast_statement made = *s;
    bool is_within = t->loops.count > 0, could_break = t->may_break;
    if (is_within) {
        made.value = value_of_twin(t, s->value);
        made.last = value_of_twin(t, s->last);
    }
    if (s->variable) {
        t->slots[s->variable->slot] = (twin_slot){.form.is_local = is_within};
        made.variable = is_within ? new_twin(t, s->variable) : s->variable;
    }
    t->may_break |= s->kind != STATEMENT_IF;
    twin_slot *before = is_within ? copy_slots(t) : NULL;
    made.body = follow_body(t, s->body);
    twin_slot *after = t->slots;
    t->slots = before ? before : after;
    made.otherwise = follow_body(t, s->otherwise);
    for (size_t i = 0; before && i < t->first_twin; i++)
        after[i].is_stale |= before[i].is_stale;
    t->slots = after;
    if (is_within && s->kind == STATEMENT_FOR)
        note_filling(t, s, s->body);
    t->may_break = could_break;
    emit(t, out, made);
}

static void follow_exit(twinner *t, ast_statement *s, ast_statements *out) {
    bool is_return = s->kind == STATEMENT_RETURN;
    if (t->loops.count && (is_return || (s->kind == STATEMENT_BREAK && !t->may_break)))
        t->exit = twin_obstacle(t, s->where, "this makes each row depend on those before it");
    ast_statement made = *s;
    if (is_return && s->value) {
        form result = twin_expression(t, s->value);
        LIST_PUSH(t->study->job, t->returns, result);
        made.value = twin_value(t, s->value, &result);
    }
    emit(t, out, made);
}

static void follow(twinner *t, ast_statement *s, ast_statements *out) {
    const term *own = t->result ? term_find(&t->study->terms, s) : NULL;
    axis over = axis_of_loop(t, s);
    if (own)
        add_term(t, own, out);
    if (s->kind == STATEMENT_DECLARE) {
        declare(t, s, out);
    } else if (s->kind == STATEMENT_ASSIGN) {
        assign(t, s, out);
    } else if (over) {
        follow_axis_loop(t, s, over, out);
    } else if (s->body) {
        follow_control(t, s, out);
        return;
    } else if (s->kind == STATEMENT_RETURN || s->kind == STATEMENT_BREAK ||
               s->kind == STATEMENT_CONTINUE) {
        follow_exit(t, s, out);
        return;
    }
    for (size_t i = 0; i < s->statements.count; i++)
        follow(t, s->statements.items[i], out);
    if (!t->loops.count && s->kind != STATEMENT_BLOCK)
        LIST_PUSH(t->study->job, *out, s);
}

static void note_obstacle(void *found, const ast_expression *e) {
    *(bool *)found |= e->kind == EXPRESSION_STRING;
}

form twin_call(twinner *t, const ast_expression *call, const form *operands) {
    job *job = t->study->job;
    const ast_function *function = call->function;
    if (function->is_recursive || t->call_depth == DEEPEST_CALL || !ast_rank(call->type))
        return (form){0};
    twinner inner = {.study = t->study,
                     .request = t->request,
                     .slots = JOB_ARRAY(job, twin_slot, function->slot_count + 1),
                     .first_twin = function->slot_count,
                     .call_depth = t->call_depth + 1};
    ast_expression *twin = job_copy(job, call, 1, sizeof *call);
    twin->function = job_copy(job, function, 1, sizeof *function);
    twin->function->slot_count *= 2;
    twin->function->parameters = (ast_variables){0};
    twin->operands = (ast_expressions){0};
    for (size_t i = 0; i < call->operands.count; i++) {
        ast_variable *parameter = function->parameters.items[i];
        inner.slots[i].form = operands[i];
        inner.slots[i].form.twin = NULL;
        LIST_PUSH(job, twin->function->parameters, parameter);
        LIST_PUSH(job, twin->operands, call->operands.items[i]);
        if (!operands[i].twin)
            continue;
        LIST_PUSH(job, twin->function->parameters, new_twin(&inner, parameter));
        LIST_PUSH(job, twin->operands, operands[i].twin);
    }
    twin->function->body = follow_body(&inner, function->body);
    bool fails = inner.returns.count == 0 || !rows_have_axis(&inner.returns.items->rows);
    walk_all(twin->function->body, note_obstacle, &fails);
    for (size_t i = 0; i < inner.returns.count; i++)
        fails |= !rows_have_same_axes(&inner.returns.items[i].rows, &inner.returns.items->rows);
    if (fails)
        return (form){0};
    form made = {.twin = twin};
    memcpy(made.rows.axes, inner.returns.items[0].rows.axes, sizeof made.rows.axes);
    return made;
}

static const ast_variable *first_size(const ast_variable *variable) {
    const ast_expression *size = variable->column ? NULL : walk_extent(variable->layout, 0);
    return size && size->kind == EXPRESSION_VARIABLE ? size->variable : NULL;
}

/* Columns that come from JSON belong to no table, and pair with any of their length. */
static bool is_in_same_table(const study *study, const ast_variable *a, const ast_variable *b) {
    int first = study_global(study, a)->data->table, second = study_global(study, b)->data->table;
    if (a->by.text || ast_rank(a->type) == 0 || a->type.base == TYPE_TUPLE)
        return false;
    if (a == b || (first >= 0 && second >= 0))
        return first == second;
    return (a->column || b->column) && (a->column || first >= 0) && (b->column || second >= 0) &&
           study_row_count(study, a) == study_row_count(study, b);
}

static void mark_data(twinner *t) {
    const ast_variables *data = &t->study->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++) {
        const ast_variable *variable = data->items[i];
        form *own = &t->slots[variable->slot].form;
        if (variable->by.text)
            own->rows.axes[0] = twin_level_axis(t, variable->labels.of[0]);
        if (!is_in_same_table(t->study, variable, t->request.column))
            continue;
        own->rows.axes[0] = AXIS_ROWS;
        if (first_size(variable))
            t->slots[first_size(variable)->slot].form.rows.counts = AXIS_ROWS;
    }
}

twins twins_make(const study *study, twin_request request) {
    twinner *t = JOB_NEW(study->job, twinner);
    twins made = {.twinner = t};
    *t = (twinner){.study = study,
                   .request = request,
                   .slots = JOB_ARRAY(study->job, twin_slot, study->first_twin + 1),
                   .first_twin = study->first_twin,
                   .result = &made};
    mark_data(t);
    const ast_statements *blocks = study->unit->options.program->blocks;
    ast_statements declarations = {0};
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PARAMETERS; block++)
        for (size_t i = 0; i < blocks[block].count; i++)
            follow(t, blocks[block].items[i],
                   block == BLOCK_TRANSFORMED_DATA ? &made.preparation : &declarations);
    for (size_t i = 0; i < study->body.count; i++)
        follow(t, study->body.items[i], &made.body);
    t->result = NULL;
    return made;
}

ast_variable *twins_variable(const twins *twins, const ast_variable *variable) {
    return twins->twinner->slots[variable->slot].twin;
}

axis twins_axis(const twins *twins, const ast_variable *variable, int dimension) {
    return twins->twinner->slots[variable->slot].form.rows.axes[dimension];
}

bool twins_counts_rows(const twins *twins, const ast_variable *variable) {
    return twins->twinner->slots[variable->slot].form.rows.counts == AXIS_ROWS;
}

const value *twins_shape(lowering *l, const twins *twins, const ast_variable *variable) {
    value *shape = value_shape(l, study_shape(twins->twinner->study, variable));
    for (int d = 0; d < shape->rank; d++) {
        axis own = twins_axis(twins, variable, d);
        if (own)
            shape->extents[d] = ir_int(&l->b, (int64_t)twin_length(twins->twinner, own));
    }
    return shape;
}

const ast_variable *twins_find_column(const study *study, const ast_variable *outcome) {
    if (ast_rank(outcome->type) == 0 || outcome->by.text)
        return NULL;
    if (outcome->role == VARIABLE_DATA)
        return outcome;
    slice sources = study_slice(study);
    sources.needs[outcome->slot] = true;
    slice_cut(&sources, study->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA]);
    const ast_variables *data = &study->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++) {
        const ast_variable *column = data->items[i];
        if (!sources.needs[column->slot] || !is_in_same_table(study, column, column))
            continue;
        twins tried = twins_make(study, (twin_request){.column = column});
        if (twins_axis(&tried, outcome, 0) == AXIS_ROWS)
            return column;
    }
    return NULL;
}
