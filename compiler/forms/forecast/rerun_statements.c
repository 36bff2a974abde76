/* A branch or a loop is shared with the fit if it runs the same way for both, as a loop over a
 * matrix's columns does, so that the fit's values are at hand in each round. Any other runs apart,
 * once for the twins and once for the fit. */
#include "compiler/forms/forecast/rerunner.h"

#include "compiler/analysis/guards.h"

static void follow_statement(rerunner *r, ast_statement *s, ast_statements *out);

static ast_statement *emit(const rerunner *r, ast_statements *out, ast_statement made) {
    ast_statement *kept = JOB_KEEP(r->info->job, made);
    LIST_PUSH(r->info->job, *out, kept);
    return kept;
}

static void require_twin(rerunner *r, const ast_variable *variable, bool is_lost) {
    rerun_slot *slot = &r->slots[variable->slot];
    r->has_grown |= !slot->follows || (is_lost && !slot->is_lost);
    slot->follows = true;
    slot->is_lost |= is_lost;
}

static ast_variable *new_twin(rerunner *r, const ast_variable *variable) {
    return r->slots[variable->slot].twin =
               clones_new_variable(r->info->job, variable, r->slot_count);
}

static ast_expression *twin_of(rerunner *r, const ast_expression *e) {
    return e ? rerun_value(r, e, rerun_expression(r, e)) : NULL;
}

/* Sets the axes that the sizes give. The form has a twin if any size does. */
static ast_layout *follow_layout(rerunner *r, const ast_layout *layout, rerun_form *form) {
    job *job = r->info->job;
    ast_layout *twin = job_copy(job, layout, 1, sizeof *layout);
    ast_expressions *lists[] = {&twin->dimensions, &twin->sizes};
    for (size_t list = 0, d = 0; list < COUNT_OF(lists); list++) {
        ast_expressions *sizes = lists[list];
        sizes->items = job_copy(job, sizes->items, sizes->count, sizeof *sizes->items);
        for (size_t i = 0; i < sizes->count; i++, d++) {
            rerun_form size = rerun_expression(r, sizes->items[i]);
            form->is_local |= size.is_local;
            form->rows.axes[d] = size.twin && !size.is_local ? AXIS_ROWS : AXIS_NONE;
            if (size.twin)
                form->twin = sizes->items[i] = size.twin;
        }
    }
    for (size_t i = 0; i < layout->parts.count; i++) {
        rerun_form part = {0};
        twin->parts.items = job_copy(job, twin->parts.items, twin->parts.count, sizeof twin);
        twin->parts.items[i] = follow_layout(r, layout->parts.items[i], &part);
        form->twin = part.twin ? part.twin : form->twin;
        form->is_local |= part.is_local;
    }
    twin->lower = twin_of(r, layout->lower);
    twin->upper = twin_of(r, layout->upper);
    return twin;
}

/* A process keeps its fitted points and values, and is drawn at the rows' inputs given those. */
static bool is_fitted_part(const rerunner *r, const ast_variable *variable) {
    return variable->process && !clones_variable(r->request->clones, variable);
}

static ast_expression *draw_process(rerunner *r, const ast_expression *draw) {
    job *job = r->info->job;
    ast_expression *call = job_copy(job, draw, 1, sizeof *draw);
    call->operands = (ast_expressions){0};
    for (size_t i = 0; i < draw->operands.count; i++) {
        ast_expression *own = draw->operands.items[i];
        LIST_PUSH(job, call->operands, own->is_data ? twin_of(r, own) : own);
    }
    return call;
}

static void declare(rerunner *r, const ast_statement *s, ast_statements *out) {
    const ast_variable *variable = s->variable;
    rerun_slot *slot = &r->slots[variable->slot];
    if (is_fitted_part(r, variable))
        return;
    rerun_form sized = {0}, given = rerun_expression(r, variable->value);
    ast_layout *layout = variable->layout ? follow_layout(r, variable->layout, &sized) : NULL;
    const row_form *data = variable->role == VARIABLE_DATA || variable->role == VARIABLE_PARAMETER
                               ? &r->request->data[variable->slot]
                               : NULL;
    if (data)
        given.rows = *data;
    if (sized.twin || given.twin || r->apart || (data && (data->counts || rows_have_axis(data))))
        require_twin(r, variable, !r->apart && (sized.is_local || given.is_local));
    slot->form = (rerun_form){.rows = given.rows,
                              .is_local = r->apart || slot->is_lost,
                              .is_stepping = given.is_stepping};
    for (int d = 0; d < SHAPE_MAX_RANK; d++)
        slot->form.rows.axes[d] |= sized.rows.axes[d];
    if (slot->follows && variable->is_reassigned && variable->type.base == TYPE_INT &&
        !variable->type.depth)
        slot->form.rows.counts = AXIS_ROWS;
    if (!slot->follows)
        return;
    ast_variable *twin = new_twin(r, variable);
    twin->layout = layout;
    twin->value = variable->value ? rerun_value(r, variable->value, given) : NULL;
    if (variable->process && variable->process->rows == variable && variable->process->for_new_rows)
        twin->value = draw_process(r, variable->process->for_new_rows);
    emit(r, out, (ast_statement){.kind = STATEMENT_DECLARE, .where = s->where, .variable = twin});
}

