/* Statements for the new rows. Outside the loops over an axis, each twin goes just before the
 * fit's statement, so that both see the same values of the fit. */
#include "compiler/forms/predict/cloner.h"

#include "compiler/analysis/guards.h"

#include <string.h>

enum { DEEPEST_CALL = 8 };

static ast_statement *emit(const cloner *t, ast_statements *out, ast_statement made) {
    ast_statement *kept = job_copy(t->info->job, &made, 1, sizeof made);
    LIST_PUSH(t->info->job, *out, kept);
    return kept;
}

static ast_statement *follow_body(cloner *t, ast_statement *s) {
    if (!s)
        return NULL;
    ast_statement *block = JOB_NEW(t->info->job, ast_statement);
    block->kind = STATEMENT_BLOCK;
    clone_statement(t, s, &block->statements);
    return block;
}

static ast_variable *new_clone(cloner *t, const ast_variable *variable) {
    return t->slots[variable->slot].clone =
               clones_new_variable(t->info->job, variable, t->first_clone);
}

static ast_expression *value_of_clone(cloner *t, const ast_expression *e) {
    if (!e)
        return NULL;
    clone_form f = clone_expression(t, e);
    return clone_value(t, e, &f);
}

static ast_expression *clone_bound(cloner *t, const ast_expression *bound,
                                   const clone_form *bounded) {
    clone_form f = bound ? clone_expression(t, bound) : (clone_form){0};
    if (bound && ast_rank(bound->type) > 0 && !rows_have_same_axes(&f.rows, &bounded->rows))
        return clone_coupling(t, bound, &f);
    return bound ? clone_value(t, bound, &f) : NULL;
}

/* Sets the axes that the sizes give, unless the form has them. */
static ast_layout *clone_layout(cloner *t, const ast_layout *layout, clone_form *f) {
    job *job = t->info->job;
    ast_layout *clone = job_copy(job, layout, 1, sizeof *layout);
    ast_expressions *lists[] = {&clone->dimensions, &clone->sizes};
    for (size_t list = 0, d = 0; list < COUNT_OF(lists); list++) {
        ast_expressions *sizes = lists[list];
        sizes->items = job_copy(job, sizes->items, sizes->count, sizeof *sizes->items);
        for (size_t i = 0; i < sizes->count; i++, d++) {
            clone_form size = clone_expression(t, sizes->items[i]);
            size.rows.counts = layout->base == TYPE_TUPLE ? AXIS_NONE : size.rows.counts;
            size.rows.counts = f->rows.axes[d] =
                f->rows.axes[d] ? f->rows.axes[d] : size.rows.counts;
            sizes->items[i] = clone_size(t, sizes->items[i], &size);
        }
    }
    clone->lower = clone_bound(t, layout->lower, f);
    clone->upper = clone_bound(t, layout->upper, f);
    return clone;
}

/* The data among the call's operands follow the new rows, and all else is the fit's. */
static ast_expression *clone_process(cloner *t, const ast_expression *draw) {
    job *job = t->info->job;
    ast_expression *call = job_copy(job, draw, 1, sizeof *draw);
    call->operands.items = job_copy(job, draw->operands.items, draw->operands.count, sizeof call);
    for (size_t i = 0; i < draw->operands.count; i++) {
        const ast_expression *own = draw->operands.items[i];
        clone_form f = own->is_data ? clone_expression(t, own) : (clone_form){0};
        call->operands.items[i] =
            own->kind == EXPRESSION_LEVELS ? clone_size(t, own, &f) : clone_value(t, own, &f);
    }
    return call;
}

