/* Planning new rows that stand alone, given what their data supply, and giving the clones those
 * data. */
#include "compiler/forms/predict/centres.h"
#include "compiler/forms/predict/guarding.h"
#include "compiler/forms/predict/new_data.h"
#include "compiler/forms/predict/replay.h"

static const value *flag_supplied(lowering *l, const value *shape, const bool *is_blank) {
    size_t count = value_count_of(value_size(l, shape));
    int64_t *contents = JOB_BLOCK(l->job, int64_t, count + 1);
    for (size_t i = 0; i < count; i++)
        contents[i] = !is_blank || !is_blank[i];
    value *integers = value_shape(l, shape);
    integers->type = IR_INT;
    return evaluate_contents(l, integers, contents, NULL);
}

/* A column that only measurements need may be blank in a row that has none. */
static void require_cells(const new_data_reader *r, const new_rows *rows,
                          const ast_variable *variable, const data_value *data) {
    const measurements *m = rows->measurements;
    size_t own = outcome_tables_find_outcome(r->info, variable);
    if (!m || !data->blank || !new_data_is_needed(r, rows, variable) ||
        new_data_may_be_drawn(r, rows, variable) ||
        (own != SIZE_MAX && !rows->must_exist[r->info->first_clone + variable->slot]))
        return;
    for (size_t i = 0; i < shape_size(&data->shape); i++)
        for (size_t k = 0; data->blank[i] && k < m->count; k++)
            if (m->is_used[k] && m->is_supplied[k][i % rows->row_count])
                job_fail(r->job, "%s: error: the cell is blank, but the row's '%s' needs it",
                         data_locate(r->job, data, i), r->info->outcomes.items[k]->name);
}

/* Only a needed value is checked, and only against bounds that are the same for every row. */
static void bind_clone(new_data_reader *r, lowering *l, new_rows *rows,
                       const ast_variable *variable, const data_value *data) {
    ast_variable *clone = clones_variable(&rows->clones, variable);
    global *g = model_info_global(r->info, clone);
    const value *shape = clones_shape(l, &rows->clones, variable);
    *g = (global){.absence = data->absence, .data = data};
    if (data->absence)
        return;
    ast_expression **bounds[] = {&clone->layout->lower, &clone->layout->upper};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        if (*bounds[i] &&
            (!new_data_is_needed(r, rows, variable) || !ast_is_scalar((*bounds[i])->type)))
            *bounds[i] = NULL;
    g->known = binding_take(l, clone, shape, data);
    if (outcome_tables_find_outcome(r->info, variable) != SIZE_MAX)
        rows->supplied[variable->slot] = flag_supplied(l, shape, data->blank);
    require_cells(r, rows, variable, data);
}

static void bind_data(new_data_reader *r, new_rows *rows, const data_value *coded) {
    lowering *l = evaluate_begin(r->info->unit, (span){0});
    for (size_t i = 0; i < r->variables.count; i++) {
        const ast_variable *variable = r->variables.items[i];
        const ast_variable *clone = clones_variable(&rows->clones, variable);
        l->b.where = variable->where;
        if (variable->by.text && !coded[i].absence) {
            const void *contents = new_data_joined_contents(r, variable, &coded[i]);
            if (clone)
                model_info_global(r->info, clone)->known =
                    evaluate_contents(l, clones_shape(l, &rows->clones, variable), contents, NULL);
        } else if (clone) {
            bind_clone(r, l, rows, variable, &coded[i]);
        } else if (!coded[i].absence && !clones_counts_rows(&rows->clones, variable)) {
            new_data_require_unchanged(r, variable, &coded[i]);
        }
    }
    const ast_variables *data = &r->info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++) {
        const global *g = &r->info->unit->globals[r->info->first_clone + data->items[i]->slot];
        if (g->known || !new_data_is_needed(r, rows, data->items[i]) ||
            new_data_may_be_drawn(r, rows, data->items[i]))
            continue;
        if (g->absence)
            job_fail(r->job, "%s", g->absence);
        span_fail(r->job, data->items[i]->where, "the new data must give '%s'",
                  data->items[i]->name);
    }
}

static void prepare_clones(const model_info *info, const new_rows *rows) {
    unit *unit = info->unit;
    unit->random = random_seeded(unit->options.seed, 0, RANDOM_DATA);
    lowering *l = evaluate_begin(unit, (span){0});
    for (size_t i = 0; i < rows->preparation.count; i++)
        lower_statement(l, rows->preparation.items[i]);
    guarding_check_constraints(l, rows->preparation_guards);
    value_list values = {0};
    ast_variables clones = {0};
    for (size_t i = 0; i < unit->declared[BLOCK_TRANSFORMED_DATA].count; i++) {
        ast_variable *clone =
            clones_variable(&rows->clones, unit->declared[BLOCK_TRANSFORMED_DATA].items[i]);
        if (!clone || !rows->needs[clone->slot])
            continue;
        LIST_PUSH(l->job, clones, clone);
        LIST_PUSH(l->job, values, function_look_up(l, clone));
    }
    evaluate_values(l, values.items, values.count);
    for (size_t i = 0; i < clones.count; i++)
        model_info_global(info, clones.items[i])->known = values.items[i];
}

