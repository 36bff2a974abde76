/* Reading new rows, and putting them in the terms of the fit. */
#include "compiler/forms/predict/new_data.h"

#include <string.h>

static bool follows_rows(const new_data_reader *r, const ast_variable *variable, int *dimension) {
    for (int d = 0; d < ast_rank(variable->type); d++)
        if (clones_axis(&r->plan->clones, variable, *dimension = d) == AXIS_ROWS)
            return true;
    return false;
}

bool new_data_is_needed(const new_data_reader *r, const new_rows *rows,
                        const ast_variable *variable) {
    return rows->needs[r->info->first_clone + variable->slot];
}

static bool may_be_needed(const new_data_reader *r, const ast_variable *variable) {
    return new_data_is_needed(r, r->plan, variable) || changes_read(r->changes, variable) ||
           (r->may_need && r->may_need[r->info->first_clone + variable->slot]);
}

static bool has_key(const new_data_reader *r, const ast_variable *joined) {
    for (size_t i = 0; i < r->variables.count; i++)
        if (r->variables.items[i]->type.factor == joined->labels.of[0] &&
            (may_be_needed(r, r->variables.items[i]) || r->variables.items[i]->by.text))
            return true;
    return false;
}

bool new_data_may_be_drawn(const new_data_reader *r, const new_rows *rows,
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
    request.is_optional =
        !new_data_is_needed(r, r->plan, variable) || new_data_may_be_drawn(r, r->plan, variable);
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
void new_data_note_new_levels(const new_data_reader *r) {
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

void new_data_require_unchanged(const new_data_reader *r, const ast_variable *variable,
                                const data_value *data) {
    const data_value *fitted = model_info_global(r->info, variable)->data;
    size_t count = shape_size(&data->shape);
    for (size_t i = 0; i < count; i++)
        if (count != shape_size(&fitted->shape) || !is_same(data, i, fitted, i))
            refuse_change(r, variable, data, i);
}

const void *new_data_joined_contents(new_data_reader *r, const ast_variable *variable,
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

bool new_data_recode_needed(new_data_reader *r, const new_rows *rows, data_value *coded) {
    bool has_any = false;
    for (size_t i = 0; i < r->variables.count; i++) {
        const ast_variable *variable = r->variables.items[i];
        if (!coded[i].levels || coded[i].integers != r->values[i].integers ||
            !(variable->by.text || new_data_is_needed(r, rows, variable) ||
              changes_read(r->changes, variable)))
            continue;
        coded[i] = recoded(r, variable, &r->values[i]);
        has_any = true;
    }
    return has_any;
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

data_value *new_data_read_values(new_data_reader *r, data_files *files, input_columns *inputs,
                                 size_t *row_count) {
    const model_info *info = r->info;
    r->levels = JOB_ARRAY(r->job, label_dictionary, info->first_clone + 1);
    r->level_counts = JOB_ARRAY(r->job, size_t, info->first_clone + 1);
    for (size_t i = 0; i < info->unit->declared[BLOCK_DATA].count; i++)
        add_request(r, info->unit->declared[BLOCK_DATA].items[i], files);
    r->values = data_bind(r->job, files, r->requests.items, r->requests.count);
    data_value *coded = job_copy(r->job, r->values, r->variables.count, sizeof *coded);
    new_data_recode_needed(r, r->plan, coded);
    *row_count = count_rows(r, files, inputs);
    return r->changes ? take_changes(r, coded, *row_count) : coded;
}

new_columns new_rows_read_columns(const model_info *info, const new_rows *plan, data_files *files,
                                  bool allows_new_levels, column_changes *changes) {
    new_data_reader r = {info, info->job, plan, NULL, allows_new_levels, changes, .values = NULL};
    new_columns read = {.values = JOB_ARRAY(info->job, const data_value *, info->first_clone + 1)};
    data_value *coded = new_data_read_values(&r, files, &read.inputs, &read.row_count);
    for (size_t i = 0; i < r.variables.count; i++) {
        const ast_variable *variable = r.variables.items[i];
        read.values[variable->slot] = &coded[i];
        if (coded[i].absence || clones_variable(&plan->clones, variable) ||
            clones_counts_rows(&plan->clones, variable))
            continue;
        if (!variable->by.text) {
            new_data_require_unchanged(&r, variable, &coded[i]);
            continue;
        }
        coded[i].integers = (int64_t *)new_data_joined_contents(&r, variable, &coded[i]);
        coded[i].shape.extents[0] = r.levels[variable->labels.of[0]->slot].labels.count;
    }
    new_data_note_new_levels(&r);
    read.level_counts = r.has_new_levels ? r.level_counts : NULL;
    return read;
}