static void assign(rerunner *r, const ast_statement *s, ast_statements *out) {
    rerun_form value = rerun_expression(r, s->value), place = rerun_expression(r, s->target);
    if ((!value.twin && !place.twin) ||
        (walk_root(s->target) && is_fitted_part(r, walk_root(s->target))))
        return;
    WALK_STORED (variable, s->target)
        require_twin(r, variable, !r->apart && (value.is_local || place.is_local));
    ast_statement made = *s;
    made.target = rerun_value(r, s->target, place);
    made.value = rerun_value(r, s->value, value);
    emit(r, out, made);
}

static void add_term(rerunner *r, const term *original, ast_statements *out) {
    job *job = r->info->job;
    const ast_statement *s = original->statement;
    ast_expression *call = original->is_distribution && !original->subject->process
                               ? rerun_density(r, original->call).twin
                               : NULL;
    if (!call)
        return;
    ast_statement *twin = emit(r, out, *s);
    if (s->tilde)
        (twin->tilde = job_copy(job, s->tilde, 1, sizeof *s->tilde))->density = call;
    else
        twin->value = call;
    term described = term_describe(job, twin);
    described.is_whole = original->is_whole;
    LIST_PUSH(job, r->result->terms, described);
}

static ast_statement *follow_body(rerunner *r, ast_statement *s) {
    if (!s)
        return NULL;
    ast_statement *block = JOB_KEEP(r->info->job, (ast_statement){.kind = STATEMENT_BLOCK});
    follow_statement(r, s, &block->statements);
    return block;
}

/* What a branch or a loop does with the variables from outside it. */
typedef struct {
    rerunner *r;
    bool *is_inner, *is_stored;
    bool *feeds_others; /* A statement that stores elsewhere, or adds to the density, reads it. */
    const ast_variable *storing;
    ast_variables stored;
    bool reads_local, fills_rows;
} control_survey;

static void survey_read(void *context, const ast_expression *e) {
    control_survey *c = context;
    if (e->kind != EXPRESSION_VARIABLE || c->is_inner[e->variable->slot])
        return;
    c->reads_local |= c->r->slots[e->variable->slot].form.is_local;
    c->feeds_others[e->variable->slot] |= e->variable != c->storing;
}

static void survey_statement(void *context, const ast_statement *s) {
    control_survey *c = context;
    if (s->variable)
        c->is_inner[s->variable->slot] = true;
    for (size_t d = 0;
         s->kind == STATEMENT_DECLARE && s->variable && walk_extent(s->variable->layout, d); d++)
        walk_expression(walk_extent(s->variable->layout, d), survey_read, c);
    c->storing = s->target ? walk_root(s->target) : NULL;
    WALK_OWN (own, s)
        walk_expression(own, survey_read, c);
    c->fills_rows |= s->kind == STATEMENT_TILDE || s->kind == STATEMENT_TARGET;
    WALK_STORED (variable, s->target) {
        if (c->is_inner[variable->slot] || c->is_stored[variable->slot])
            continue;
        c->is_stored[variable->slot] = true;
        c->fills_rows |= rows_have_axis(&c->r->slots[variable->slot].form.rows);
        LIST_PUSH(c->r->info->job, c->stored, variable);
    }
}

static control_survey survey(rerunner *r, const ast_statement *s) {
    job *job = r->info->job;
    control_survey c = {r, JOB_ARRAY(job, bool, r->slot_count + 1),
                        JOB_ARRAY(job, bool, r->slot_count + 1),
                        .feeds_others = JOB_ARRAY(job, bool, r->slot_count + 1)};
    walk_statements(s, survey_statement, &c);
    return c;
}

/* A real that a loop leaves behind is a total, unless it carried a state from row to row. */
static void keep_totals(rerunner *r, const control_survey *c, span where, ast_statements *out) {
    for (size_t i = 0; i < c->stored.count; i++) {
        ast_variable *variable = c->stored.items[i];
        const rerun_slot *slot = &r->slots[variable->slot];
        if (!slot->twin || variable->type.base == TYPE_INT || rows_have_axis(&slot->form.rows) ||
            (c->fills_rows && c->feeds_others[variable->slot]))
            continue;
        ast_expression *fitted = ast_expression_new(r->info->job, EXPRESSION_VARIABLE, where);
        fitted->type = variable->type;
        fitted->variable = variable;
        emit(r, out,
             (ast_statement){STATEMENT_ASSIGN, where, .target = twin_of(r, fitted),
                             .value = fitted});
    }
}

