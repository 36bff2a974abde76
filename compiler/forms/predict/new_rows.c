#include "compiler/forms/predict/new_rows.h"

#include "compiler/forms/predict/guarding.h"

static _Noreturn void refuse(const model_info *info, const clone_request *request, span where,
                             const char *reason) {
    if (request->level_counts)
        span_fail(info->job, where,
                  "new levels cannot be predicted: %s\nFit again with rows for them, and leave "
                  "their outcomes blank.",
                  reason);
    span_fail(
        info->job, where,
        "new rows cannot be predicted: %s\nIf they follow the fitted rows in order, add "
        "--continue. Otherwise "
        "append them to the fitted data with blank outcomes, fit again, and predict with no data.",
        reason);
}

static void add_needs(const model_info *info, const clone_request *request, new_rows *rows,
                      const slice *part) {
    if (part->poison)
        refuse(info, request, part->poison->where, part->poison->text);
    for (size_t slot = 0; slot < info->unit->slot_count; slot++)
        rows->needs[slot] |= part->needs[slot];
}

static drawn clone_to_draw(const model_info *info, const clone_request *request, new_rows *rows,
                           const ast_variable *original) {
    term_list terms = clones_terms(info->job, &rows->clones);
    drawn made = drawn_new(info->job, clones_variable(&rows->clones, original), &terms);
    slice part = drawing_slice(info, &made, 1, rows->clones.body);
    add_needs(info, request, rows, &part);
    return made;
}

static void screen_parameter(const model_info *info, const clone_request *request,
                             const row_clones *clones, const ast_variable *parameter) {
    span where;
    const char *reason = drawing_refusal(info, parameter, true, &where);
    const ast_layout *layout = parameter->layout;
    for (size_t i = 0; !reason && layout->constraint && i < layout->sizes.count; i++)
        if (clones_axis(clones, parameter, (int)(layout->dimensions.count + i)))
            reason = "its constraint ties its elements together";
    if (reason)
        refuse(info, request, where,
               job_format(info->job, "'%s' needs new values, but %s", parameter->name, reason));
}

/* Returns whether it found any. */
static bool add_fed(const outcome_tables *all, const clone_request *request, new_rows *rows) {
    const model_info *info = all->info;
    size_t before = rows->fed.count;
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < info->unit->declared[block].count; i++) {
            const ast_variable *original = info->unit->declared[block].items[i];
            const ast_variable *clone = clones_variable(&rows->clones, original);
            if (!clone || !rows->needs[clone->slot] || drawn_find(rows->fed, clone))
                continue;
            size_t outcome = outcome_tables_find_outcome(info, original);
            if (original->role == VARIABLE_PARAMETER)
                screen_parameter(info, request, &rows->clones, original);
            else if (block != BLOCK_DATA || outcome == SIZE_MAX || original->by.text ||
                     all->outcomes.items[outcome].refusal)
                continue;
            LIST_PUSH(info->job, rows->fed, clone_to_draw(info, request, rows, original));
        }
    }
    return rows->fed.count > before;
}

slice new_rows_weighing_slice(const model_info *info, const new_rows *rows, const drawn *measured) {
    slice made = model_info_slice(info);
    made.roots = measured->distributions;
    slice_cut(&made, rows->clones.body);
    return made;
}

/* Its blanks need not be drawn, unless something else reads them. */
static void add_measured(const outcome_tables *all, const clone_request *request, new_rows *rows,
                         const ast_variable *original) {
    const model_info *info = all->info;
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++)
        if (!t->is_distribution && model_info_reads_of(info, t)[original->slot])
            refuse(info, request, t->statement->where,
                   job_format(info->job,
                              "they give '%s', which bears on the predictions through this, but "
                              "this is no distribution",
                              original->name));
    term_list terms = clones_terms(info->job, &rows->clones);
    drawn made = drawn_new(info->job, clones_variable(&rows->clones, original), &terms);
    slice part = new_rows_weighing_slice(info, rows, &made);
    part.needs[made.variable->slot] = false;
    add_needs(info, request, rows, &part);
    LIST_PUSH(info->job, rows->measured, made);
}

