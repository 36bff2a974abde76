/* Reading new rows, and putting them in the terms of the fit. */
#include "compiler/forms/predict/centres.h"
#include "compiler/forms/predict/changes.h"
#include "compiler/forms/predict/guarding.h"
#include "compiler/forms/predict/new_rows.h"
#include "compiler/forms/predict/replay.h"

#include "runtime/data/labels.h"

#include <string.h>

typedef struct {
    const model_info *info;
    job *job;
    const new_rows *plan; /* For the fit's own levels. */
    const bool *may_need; /* NULL, or by slot: what a measurement would need. */
    bool allows_new_levels;
    column_changes *changes;
    ast_variables variables;
    request_list requests;
    data_value *values;
    label_dictionary *levels; /* By a factor's slot: the fit's, and then the new ones. */
    size_t *level_counts;     /* As in clone_request. */
    bool has_new_levels;
} new_data_reader;

static bool follows_rows(const new_data_reader *r, const ast_variable *variable, int *dimension) {
    for (int d = 0; d < ast_rank(variable->type); d++)
        if (clones_axis(&r->plan->clones, variable, *dimension = d) == AXIS_ROWS)
            return true;
    return false;
}

static bool is_needed(const new_data_reader *r, const new_rows *rows,
                      const ast_variable *variable) {
    return rows->needs[r->info->first_clone + variable->slot];
}

static bool may_be_needed(const new_data_reader *r, const ast_variable *variable) {
    return is_needed(r, r->plan, variable) || changes_read(r->changes, variable) ||
           (r->may_need && r->may_need[r->info->first_clone + variable->slot]);
}

static bool has_key(const new_data_reader *r, const ast_variable *joined) {
    for (size_t i = 0; i < r->variables.count; i++)
        if (r->variables.items[i]->type.factor == joined->labels.of[0] &&
            (may_be_needed(r, r->variables.items[i]) || r->variables.items[i]->by.text))
            return true;
    return false;
}

static bool may_be_drawn(const new_data_reader *r, const new_rows *rows,
                         const ast_variable *variable) {
    return drawn_find(rows->fed, clones_variable(&rows->clones, variable)) &&
           !rows->must_exist[r->info->first_clone + variable->slot];
}

/* Besides what the rows need, it asks for what can show their number, and for what the fit keeps,
 * since another value for that must not be passed over in silence. */
static void add_request(new_data_reader *r, ast_variable *variable, const data_files *files) {
    const data_value *fitted = model_info_global(r->info, variable)->data;
    data_request request = check_data_request(variable);
    int dimension;
    bool is_wanted = follows_rows(r, variable, &dimension)
                         ? may_be_needed(r, variable) ||
                               outcome_tables_find_outcome(r->info, variable) != SIZE_MAX
                     : variable->by.text ? has_key(r, variable)
                                         : data_has(files, variable->name) ||
                                               (request.rank == 0 && data_is_from_table(fitted));
    if (!is_wanted || ast_has_parts(variable->type) || changes_supply(r->changes, variable))
        return;
    request.is_optional = !is_needed(r, r->plan, variable) || may_be_drawn(r, r->plan, variable);
    request.is_optional &= !changes_read(r->changes, variable);
    request.blanks = request.is_optional ? BLANKS_KEPT : BLANKS_REFUSED;
    request.rows_coupled_at = (span){0};
    bool lists_na = false;
    for (size_t i = 0; i < request.listed_levels.count; i++)
        lists_na |= strcmp(request.listed_levels.labels[i], "NA") == 0;
    request.listed_levels = lists_na ? request.listed_levels : (label_set){0};
    if (variable->column == COLUMN_MATRIX && fitted->shape.labels[1]) {
        label_set headers = fitted->source ? fitted->source->headers : *fitted->shape.labels[1];
        request.headers = headers.labels;
        request.header_count = headers.count;
        request.fitted_source = fitted->source;
    } else if (fitted->shape.labels[1]) {
        request.fitted_columns = *fitted->shape.labels[1];
    }
    LIST_PUSH(r->job, r->variables, variable);
    LIST_PUSH(r->job, r->requests, request);
}

static label_dictionary *levels_of(new_data_reader *r, const ast_variable *factor) {
    label_dictionary *levels = &r->levels[factor->slot];
    const label_set *fitted = binding_labels(r->info->unit, factor);
    for (size_t i = levels->labels.count; i < fitted->count; i++)
        labels_add(r->job, levels, fitted->labels[i]);
    return levels;
}