static bool picks_one_row(rerunner *r, const ast_statement *s) {
    const ast_expression *test = s->kind == STATEMENT_IF ? s->value : NULL;
    return test && test->kind == EXPRESSION_OPERATOR && test->operation == OPERATOR_EQUAL &&
           test->operands.items[0]->kind == EXPRESSION_VARIABLE &&
           rerun_expression(r, test).is_stepping;
}

static void follow_apart(rerunner *r, ast_statement *s, ast_statements *out) {
    control_survey c = survey(r, s);
    bool is_lost = !r->apart && (c.reads_local || walk_can_jump(s, STATEMENT_RETURN));
    ast_statement made = *s;
    for (size_t i = 0; i < c.stored.count; i++) {
        require_twin(r, c.stored.items[i], is_lost);
        r->slots[c.stored.items[i]->slot].form.is_local = true;
    }
    made.value = twin_of(r, s->value);
    made.last = twin_of(r, s->last);
    if (s->variable) {
        r->slots[s->variable->slot].form = (rerun_form){.is_local = true, .is_stepping = true};
        made.variable = new_twin(r, s->variable);
    }
    r->apart++;
    bool was_in_one_row = r->is_in_one_row;
    r->is_in_one_row |= picks_one_row(r, s);
    made.body = follow_body(r, s->body);
    r->is_in_one_row = was_in_one_row;
    made.otherwise = follow_body(r, s->otherwise);
    emit(r, out, made);
    if (--r->apart || is_lost)
        return;
    for (size_t i = 0; i < c.stored.count; i++)
        r->slots[c.stored.items[i]->slot].form.is_local = false;
    LIST_PUSH(r->info->job, *out, s);
    if (s->kind != STATEMENT_IF)
        keep_totals(r, &c, s->where, out);
}

static bool runs_apart(rerunner *r, const ast_statement *s) {
    bool is_over_rows = s->last && s->last->kind == EXPRESSION_INTEGER &&
                        s->last->integer == (int64_t)r->request->row_count;
    bool jumps = s->kind != STATEMENT_IF && (walk_can_jump(s->body, STATEMENT_BREAK) ||
                                             walk_can_jump(s->body, STATEMENT_CONTINUE));
    if (r->apart || rerun_expression(r, s->value).twin || rerun_expression(r, s->last).twin)
        return true;
    control_survey c = is_over_rows || jumps ? survey(r, s) : (control_survey){0};
    for (size_t slot = 0; c.feeds_others && slot < r->slot_count; slot++)
        if ((c.feeds_others[slot] || c.is_stored[slot]) && r->slots[slot].twin)
            return jumps || !c.fills_rows;
    return false;
}

static void follow_shared(rerunner *r, ast_statement *s, ast_statements *out) {
    ast_statement made = *s;
    if (s->variable)
        r->slots[s->variable->slot] = (rerun_slot){.form.is_stepping = true};
    made.body = follow_body(r, s->body);
    made.otherwise = follow_body(r, s->otherwise);
    emit(r, out, made);
}

static void follow_return(rerunner *r, const ast_statement *s, ast_statements *out) {
    rerun_form result = rerun_expression(r, s->value);
    ast_statement made = *s;
    made.value = s->value ? rerun_value(r, s->value, result) : NULL;
    if (result.twin || r->apart)
        r->returned.twin = made.value;
    r->returned.rows.counts |= result.rows.counts;
    for (int d = 0; d < SHAPE_MAX_RANK; d++)
        r->returned.rows.axes[d] |= result.rows.axes[d];
    emit(r, out, made);
}

static void follow_guard(rerunner *r, const ast_statement *s, ast_statements *out) {
    ast_statement made = *s;
    made.value = twin_of(r, s->value);
    made.items = (ast_expressions){0};
    for (size_t i = 0; i < s->items.count; i++)
        LIST_PUSH(r->info->job, made.items, twin_of(r, s->items.items[i]));
    if (r->apart || made.value != s->value)
        emit(r, out, made);
}

static ast_expression *follow_entries(void *context, ast_expression *entries) {
    rerunner *r = context;
    ast_expression *twin = rerun_expression(r, guard_every_entry(r->info->job, entries)).twin;
    return twin ? twin : entries;
}

static bool has_fitted_values(rerunner *r, const ast_statement *s) {
    if (s->kind == STATEMENT_DECLARE)
        return !r->slots[s->variable->slot].is_lost;
    return r->result || !survey(r, s).reads_local;
}