static void declare(cloner *t, const ast_statement *s, ast_statements *out) {
    const ast_variable *variable = s->variable;
    clone_slot *slot = &t->slots[variable->slot];
    clone_form own = variable->role == VARIABLE_DATA ? slot->form : (clone_form){0};
    ast_layout *layout = variable->layout ? clone_layout(t, variable->layout, &own) : NULL;
    clone_form given = variable->value ? clone_expression(t, variable->value) : own;
    if (!layout)
        memcpy(own.rows.axes, given.rows.axes, sizeof own.rows.axes);
    if (!variable->is_reassigned) {
        own.rows.counts = given.rows.counts;
        own.rows.position = given.rows.position;
        own.loss = given.loss;
    }
    own.is_local = t->loops.count > 0;
    *slot = (clone_slot){.form = own};
    if (!own.is_local && !rows_have_axis(&own.rows))
        return;
    ast_variable *clone = new_clone(t, variable);
    clone->layout = layout;
    if (own.rows.position)
        clone->value = given.clone;
    else if (t->result && variable->process && variable->process->rows == variable &&
             variable->process->for_new_rows)
        clone->value = clone_process(t, variable->process->for_new_rows);
    else if (variable->value)
        clone->value = rows_have_same_axes(&own.rows, &given.rows)
                           ? clone_value(t, variable->value, &given)
                           : clone_coupling(t, variable->value, &given);
    emit(t, out, (ast_statement){.kind = STATEMENT_DECLARE, .where = s->where, .variable = clone});
}

static bool has_position(cloner *t, const ast_expression *target, row_axis wanted) {
    for (size_t i = 0; i < target->indices.count; i++) {
        const ast_expression *index = target->indices.items[i].first;
        if (index && clone_expression(t, index).rows.position == wanted)
            return true;
    }
    return target->operands.count && has_position(t, target->operands.items[0], wanted);
}

/* Whether each round of the loops around an assignment stores only in its own entries. */
static bool stays_in_own_entries(cloner *t, const ast_expression *target,
                                 const clone_form *variable) {
    for (int d = 0; d < SHAPE_MAX_RANK; d++) {
        row_axis own = variable->rows.axes[d];
        clone_form place = clone_expression(t, target);
        if (own && !rows_count_axes(&place.rows, own) && !has_position(t, target, own))
            return false;
    }
    for (size_t i = 0; i < t->loops.count && rows_have_axis(&variable->rows); i++)
        if (!has_position(t, target, t->loops.items[i].axis))
            return false;
    return true;
}

static void spoil(cloner *t, const ast_expression *target, ast_expression *poison,
                  ast_statements *out) {
    WALK_STORED (variable, target) {
        ast_expression *whole =
            ast_expression_new(t->info->job, EXPRESSION_VARIABLE, target->where);
        whole->variable = t->slots[variable->slot].clone;
        if (whole->variable)
            emit(t, out,
                 (ast_statement){.kind = STATEMENT_ASSIGN, .target = whole, .value = poison});
    }
}

static void assign(cloner *t, const ast_statement *s, ast_statements *out) {
    const ast_variable *root = walk_root(s->target);
    clone_slot *slot = root ? &t->slots[root->slot] : NULL;
    clone_form value = clone_expression(t, s->value), place = {0};
    if (slot && slot->clone) {
        bool was_stale = slot->is_stale;
        slot->is_stale = false;
        place = clone_expression(t, s->target);
        if (!stays_in_own_entries(t, s->target, &slot->form) || place.poison)
            place = (clone_form){.loss = s->target->where};
        slot->is_stale = was_stale && s->target->kind != EXPRESSION_VARIABLE;
    }
    if (!place.clone)
        spoil(t, s->target, clone_coupling(t, s->target, &place), out);
    else if (!rows_have_same_axes(&place.rows, &value.rows))
        spoil(t, s->target, clone_coupling(t, s->value, &value), out);
    else
        emit(t, out,
             (ast_statement){.kind = STATEMENT_ASSIGN,
                             .where = s->where,
                             .target = place.clone,
                             .value = clone_value(t, s->value, &value)});
}