/* Nothing, or a line on a new level that is probably a fitted one, spelt another way. */
static const char *find_respelling(const new_data_reader *r, const ast_variable *factor) {
    const label_dictionary *levels = &r->levels[factor->slot];
    int64_t fitted = (int64_t)binding_labels(r->info->unit, factor)->count;
    const char *pair[2];
    const char *unseen = labels_find_lookalikes(
        r->job, (label_set){levels->labels.count, levels->labels.items}, pair);
    if (!unseen ||
        (labels_find(levels, pair[0]) < fitted) == (labels_find(levels, pair[1]) < fitted))
        return "";
    return job_format(r->job, "\nThe levels %s look alike, but are not the same%s.",
                      labels_list(r->job, (label_set){2, pair}), unseen);
}

static int64_t add_level(new_data_reader *r, const ast_variable *variable, const data_value *data,
                         size_t element) {
    const ast_variable *factor = variable->type.factor;
    const label_set *fitted = binding_labels(r->info->unit, factor);
    const char *label = data->levels->labels[data->integers[element] - 1];
    bool is_closed = variable->listed_levels.count || factor->listed_levels.count ||
                     outcome_tables_find_outcome(r->info, variable) != SIZE_MAX;
    int64_t level = labels_add(r->job, &r->levels[factor->slot], label);
    if (is_closed || !r->allows_new_levels) {
        const char *nearest = text_nearest(label, fitted->labels, fitted->count);
        const char *respelling = find_respelling(r, factor);
        job_fail(r->job, "%s: error: the fit has no level %s of '%s'%s\nIts levels are %s.%s%s",
                 data_locate(r->job, data, element), labels_list(r->job, (label_set){1, &label}),
                 variable->name,
                 nearest ? job_format(r->job, "; is it the same as %s?",
                                      labels_list(r->job, (label_set){1, &nearest}))
                         : "",
                 labels_list(r->job, *fitted), respelling,
                 is_closed ? "" : "\nAdd --new-levels to draw a new level from its prior.");
    }
    r->has_new_levels = true;
    r->level_counts[factor->slot] = r->levels[factor->slot].labels.count;
    return level;
}

/* A misspelt label would otherwise lose what the fit learnt of its level, in silence. */
static void note_new_levels(const new_data_reader *r) {
    bool *is_noted = JOB_ARRAY(r->job, bool, r->info->first_clone + 1);
    for (size_t i = 0; i < r->variables.count; i++) {
        const ast_variable *factor = r->variables.items[i]->type.factor;
        if (!factor || !r->level_counts[factor->slot] || is_noted[factor->slot])
            continue;
        is_noted[factor->slot] = true;
        size_t fitted = binding_labels(r->info->unit, factor)->count;
        label_set added = {r->level_counts[factor->slot] - fitted,
                           r->levels[factor->slot].labels.items + fitted};
        const char *respelling = find_respelling(r, factor);
        job_warn(r->job, "%s: these levels of '%s' are new, and drawn from the prior: %s%s",
                 *respelling ? "warning" : "note", factor->name, labels_list(r->job, added),
                 respelling);
    }
}

/* The fit's codes for a factor's values. The data keep their own, to be shown. */
static data_value recoded(new_data_reader *r, const ast_variable *variable,
                          const data_value *data) {
    const label_dictionary *levels = levels_of(r, variable->type.factor);
    data_value coded = *data;
    size_t count = shape_size(&data->shape);
    coded.integers = JOB_BLOCK(r->job, int64_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        bool is_blank = data->blank && data->blank[i];
        int64_t level =
            is_blank ? 0 : labels_find(levels, data->levels->labels[data->integers[i] - 1]);
        coded.integers[i] = 1 + (level < 0 ? add_level(r, variable, data, i) : level);
    }
    return coded;
}

static _Noreturn void refuse_change(const new_data_reader *r, const ast_variable *variable,
                                    const data_value *data, size_t element) {
    job_fail(r->job,
             "%s: error: '%s' differs from its value in the fit\nOnly what has an entry for each "
             "row can change. Leave it out, or fit again.",
             data_locate(r->job, data, element), variable->name);
}

static bool is_same(const data_value *a, size_t i, const data_value *b, size_t j) {
    return (a->blank && a->blank[i]) || (b->blank && b->blank[j]) ||
           a->integers[i] == b->integers[j] || (!a->is_integer && a->reals[i] == b->reals[j]);
}