/* A density reads more than a draw does, such as which rows are censored. An outcome among the data
 * may be blank or absent. A factor is needed, so that it gets the fit's codes. */
static void add_scored(const model_info *info, const clone_request *request, new_rows *rows) {
    for (const drawn *d = rows->outcomes.items; d < rows->outcomes.items + rows->outcomes.count;
         d++) {
        slice part = new_rows_weighing_slice(info, rows, d);
        part.needs[d->variable->slot] =
            d->variable->role != VARIABLE_DATA || d->variable->type.factor;
        add_needs(info, request, rows, &part);
    }
}

/* Whether all the new data that the slice reads are needed anyway, and it reads no other unknown.
 */
static bool costs_nothing(const model_info *info, const new_rows *rows, slice part) {
    bool is_free = !part.poison;
    slice_cut(&part, rows->clones.preparation);
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < info->unit->declared[block].count; i++) {
            const ast_variable *v = info->unit->declared[block].items[i];
            size_t slot = info->first_clone + v->slot;
            if ((v->role == VARIABLE_DATA || v->role == VARIABLE_PARAMETER) && part.needs[slot])
                is_free &=
                    rows->needs[slot] && !drawn_find(rows->fed, clones_variable(&rows->clones, v));
        }
    }
    return is_free && !part.poison;
}

static bool note_guarded(const model_info *info, new_rows *rows, drawn_list variables,
                         const slice *part, const bool *original_reads) {
    bool reads_any = false;
    for (size_t i = 0; i < variables.count; i++) {
        const ast_variable *clone = variables.items[i].variable;
        const ast_variable *original = model_info_original(info, clone);
        /* An obstacle hides what a twin would have read. */
        if (!part->needs[clone->slot] && !(part->poison && original_reads[original->slot]))
            continue;
        *(clones_have_rows(&rows->clones, original) ? &rows->guards_rows : &rows->guards_levels) =
            reads_any = true;
    }
    return reads_any;
}

/* A guard that reads a drawn value must be met. Any other is run if that asks no more of the new
 * data. A wanted outcome is not fed to a guard, which sees its prediction instead. */
static void choose_guards(const model_info *info, const clone_request *request, new_rows *rows) {
    rows->guards.count = 0;
    for (size_t i = 0; i < rows->clones.guards.count; i++) {
        clone_guard g = rows->clones.guards.items[i];
        slice part = guarding_slice(info, (ast_statements){&g.clone, 1, 1}, rows->clones.body);
        const bool *reads = guarding_reads(info, g.original, info->body);
        bool reads_drawn = note_guarded(info, rows, rows->outcomes, &part, reads);
        reads_drawn |= note_guarded(info, rows, rows->fed, &part, reads);
        if (!reads_drawn &&
            !costs_nothing(info, rows, guarding_slice(info, part.guards, rows->clones.body)))
            continue;
        for (size_t k = 0; k < rows->outcomes.count; k++)
            part.needs[rows->outcomes.items[k].variable->slot] = false;
        add_needs(info, request, rows, &part);
        LIST_PUSH(info->job, rows->guards, g.clone);
    }
}

static void choose_preparation_guards(const model_info *info, new_rows *rows) {
    for (size_t i = 0; i < rows->clones.preparation_guards.count; i++) {
        ast_statement **guard = &rows->clones.preparation_guards.items[i].clone;
        slice part = model_info_slice(info);
        slice_want_guards(&part, (ast_statements){guard, 1, 1});
        if (costs_nothing(info, rows, part))
            LIST_PUSH(info->job, rows->preparation_guards, *guard);
    }
}