static void note_draws(const new_data_reader *r, const new_rows *rows) {
    for (size_t i = 0; i < rows->fed.count; i++) {
        const ast_variable *clone = rows->fed.items[i].variable;
        if (!clones_have_rows(&rows->clones, model_info_original(r->info, clone)))
            continue;
        if (centres_has(r->info, clone))
            continue;
        if (clone->role == VARIABLE_PARAMETER)
            job_warn(r->job,
                     "note: '%s' has a value for each row, which is drawn afresh for new rows",
                     clone->name);
        else if (model_info_global(r->info, clone)->absence)
            job_warn(r->job,
                     "warning: the new data have no '%s', so it is drawn from its distribution",
                     clone->name);
    }
    for (size_t i = 0; i < rows->measured.count; i++)
        job_warn(r->job, "note: the other outcomes are predicted given the new rows' '%s'",
                 rows->measured.items[i].variable->name);
}

/* NULL if the new data lack the variable. */
static const data_value *find_given(const new_data_reader *r, const ast_variable *variable) {
    for (size_t i = 0; i < r->variables.count; i++)
        if (r->variables.items[i] == variable && !r->values[i].absence)
            return &r->values[i];
    return NULL;
}

/* NULL, or whether each row gives the outcome. */
static const bool *find_supplied(const new_data_reader *r, const ast_variable *outcome,
                                 size_t row_count) {
    const data_value *data = find_given(r, outcome);
    ast_variables sources = replay_sources(r->info, outcome);
    bool is_given = data || sources.count, has_any = false;
    for (size_t i = 0; i < sources.count; i++)
        is_given &= find_given(r, sources.items[i]) ||
                    !clones_have_rows(&r->plan->clones, sources.items[i]);
    const bool *blank = data && !outcome->by.text ? data->blank : NULL;
    bool *is_supplied = JOB_ARRAY(r->job, bool, row_count + 1);
    for (size_t i = 0; is_given && i < (blank ? shape_size(&data->shape) : row_count); i++)
        has_any |= is_supplied[i % row_count] |= !blank || !blank[i];
    return has_any ? is_supplied : NULL;
}

static new_rows *plan_given_data(const new_data_reader *r, const outcome_tables *all,
                                 const bool *is_wanted, clone_request request) {
    request.level_counts = r->has_new_levels ? r->level_counts : NULL;
    new_rows *rows = new_rows_plan(all, is_wanted, request, NULL);
    size_t count = all->outcomes.count;
    const bool **is_supplied = JOB_ARRAY(r->job, const bool *, count);
    bool *has_gaps = JOB_ARRAY(r->job, bool, count);
    for (size_t i = 0; i < count; i++) {
        const ast_variable *outcome = r->info->outcomes.items[i];
        const data_value *data = find_given(r, outcome);
        is_supplied[i] = find_supplied(r, outcome, request.row_count);
        has_gaps[i] = !is_supplied[i] || (data && data->blank_count && !outcome->by.text);
    }
    const measurements *given =
        measurements_find(all, &rows->clones, is_wanted, is_supplied, has_gaps);
    rows = given ? new_rows_plan(all, is_wanted, request, given) : rows;
    rows->levels = r->levels;
    rows->supplied = JOB_ARRAY(r->job, const value *, r->info->first_clone + 1);
    if (given && (given->joins_rows || rows->draws_processes))
        rows->block = rows;
    if (rows->block || rows->draws_processes || !request.row_count ||
        !(given || (rows->guards_rows && !rows->guards_levels)))
        return rows;
    request.row_count = 1;
    new_rows *single = new_rows_plan(all, is_wanted, request, given);
    single->levels = rows->levels;
    single->supplied = rows->supplied;
    single->is_single_row = true;
    single->all_row_count = rows->row_count;
    rows->block = single;
    return rows;
}

static const ast_variable *column_of_wanted(const outcome_tables *all, const bool *is_wanted) {
    size_t first = 0;
    while (!is_wanted[first])
        first++;
    const ast_variable *column = all->tables.items[all->table_of[first]].column;
    const outcome *described = &all->outcomes.items[first];
    if (!column)
        span_fail(
            all->info->job, described->where,
            "new rows cannot be predicted: '%s' does not have an entry for each row of the data",
            described->name);
    return column;
}

new_rows *predict_read_rows(const outcome_tables *all, const bool *is_wanted, data_files *files,
                            bool allows_new_levels, column_changes *changes) {
    const model_info *info = all->info;
    clone_request request = {.column = column_of_wanted(all, is_wanted)};
    new_data_reader r = {.info = info,
                         .job = info->job,
                         .plan = new_rows_plan(all, is_wanted, request, NULL),
                         .allows_new_levels = allows_new_levels,
                         .changes = changes};
    r.may_need = info->outcomes.count > 1 ? new_rows_may_need(info, r.plan) : NULL;
    input_columns inputs = {0};
    data_value *coded = new_data_read_values(&r, files, &inputs, &request.row_count);
    new_rows *rows;
    do
        rows = plan_given_data(&r, all, is_wanted, request);
    while (new_data_recode_needed(&r, rows, coded));
    rows->inputs = inputs;
    bind_data(&r, rows, coded);
    new_data_note_new_levels(&r);
    note_draws(&r, rows);
    prepare_clones(info, rows);
    return rows;
}