static void add_term(cloner *t, const term *original, ast_statements *out) {
    const ast_statement *s = original->statement;
    if (s->kind != STATEMENT_TILDE && s->kind != STATEMENT_TARGET)
        return;
    const ast_expression *e = original->call ? original->call : s->value;
    const ast_variable *subject =
        original->subject ? t->slots[original->subject->slot].clone : NULL;
    clone_form added = clone_addition(t, e);
    if (!subject && !t->loops.count && !rows_have_axis(&added.rows))
        return;
    ast_statement *clone = emit(t, out, *s);
    ast_expression *value = clone_value(t, e, &added);
    /* The censoring of an outcome is no part of a draw, so its obstacle is left where it is. */
    if (added.poison && added.clone && original->call)
        value = added.clone;
    if (subject && !added.clone)
        value = clone_coupling(t, e, &added);
    if (s->tilde) {
        clone->tilde = job_copy(t->info->job, s->tilde, 1, sizeof *s->tilde);
        clone->tilde->density = value;
    } else {
        clone->value = value;
    }
    clone_term found = {.original = original,
                        .clone = term_describe(t->info->job, clone),
                        .axis = added.rows.axes[0]};
    if (subject && found.clone.subject != subject) {
        *clone = (ast_statement){.kind = STATEMENT_TARGET, .value = clone_coupling(t, e, &added)};
        found.clone = (term){
            .statement = clone, .subject = subject, .is_distribution = original->is_distribution};
    }
    found.clone.is_whole = original->is_whole;
    for (size_t i = 0; i < t->loops.count; i++)
        if (t->loops.items[i].axis == AXIS_ROWS)
            found.position = t->loops.items[i].variable;
    LIST_PUSH(t->info->job, t->result->terms, found);
}

/* A variable from outside that a loop over an axis changes is either stored entry by entry, or is
 * scratch space, which each round must set before it reads it. */
static void prepare_stored(cloner *t, ast_variable *root, span where, row_axis over,
                           ast_statements *out) {
    clone_slot *slot = &t->slots[root->slot];
    slot->form.is_local = true;
    slot->is_stale |= !rows_count_axes(&slot->form.rows, over);
    if (slot->clone)
        return;
    ast_variable *clone = new_clone(t, root);
    clone->role = VARIABLE_LOCAL;
    clone->value = NULL;
    if (!root->layout) {
        clone->value = ast_expression_new(t->info->job, EXPRESSION_VARIABLE, where);
        clone->value->type = root->type;
        clone->value->variable = root;
    }
    emit(t, out, (ast_statement){.kind = STATEMENT_DECLARE, .variable = clone});
}

static void prepare_loop(cloner *t, const ast_statement *s, const ast_statement *loop,
                         row_axis over, ast_statements *out) {
    WALK_STORED (variable, s->target)
        if (variable->slot <= loop->variable->slot)
            prepare_stored(t, variable, s->where, over, out);
    WALK_INNER (inner, s)
        prepare_loop(t, inner, loop, over, out);
}

static clone_slot *copy_slots(const cloner *t) {
    return job_copy(t->info->job, t->slots, t->first_clone + 1, sizeof *t->slots);
}

static row_axis axis_of_loop(cloner *t, const ast_statement *s) {
    if (s->kind != STATEMENT_FOR)
        return AXIS_NONE;
    clone_form first = clone_expression(t, s->value), last = clone_expression(t, s->last);
    row_axis over = rows_of_loop(&first.rows, &last.rows);
    for (size_t i = 0; i < t->loops.count; i++)
        if (t->loops.items[i].axis == over)
            return AXIS_NONE;
    return over;
}

static void follow_axis_loop(cloner *t, const ast_statement *s, row_axis over,
                             ast_statements *out) {
    cloner outer = *t;
    t->slots = copy_slots(t);
    prepare_loop(t, s->body, s, over, out);
    ast_statement loop = *s;
    loop.last = clone_size(t, s->last, &(clone_form){.rows.counts = over});
    t->slots[s->variable->slot] = (clone_slot){.form = {.rows.position = over, .is_local = true}};
    loop.variable = new_clone(t, s->variable);
    LIST_PUSH(t->info->job, t->loops, ((struct axis_loop){over, s->variable}));
    t->may_break = false;
    t->exit = NULL;
    loop.body = follow_body(t, s->body);
    loop.last = t->exit ? t->exit : loop.last;
    emit(t, out, loop);
    /* What an inner loop leaves in scratch space comes from one of its rounds. */
    for (size_t i = 0; outer.loops.count && i < t->first_clone; i++)
        outer.slots[i].is_stale |= t->slots[i].is_stale && outer.slots[i].clone;
    t->slots = outer.slots;
    t->loops.count--;
    t->may_break = outer.may_break;
    t->exit = outer.exit;
}