static void require_unchanged(const new_data_reader *r, const ast_variable *variable,
                              const data_value *data) {
    const data_value *fitted = model_info_global(r->info, variable)->data;
    size_t count = shape_size(&data->shape);
    for (size_t i = 0; i < count; i++)
        if (count != shape_size(&fitted->shape) || !is_same(data, i, fitted, i))
            refuse_change(r, variable, data, i);
}

/* A value for each level: the fit's, and then those that the new data give for the new levels. */
static const void *joined_contents(new_data_reader *r, const ast_variable *variable,
                                   const data_value *data) {
    const data_value *fitted = model_info_global(r->info, variable)->data;
    const label_dictionary *levels = levels_of(r, variable->labels.of[0]);
    size_t old = fitted->shape.extents[0], all = levels->labels.count;
    size_t given = data->shape.extents[0], width = shape_size(&fitted->shape) / old;
    int64_t *contents = JOB_BLOCK(r->job, int64_t, all * width);
    for (size_t c = 0; c < width; c++) {
        memcpy(contents + c * all, fitted->integers + c * old, old * sizeof *contents);
        for (size_t i = 0, from = c * given; i < given; i++, from++) {
            int64_t level = labels_find(levels, data->shape.labels[0]->labels[i]);
            if (level >= (int64_t)old && data->blank && data->blank[from])
                job_fail(r->job, "%s: error: the cell is blank, and the new level needs a value",
                         data_locate(r->job, data, from));
            if (level >= (int64_t)old)
                contents[c * all + (size_t)level] = data->integers[from];
            else if (level >= 0 && !is_same(data, from, fitted, c * old + (size_t)level))
                refuse_change(r, variable, data, from);
        }
    }
    return contents;
}