static void follow_statement(rerunner *r, ast_statement *s, ast_statements *out) {
    const term *own = r->result ? term_find(&r->info->terms, s) : NULL;
    ast_statement *test =
        r->apart ? NULL : guard_rewrite_entries(r->info->job, s, follow_entries, r);
    if (test) {
        r->apart++;
        test->body = follow_body(r, test->body);
        r->apart--;
        LIST_PUSH(r->info->job, *out, test);
    }
    if (own)
        add_term(r, own, out);
    switch (s->kind) {
    case STATEMENT_DECLARE: declare(r, s, out); break;
    case STATEMENT_ASSIGN: assign(r, s, out); break;
    case STATEMENT_RETURN: follow_return(r, s, out); return;
    case STATEMENT_BREAK:
    case STATEMENT_CONTINUE: LIST_PUSH(r->info->job, *out, s); return;
    case STATEMENT_IF:
    case STATEMENT_FOR:
    case STATEMENT_WHILE: (runs_apart(r, s) ? follow_apart : follow_shared)(r, s, out); return;
    case STATEMENT_BLOCK:
        for (size_t i = 0; i < s->statements.count; i++)
            follow_statement(r, s->statements.items[i], out);
        return;
    default:
        if (guard_is(s) && !own)
            follow_guard(r, s, out);
    }
    if (!r->apart && has_fitted_values(r, s))
        LIST_PUSH(r->info->job, *out, s);
}

/* The twin of the function takes the fit's value of each argument too, where there is one. */
rerun_form rerun_call(rerunner *r, const ast_expression *call, const rerun_form *operands) {
    job *job = r->info->job;
    const ast_function *function = call->function;
    rerunner inner = {r->info, r->request, JOB_ARRAY(job, rerun_slot, function->slot_count + 1),
                      function->slot_count, .call_depth = r->call_depth + 1};
    ast_expression *twin = job_copy(job, call, 1, sizeof *call);
    twin->function = job_copy(job, function, 1, sizeof *function);
    twin->function->slot_count *= 2;
    twin->function->parameters = (ast_variables){0};
    twin->operands = (ast_expressions){0};
    bool is_local = false;
    for (size_t i = 0; i < call->operands.count; i++) {
        ast_variable *parameter = function->parameters.items[i];
        inner.slots[parameter->slot].form = operands[i];
        inner.slots[parameter->slot].form.twin = NULL;
        is_local |= operands[i].is_local;
        if (!operands[i].is_local) {
            LIST_PUSH(job, twin->function->parameters, parameter);
            LIST_PUSH(job, twin->operands, call->operands.items[i]);
        }
        if (operands[i].twin) {
            LIST_PUSH(job, twin->function->parameters, new_twin(&inner, parameter));
            LIST_PUSH(job, twin->operands, operands[i].twin);
        }
    }
    do {
        inner.has_grown = false;
        twin->function->body = follow_body(&inner, function->body);
    } while (inner.has_grown);
    if (inner.poison)
        return (rerun_form){r->poison = inner.poison, .is_local = is_local};
    if (!inner.returned.twin && !is_local && call->type.base != TYPE_VOID)
        return (rerun_form){0};
    return (rerun_form){twin, inner.returned.rows, .is_local = is_local};
}

static ast_statements twin_guards(job *job, ast_statements all, ast_statements fitted) {
    ast_statements every = guards_list(job, all), own = guards_list(job, fitted), found = {0};
    for (size_t i = 0; i < every.count; i++) {
        size_t k = 0;
        while (k < own.count && own.items[k] != every.items[i])
            k++;
        if (k == own.count)
            LIST_PUSH(job, found, every.items[i]);
    }
    return found;
}

rerun_program rerun_make(const model_info *info, rerun_request request) {
    job *job = info->job;
    const ast_statements *blocks = info->unit->options.program->blocks;
    rerun_program made;
    rerunner r = {info, &request, JOB_ARRAY(job, rerun_slot, info->first_clone + 1),
                  info->first_clone, .result = &made};
    do {
        r.has_grown = false;
        made = (rerun_program){0};
        ast_statements declarations = {0};
        for (ast_block block = BLOCK_DATA; block <= BLOCK_PARAMETERS; block++)
            for (size_t i = 0; i < blocks[block].count; i++)
                follow_statement(&r, blocks[block].items[i],
                                 block == BLOCK_TRANSFORMED_DATA ? &made.preparation
                                                                 : &declarations);
        for (size_t i = 0; i < info->body.count; i++)
            follow_statement(&r, info->body.items[i], &made.body);
    } while (r.has_grown);
    made.twins = JOB_ARRAY(job, ast_variable *, info->first_clone + 1);
    for (size_t slot = 0; slot < info->first_clone; slot++)
        made.twins[slot] = r.slots[slot].twin;
    made.preparation_guards = twin_guards(job, made.preparation, blocks[BLOCK_TRANSFORMED_DATA]);
    made.guards = twin_guards(job, made.body, info->body);
    return made;
}
