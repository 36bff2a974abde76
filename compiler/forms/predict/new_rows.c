#include "compiler/forms/predict/new_rows.h"

const ast_variable *new_rows_original(const study *study, const ast_variable *twin) {
    const ast_variables *declared = &study->unit->declared[twin->block];
    size_t i = 0;
    while (declared->items[i]->slot + study->first_twin != twin->slot)
        i++;
    return declared->items[i];
}

static _Noreturn void refuse(const study *study, const twin_request *request, span where,
                             const char *reason) {
    if (request->level_counts)
        span_fail(study->job, where,
                  "new levels cannot be predicted: %s\nFit again with rows for them, and leave "
                  "their outcomes blank.",
                  reason);
    span_fail(
        study->job, where,
        "new rows cannot be predicted: %s\nAppend them to the fitted data with blank outcomes, "
        "fit again, and predict with no data.",
        reason);
}

static void add_needs(const study *study, const twin_request *request, new_rows *rows,
                      const slice *part) {
    if (part->obstacle)
        refuse(study, request, part->obstacle->where, part->obstacle->text);
    for (size_t slot = 0; slot < study->unit->slot_count; slot++)
        rows->needs[slot] |= part->needs[slot];
}

static drawn twin_to_draw(const study *study, const twin_request *request, new_rows *rows,
                          const ast_variable *original) {
    term_list terms = {0};
    for (size_t i = 0; i < rows->twins.terms.count; i++)
        LIST_PUSH(study->job, terms, rows->twins.terms.items[i].twin);
    drawn made = drawn_new(study->job, twins_variable(&rows->twins, original), &terms);
    slice part = drawing_slice(study, &made, 1, rows->twins.body);
    add_needs(study, request, rows, &part);
    return made;
}

static void screen_parameter(const study *study, const twin_request *request, const twins *twins,
                             const ast_variable *parameter) {
    span where;
    const char *reason = drawing_refusal(study, parameter, true, &where);
    const ast_layout *layout = parameter->layout;
    for (size_t i = 0; !reason && layout->constraint && i < layout->sizes.count; i++)
        if (twins_axis(twins, parameter, (int)(layout->dimensions.count + i)))
            reason = "its constraint ties its elements together";
    if (reason)
        refuse(study, request, where,
               job_format(study->job, "'%s' needs new values, but %s", parameter->name, reason));
}

static bool is_fed(const new_rows *rows, const ast_variable *twin) {
    for (size_t i = 0; i < rows->fed.count; i++)
        if (rows->fed.items[i].variable == twin)
            return true;
    return false;
}

/* Returns whether it found any. */
static bool add_fed(const tables *all, const twin_request *request, new_rows *rows) {
    const study *study = all->study;
    size_t before = rows->fed.count;
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < study->unit->declared[block].count; i++) {
            const ast_variable *original = study->unit->declared[block].items[i];
            const ast_variable *twin = twins_variable(&rows->twins, original);
            if (!twin || !rows->needs[twin->slot] || is_fed(rows, twin))
                continue;
            size_t outcome = tables_find_outcome(study, original);
            if (original->role == VARIABLE_PARAMETER)
                screen_parameter(study, request, &rows->twins, original);
            else if (block != BLOCK_DATA || outcome == SIZE_MAX || original->by.text ||
                     all->outcomes.items[outcome].refusal)
                continue;
            LIST_PUSH(study->job, rows->fed, twin_to_draw(study, request, rows, original));
        }
    }
    return rows->fed.count > before;
}

new_rows *new_rows_plan(const tables *all, const bool *is_wanted, twin_request request) {
    const study *study = all->study;
    new_rows *rows = JOB_NEW(study->job, new_rows);
    rows->twins = twins_make(study, request);
    rows->needs = study_slice(study).needs;
    for (size_t i = 0; i < study->outcomes.count; i++)
        if (is_wanted[i])
            LIST_PUSH(study->job, rows->outcomes,
                      twin_to_draw(study, &request, rows, study->outcomes.items[i]));
    while (add_fed(all, &request, rows))
        continue;

    /* All of the fit's transformed data is run again, so that its random draws are the same. */
    slice preparation = study_slice(study);
    for (size_t slot = 0; slot < study->first_twin; slot++)
        preparation.needs[slot] = true;
    bool is_needed = false;
    for (size_t i = 0; i < study->unit->declared[BLOCK_TRANSFORMED_DATA].count; i++) {
        size_t slot =
            study->first_twin + study->unit->declared[BLOCK_TRANSFORMED_DATA].items[i]->slot;
        is_needed |= preparation.needs[slot] = rows->needs[slot];
    }
    if (is_needed)
        slice_cut(&preparation, rows->twins.preparation);
    add_needs(study, &request, rows, &preparation);
    rows->must_exist = preparation.needs;
    rows->preparation = preparation.statements;
    return rows;
}
