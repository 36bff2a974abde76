#include "compiler/forms/predict/new_rows.h"

const ast_variable *new_rows_original(const model_info *info, const ast_variable *clone) {
    const ast_variables *declared = &info->unit->declared[clone->block];
    size_t i = 0;
    while (declared->items[i]->slot + info->first_clone != clone->slot)
        i++;
    return declared->items[i];
}

static _Noreturn void refuse(const model_info *info, const clone_request *request, span where,
                             const char *reason) {
    if (request->level_counts)
        span_fail(info->job, where,
                  "new levels cannot be predicted: %s\nFit again with rows for them, and leave "
                  "their outcomes blank.",
                  reason);
    span_fail(
        info->job, where,
        "new rows cannot be predicted: %s\nAppend them to the fitted data with blank outcomes, "
        "fit again, and predict with no data.",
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
    term_list terms = {0};
    for (size_t i = 0; i < rows->clones.terms.count; i++)
        LIST_PUSH(info->job, terms, rows->clones.terms.items[i].clone);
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

static bool is_fed(const new_rows *rows, const ast_variable *clone) {
    for (size_t i = 0; i < rows->fed.count; i++)
        if (rows->fed.items[i].variable == clone)
            return true;
    return false;
}

/* Returns whether it found any. */
static bool add_fed(const outcome_tables *all, const clone_request *request, new_rows *rows) {
    const model_info *info = all->info;
    size_t before = rows->fed.count;
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < info->unit->declared[block].count; i++) {
            const ast_variable *original = info->unit->declared[block].items[i];
            const ast_variable *clone = clones_variable(&rows->clones, original);
            if (!clone || !rows->needs[clone->slot] || is_fed(rows, clone))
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

new_rows *new_rows_plan(const outcome_tables *all, const bool *is_wanted, clone_request request) {
    const model_info *info = all->info;
    new_rows *rows = JOB_NEW(info->job, new_rows);
    rows->clones = clones_make(info, request);
    rows->needs = model_info_slice(info).needs;
    for (size_t i = 0; i < info->outcomes.count; i++)
        if (is_wanted[i])
            LIST_PUSH(info->job, rows->outcomes,
                      clone_to_draw(info, &request, rows, info->outcomes.items[i]));
    while (add_fed(all, &request, rows))
        continue;

    /* All of the fit's transformed data is run again, so that its random draws are the same. */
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
    add_needs(info, &request, rows, &preparation);
    rows->must_exist = preparation.needs;
    rows->preparation = preparation.statements;
    return rows;
}