/* Scratch space is also set by `for (k in 1:K) v[k] = ...`, if it has K elements. */
static void note_filling(cloner *t, const ast_statement *loop, const ast_statement *s) {
    for (size_t i = 0; i < s->statements.count; i++)
        note_filling(t, loop, s->statements.items[i]);
    if (walk_fills(loop, s))
        t->slots[walk_root(s->target)->slot].is_stale = false;
}

/* A branch or a loop that is not over an axis. The twins within share it with the fit. */
static void follow_control(cloner *t, const ast_statement *s, ast_statements *out) {
    ast_statement made = *s;
    bool is_within = t->loops.count > 0, could_break = t->may_break;
    if (is_within) {
        made.value = value_of_clone(t, s->value);
        made.last = value_of_clone(t, s->last);
    }
    if (s->variable) {
        t->slots[s->variable->slot] = (clone_slot){.form.is_local = is_within};
        made.variable = is_within ? new_clone(t, s->variable) : s->variable;
    }
    t->may_break |= s->kind != STATEMENT_IF;
    clone_slot *before = is_within ? copy_slots(t) : NULL;
    made.body = follow_body(t, s->body);
    clone_slot *after = t->slots;
    t->slots = before ? before : after;
    made.otherwise = follow_body(t, s->otherwise);
    for (size_t i = 0; before && i < t->first_clone; i++)
        after[i].is_stale |= before[i].is_stale;
    t->slots = after;
    if (is_within && s->kind == STATEMENT_FOR)
        note_filling(t, s, s->body);
    t->may_break = could_break;
    emit(t, out, made);
}

static void follow_exit(cloner *t, ast_statement *s, ast_statements *out) {
    bool is_return = s->kind == STATEMENT_RETURN;
    if (t->loops.count && (is_return || (s->kind == STATEMENT_BREAK && !t->may_break)))
        t->exit = clone_poison(t, s->where, "this makes each row depend on those before it");
    ast_statement made = *s;
    if (is_return && s->value) {
        clone_form result = clone_expression(t, s->value);
        LIST_PUSH(t->info->job, t->returns, result);
        made.value = clone_value(t, s->value, &result);
    }
    emit(t, out, made);
}

static ast_expression *clone_entries(void *context, ast_expression *entries) {
    cloner *t = context;
    clone_form f = clone_expression(t, guard_every_entry(t->info->job, entries));
    return f.clone && rows_have_axis(&f.rows) ? clone_value(t, entries, &f) : entries;
}

/* A message may show a row's number. */
static void follow_failure(cloner *t, const ast_statement *s, ast_statements *out) {
    ast_statement made = *s;
    made.items = (ast_expressions){0};
    for (size_t i = 0; i < s->items.count; i++) {
        ast_expression *item = s->items.items[i];
        clone_form f =
            item->kind == EXPRESSION_STRING ? (clone_form){0} : clone_expression(t, item);
        LIST_PUSH(t->info->job, made.items,
                  f.poison  ? clone_poison(t, item->where, "?")
                  : f.clone ? f.clone
                            : item);
    }
    emit(t, out, made);
}

/* The twin of a guard that is no declaration, assignment or branch. Returns NULL if it has none. */
static ast_statement *follow_guard(cloner *t, const ast_statement *s, ast_statements *out) {
    if (s->kind == STATEMENT_CALL) {
        clone_form call = clone_expression(t, s->value);
        if (!call.clone && !call.poison && !t->loops.count)
            return NULL;
        ast_statement made = *s;
        made.value = clone_value(t, s->value, &call);
        emit(t, out, made);
    } else if (t->loops.count) {
        follow_failure(t, s, out);
    } else {
        return NULL;
    }
    return out->items[out->count - 1];
}