static size_t count_rows(new_data_reader *r, data_files *files, input_columns *inputs) {
    const data_value *first = NULL, *length = NULL;
    size_t count = 0;
    for (size_t i = 0; i < r->variables.count; i++) {
        const ast_variable *variable = r->variables.items[i];
        const data_value *data = &r->values[i];
        int d;
        if (!data->absence && clones_counts_rows(&r->plan->clones, variable))
            length = data;
        if (data->absence || !follows_rows(r, variable, &d))
            continue;
        if (first && first->table != data->table && first->table >= 0 && data->table >= 0)
            span_fail(r->job, variable->where,
                      "'%s' must be in the same table as the other new rows", variable->name);
        count = first ? count : data->shape.extents[d];
        first = first ? first : data;
        if (data->shape.rank == 1 || data->table >= 0)
            LIST_PUSH(r->job, *inputs, ((input_column){variable->name, data}));
    }
    if (first && length && length->integers[0] != (int64_t)count)
        job_fail(r->job, "%s: error: this is %lld, but the new data have %zu rows",
                 data_locate(r->job, length, 0), (long long)length->integers[0], count);
    if (first || length)
        return first ? count : (size_t)MIN(MAX(length->integers[0], 0), VALUE_MOST_ELEMENTS);
    const data_value *bare = data_bare_rows(r->job, files);
    if (!bare)
        job_fail(r->job,
                 "error: the new data do not show how many rows to predict\nGive one table, "
                 "or the size of the outcome.");
    LIST_PUSH(r->job, *inputs, ((input_column){NULL, bare}));
    return bare->shape.extents[0];
}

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
    if (!m || !data->blank || !is_needed(r, rows, variable) || may_be_drawn(r, rows, variable) ||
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
        if (*bounds[i] && (!is_needed(r, rows, variable) || !ast_is_scalar((*bounds[i])->type)))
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
            const void *contents = joined_contents(r, variable, &coded[i]);
            if (clone)
                model_info_global(r->info, clone)->known =
                    evaluate_contents(l, clones_shape(l, &rows->clones, variable), contents, NULL);
        } else if (clone) {
            bind_clone(r, l, rows, variable, &coded[i]);
        } else if (!coded[i].absence && !clones_counts_rows(&rows->clones, variable)) {
            require_unchanged(r, variable, &coded[i]);
        }
    }
    const ast_variables *data = &r->info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++) {
        const global *g = &r->info->unit->globals[r->info->first_clone + data->items[i]->slot];
        if (g->known || !is_needed(r, rows, data->items[i]) ||
            may_be_drawn(r, rows, data->items[i]))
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

/* Returns whether the plan needs a factor that had not been recoded. */
static bool recode_needed(new_data_reader *r, const new_rows *rows, data_value *coded) {
    bool has_any = false;
    for (size_t i = 0; i < r->variables.count; i++) {
        const ast_variable *variable = r->variables.items[i];
        if (!coded[i].levels || coded[i].integers != r->values[i].integers ||
            !(variable->by.text || is_needed(r, rows, variable) ||
              changes_read(r->changes, variable)))
            continue;
        coded[i] = recoded(r, variable, &r->values[i]);
        has_any = true;
    }
    return has_any;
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

/* Returns the coded values again, with any that only the changes supply. */
static data_value *take_changes(new_data_reader *r, data_value *coded, size_t row_count) {
    const ast_variables *data = &r->info->unit->declared[BLOCK_DATA];
    const data_value **by_slot = JOB_ARRAY(r->job, const data_value *, r->info->first_clone + 1);
    for (size_t i = 0; i < r->variables.count; i++)
        by_slot[r->variables.items[i]->slot] = &coded[i];
    changes_apply(r->changes, by_slot, &r->plan->clones, r->levels, row_count);
    for (size_t i = 0; i < data->count; i++)
        if (changes_supply(r->changes, data->items[i]))
            LIST_PUSH(r->job, r->variables, data->items[i]);
    data_value *all = JOB_ARRAY(r->job, data_value, r->variables.count + 1), *read = r->values;
    r->values = JOB_ARRAY(r->job, data_value, r->variables.count + 1);
    for (size_t i = 0; i < r->variables.count; i++) {
        all[i] = *by_slot[r->variables.items[i]->slot];
        r->values[i] = changes_set(r->changes, r->variables.items[i]) ? all[i] : read[i];
        all[i].levels = changes_set(r->changes, r->variables.items[i]) ? NULL : all[i].levels;
    }
    return all;
}

/* Gives the values in the fit's codes. */
static data_value *read_values(new_data_reader *r, data_files *files, input_columns *inputs,
                               size_t *row_count) {
    const model_info *info = r->info;
    r->levels = JOB_ARRAY(r->job, label_dictionary, info->first_clone + 1);
    r->level_counts = JOB_ARRAY(r->job, size_t, info->first_clone + 1);
    for (size_t i = 0; i < info->unit->declared[BLOCK_DATA].count; i++)
        add_request(r, info->unit->declared[BLOCK_DATA].items[i], files);
    r->values = data_bind(r->job, files, r->requests.items, r->requests.count);
    data_value *coded = job_copy(r->job, r->values, r->variables.count, sizeof *coded);
    recode_needed(r, r->plan, coded);
    *row_count = count_rows(r, files, inputs);
    return r->changes ? take_changes(r, coded, *row_count) : coded;
}

new_columns new_rows_read_columns(const model_info *info, const new_rows *plan, data_files *files,
                                  bool allows_new_levels, column_changes *changes) {
    new_data_reader r = {info, info->job, plan, NULL, allows_new_levels, changes, .values = NULL};
    new_columns read = {.values = JOB_ARRAY(info->job, const data_value *, info->first_clone + 1)};
    data_value *coded = read_values(&r, files, &read.inputs, &read.row_count);
    for (size_t i = 0; i < r.variables.count; i++) {
        const ast_variable *variable = r.variables.items[i];
        read.values[variable->slot] = &coded[i];
        if (coded[i].absence || clones_variable(&plan->clones, variable) ||
            clones_counts_rows(&plan->clones, variable))
            continue;
        if (!variable->by.text) {
            require_unchanged(&r, variable, &coded[i]);
            continue;
        }
        coded[i].integers = (int64_t *)joined_contents(&r, variable, &coded[i]);
        coded[i].shape.extents[0] = r.levels[variable->labels.of[0]->slot].labels.count;
    }
    note_new_levels(&r);
    read.level_counts = r.has_new_levels ? r.level_counts : NULL;
    return read;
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
    data_value *coded = read_values(&r, files, &inputs, &request.row_count);
    new_rows *rows;
    do
        rows = plan_given_data(&r, all, is_wanted, request);
    while (recode_needed(&r, rows, coded));
    rows->inputs = inputs;
    bind_data(&r, rows, coded);
    note_new_levels(&r);
    note_draws(&r, rows);
    prepare_clones(info, rows);
    return rows;
}