/* All of the fit's transformed data is run again, so that its random draws are the same. */
static void plan_preparation(const model_info *info, const clone_request *request, new_rows *rows) {
    slice preparation = model_info_slice(info);
    for (size_t slot = 0; slot < info->first_clone; slot++)
        preparation.needs[slot] = true;
    bool is_needed = false;
    for (size_t i = 0; i < info->unit->declared[BLOCK_TRANSFORMED_DATA].count; i++) {
        size_t slot =
            info->first_clone + info->unit->declared[BLOCK_TRANSFORMED_DATA].items[i]->slot;
        is_needed |= preparation.needs[slot] = rows->needs[slot];
    }
    if (is_needed)
        slice_cut(&preparation, rows->clones.preparation);
    add_needs(info, request, rows, &preparation);
    choose_preparation_guards(info, rows);
    slice_want_guards(&preparation, rows->preparation_guards);
    if (rows->preparation_guards.count)
        slice_cut(&preparation, rows->clones.preparation);
    rows->must_exist = preparation.needs;
    rows->preparation = preparation.statements;
}

static void note_processes(const model_info *info, new_rows *rows) {
    const ast_program *program = info->unit->options.program;
    for (size_t i = 0; i < program->processes.count; i++) {
        const ast_process *process = program->processes.items[i];
        const ast_variable *clone = clones_variable(&rows->clones, process->rows);
        if (!process->for_new_rows || !clone || !rows->needs[clone->slot])
            continue;
        rows->draws_processes = true;
        for (size_t k = 0; k < rows->guards.count; k++)
            rows->guards_levels |=
                guarding_reads(info, rows->guards.items[k], rows->clones.body)[clone->slot];
    }
}

new_rows *new_rows_plan(const outcome_tables *all, const bool *is_wanted, clone_request request,
                        const measurements *given) {
    const model_info *info = all->info;
    new_rows *rows = JOB_NEW(info->job, new_rows);
    rows->clones = clones_make(info, request);
    rows->needs = model_info_slice(info).needs;
    for (size_t i = 0; i < info->outcomes.count; i++)
        if (is_wanted[i])
            LIST_PUSH(info->job, rows->outcomes,
                      clone_to_draw(info, &request, rows, info->outcomes.items[i]));
    if (all->is_scored)
        add_scored(info, &request, rows);
    for (size_t i = 0; given && i < given->count; i++)
        if (given->is_used[i])
            add_measured(all, &request, rows, info->outcomes.items[i]);
    do
        choose_guards(info, &request, rows);
    while (add_fed(all, &request, rows));
    for (size_t i = 0; i < rows->measured.count; i++)
        rows->needs[rows->measured.items[i].variable->slot] = true;
    note_processes(info, rows);
    plan_preparation(info, &request, rows);
    rows->row_count = rows->all_row_count = request.row_count;
    rows->measurements = given;
    return rows;
}

const bool *new_rows_may_need(const model_info *info, const new_rows *rows) {
    slice reads = model_info_slice(info);
    reads.roots = clones_terms(info->job, &rows->clones);
    slice_cut(&reads, rows->clones.body);
    slice_cut(&reads, rows->clones.preparation);
    return reads.needs;
}

const value *new_rows_of_block(const query *query, const new_rows *rows,
                               const ast_variable *original, const value *all) {
    if (!all || !rows->is_single_row || !clones_have_rows(&rows->clones, original))
        return all;
    lowering *l = query->l;
    ir_node *cell = ir_int(&l->b, (int64_t)query->info->unit->model->output_count);
    ir_node *row = ir_convert(&l->b, ir_load(&l->b, l->row, cell), IR_INT);
    value *shape = value_shape(l, all);
    ir_node *at[SHAPE_MAX_RANK] = {0}, *from[SHAPE_MAX_RANK] = {0};
    for (int d = 0; d < shape->rank; d++)
        if (clones_axis(&rows->clones, original, d) == AXIS_ROWS)
            shape->extents[d] = ir_int(&l->b, 1);
    const value *own = value_new(l, shape, IR_FILL_NONE, original->name);
    value_begin_loops(l, own, own->rank, at);
    for (int d = 0; d < shape->rank; d++)
        from[d] = clones_axis(&rows->clones, original, d) == AXIS_ROWS ? row : at[d];
    value_put(l, own, at, value_element(l, all, from));
    value_end_loops(l, own->rank);
    return own;
}