static void note_guard(const cloner *t, ast_statement *original, ast_statement *clone) {
    if (t->result && clone)
        LIST_PUSH(t->info->job, t->result->guards, ((clone_guard){original, clone}));
}

void clone_statement(cloner *t, ast_statement *s, ast_statements *out) {
    const term *own = t->result ? term_find(&t->info->terms, s) : NULL;
    row_axis over = axis_of_loop(t, s);
    if (own)
        add_term(t, own, out);
    ast_statement *test =
        t->loops.count ? NULL : guard_rewrite_entries(t->info->job, s, clone_entries, t);
    if (test)
        note_guard(t, guards_list(t->info->job, (ast_statements){&s->body, 1, 1}).items[0],
                   emit(t, out, *test)->body);
    size_t before = out->count;
    if (s->kind == STATEMENT_DECLARE || s->kind == STATEMENT_ASSIGN) {
        (s->kind == STATEMENT_DECLARE ? declare : assign)(t, s, out);
        note_guard(t, s, out->count > before && guard_is(s) ? out->items[before] : NULL);
    } else if (over) {
        follow_axis_loop(t, s, over, out);
    } else if (s->body) {
        follow_control(t, s, out);
        note_guard(t, s, t->loops.count && guard_is(s) ? out->items[before] : NULL);
        return;
    } else if (guard_is(s)) {
        note_guard(t, s, follow_guard(t, s, out));
    } else if (s->kind == STATEMENT_RETURN || s->kind == STATEMENT_BREAK ||
               s->kind == STATEMENT_CONTINUE) {
        follow_exit(t, s, out);
        return;
    }
    for (size_t i = 0; i < s->statements.count; i++)
        clone_statement(t, s->statements.items[i], out);
    if (!t->loops.count && s->kind != STATEMENT_BLOCK)
        LIST_PUSH(t->info->job, *out, s);
}

static void note_poison(void *found, const ast_expression *e) {
    *(bool *)found |= e->kind == EXPRESSION_STRING;
}

clone_form clone_call(cloner *t, const ast_expression *call, const clone_form *operands) {
    job *job = t->info->job;
    const ast_function *function = call->function;
    bool is_void = call->type.base == TYPE_VOID;
    if (function->is_recursive || t->call_depth == DEEPEST_CALL ||
        !(is_void || ast_rank(call->type)))
        return (clone_form){0};
    cloner inner = {.info = t->info,
                    .request = t->request,
                    .slots = JOB_ARRAY(job, clone_slot, function->slot_count + 1),
                    .first_clone = function->slot_count,
                    .call_depth = t->call_depth + 1};
    ast_expression *clone = job_copy(job, call, 1, sizeof *call);
    clone->function = job_copy(job, function, 1, sizeof *function);
    clone->function->slot_count *= 2;
    clone->function->parameters = (ast_variables){0};
    clone->operands = (ast_expressions){0};
    for (size_t i = 0; i < call->operands.count; i++) {
        ast_variable *parameter = function->parameters.items[i];
        inner.slots[i].form = operands[i];
        inner.slots[i].form.clone = NULL;
        LIST_PUSH(job, clone->function->parameters, parameter);
        LIST_PUSH(job, clone->operands, call->operands.items[i]);
        if (!operands[i].clone)
            continue;
        LIST_PUSH(job, clone->function->parameters, new_clone(&inner, parameter));
        LIST_PUSH(job, clone->operands, operands[i].clone);
    }
    clone->function->body = follow_body(&inner, function->body);
    bool fails =
        !is_void && (inner.returns.count == 0 || !rows_have_axis(&inner.returns.items->rows));
    walk_all(clone->function->body, note_poison, &fails);
    for (size_t i = 0; i < inner.returns.count; i++)
        fails |= !rows_have_same_axes(&inner.returns.items[i].rows, &inner.returns.items->rows);
    if (fails)
        return (clone_form){0};
    clone_form made = {.clone = clone};
    if (!is_void)
        memcpy(made.rows.axes, inner.returns.items[0].rows.axes, sizeof made.rows.axes);
    return made;
}
