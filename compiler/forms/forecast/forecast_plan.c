/* What a forecast needs, and what of that must be drawn. With further rows, each parameter and
 * outcome that has an entry for every row keeps the fit's entries, and draws the rest from its own
 * statements. That is their exact distribution given the draw, provided that no fitted entry reads
 * a later one, which forecast_check tests. */
#include "compiler/forms/forecast/forecast.h"

#include "compiler/forms/predict/centres.h"
#include "compiler/forms/predict/guarding.h"
#include "compiler/forms/predict/innovations.h"
#include "compiler/forms/predict/replay.h"

void forecast_refuse(const forecast *s, span where, const char *format, ...) {
    const char *reason;
    TEXT_FORMAT_ARGUMENTS(s->info->job, reason, format);
    span_fail(s->info->job, where, "%s: %s", s->request.refusal, reason);
}

static ast_variable *twin_of(const forecast *s, const ast_variable *variable) {
    return s->program.twins[variable->slot];
}

/* A drawn outcome takes the place of the statements that made it from the data. */
const bool *forecast_reads(const forecast *s, slice part) {
    bool *is_given = model_info_slice(s->info).needs;
    for (size_t i = 0; s->request.copies && i < s->info->outcomes.count; i++)
        is_given[s->info->first_clone + s->info->outcomes.items[i]->slot] = true;
    part.is_given = is_given;
    part.roots = (term_list){0};
    slice_cut(&part, s->program.preparation);
    if (part.poison)
        forecast_refuse(s, part.poison->where, "%s", part.poison->text);
    return part.needs;
}

const ast_variable *forecast_find_changed(const forecast *s, const bool *needs) {
    const ast_variables *data = &s->info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++)
        if (changes_set(s->request.changes, data->items[i]) &&
            needs[s->info->first_clone + data->items[i]->slot])
            return data->items[i];
    return NULL;
}

static const bool *reads_of(const forecast *s, const drawn *d) {
    return forecast_reads(s, drawing_slice(s->info, d, 1, s->program.body));
}

static drawn twin_to_draw(forecast *s, const ast_variable *original) {
    if (!twin_of(s, original))
        forecast_refuse(s, original->where, "'%s' does not have an entry for each row",
                        original->name);
    drawn made = drawn_new(s->info->job, twin_of(s, original), &s->program.terms);
    const bool *reads = reads_of(s, &made);
    for (size_t slot = 0; slot < s->info->unit->slot_count; slot++)
        s->needs[slot] |= reads[slot];
    return made;
}

static void screen_parameter(const forecast *s, const ast_variable *parameter) {
    span where;
    const char *reason = drawing_refusal(s->info, parameter, true, &where);
    const ast_layout *own = parameter->layout, *twin = twin_of(s, parameter)->layout;
    for (size_t i = 0; !reason && own->constraint && i < own->sizes.count; i++)
        if (twin->sizes.items[i] != own->sizes.items[i])
            reason = "its constraint ties its elements together";
    if (reason && !centres_has(s->info, parameter))
        forecast_refuse(s, where, "'%s' needs new values, but %s", parameter->name, reason);
}

static void screen_moved(const forecast *s, const ast_variable *parameter) {
    if (s->request.copies || !innovations_exist(s->info, parameter))
        forecast_refuse(
            s, s->info->distributions[parameter->slot].items[0].statement->where,
            "the change acts through this prior, and '%s' cannot be moved with it\n"
            "Write '%s' in terms of parameters whose priors do not read the column, and fit again.",
            parameter->name, parameter->name);
}

/* Returns whether it found any. */
static bool add_fed(forecast *s) {
    const model_info *info = s->info;
    size_t before = s->fed.count;
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < info->unit->declared[block].count; i++) {
            const ast_variable *original = info->unit->declared[block].items[i];
            const ast_variable *twin = twin_of(s, original);
            if (!twin || !s->needs[twin->slot] || drawn_find(s->fed, twin))
                continue;
            if (!s->request.copies && !s->is_moved[original->slot])
                continue;
            size_t outcome = outcome_tables_find_outcome(info, original);
            if (original->role == VARIABLE_PARAMETER)
                (s->is_moved[original->slot] ? screen_moved : screen_parameter)(s, original);
            else if (outcome == SIZE_MAX || original->by.text ||
                     (s->all->outcomes.items[outcome].refusal && block == BLOCK_DATA))
                continue;
            else if (s->all->outcomes.items[outcome].refusal)
                job_fail(info->job, "%s", s->all->outcomes.items[outcome].refusal);
            drawn made = twin_to_draw(s, original);
            LIST_PUSH(info->job, s->fed, made);
        }
    }
    return s->fed.count > before;
}

static void plan(forecast *s) {
    const model_info *info = s->info;
    row_form *forms = JOB_ARRAY(info->job, row_form, info->first_clone + 1);
    const size_t *counts = s->added.level_counts;
    for (size_t i = 0; i < info->unit->declared[BLOCK_DATA].count; i++) {
        const ast_variable *own = info->unit->declared[BLOCK_DATA].items[i];
        row_form *form = &forms[own->slot];
        for (int d = 0; d < ast_rank(own->type); d++)
            form->axes[d] = clones_axis(&s->clones, own, d);
        form->counts = clones_counts_rows(&s->clones, own) ? AXIS_ROWS : AXIS_NONE;
        if ((changes_set(s->request.changes, own) && !rows_have_axis(form)) ||
            (own->by.text && counts && counts[own->labels.of[0]->slot]))
            form->axes[0] = AXIS_ROWS;
    }
    for (size_t slot = 0; slot < info->first_clone; slot++)
        forms[slot].axes[0] |= s->is_moved[slot] ? AXIS_ROWS : AXIS_NONE;
    s->program = rerun_make(info, (rerun_request){forms, s->fitted_count, counts, &s->clones});
    s->needs = model_info_slice(info).needs;
    s->outcomes = s->fed = (drawn_list){0};
    for (size_t i = 0; i < info->outcomes.count; i++) {
        drawn made =
            s->request.is_wanted[i] ? twin_to_draw(s, info->outcomes.items[i]) : (drawn){0};
        if (made.variable)
            LIST_PUSH(info->job, s->outcomes, made);
    }
    while (add_fed(s))
        continue;
}

/* The reader is told what is needed in terms of its own twins, whose slots are the same. */
static void read_new_rows(forecast *s) {
    const model_info *info = s->info;
    new_rows wanted = {s->clones, .needs = s->needs, .must_exist = model_info_slice(info).needs};
    for (size_t i = 0; i < s->fed.count; i++) {
        const ast_variable *original = model_info_original(info, s->fed.items[i].variable);
        if (clones_variable(&s->clones, original))
            LIST_PUSH(info->job, wanted.fed,
                      ((drawn){.variable = clones_variable(&s->clones, original)}));
    }
    s->added = new_rows_read_columns(info, &wanted, s->request.files, s->request.allows_new_levels,
                                     s->request.changes);
    if (!s->added.row_count)
        job_fail(info->job, "error: the new data have no rows");
    if (s->added.level_counts)
        plan(s);
}

static void take_fitted_rows(forecast *s) {
    const model_info *info = s->info;
    const ast_variables *data = &info->unit->declared[BLOCK_DATA];
    s->added.row_count = s->fitted_count;
    s->added.values = JOB_ARRAY(info->job, const data_value *, info->first_clone + 1);
    for (size_t i = 0; i < data->count; i++)
        s->added.values[data->items[i]->slot] = model_info_global(info, data->items[i])->data;
    if (s->request.changes)
        changes_apply(s->request.changes, s->added.values, NULL, NULL, s->fitted_count);
}

static bool factorises(const ast_expression *e, const void *depth);

typedef struct {
    int depth;
    bool is_found;
} factor_search;

static void note_factorising(void *context, const ast_expression *e) {
    factor_search *search = context;
    search->is_found |= factorises(e, &search->depth);
}

static bool factorises(const ast_expression *e, const void *depth) {
    enum { DEEPEST_CALL = 6 };
    factor_search inner = {*(const int *)depth + 1, function_fact(e, FACT_FACTORISES) != NULL};
    if (e->kind == EXPRESSION_CALL && function_is_users(e->function) && inner.depth < DEEPEST_CALL)
        walk_all(e->function->body, note_factorising, &inner);
    return inner.is_found;
}

/* The parameters are coordinates in the fit's basis, and mean nothing in another. */
static void refuse_other_basis(void *context, const ast_expression *e) {
    const forecast *s = context;
    if (!factorises(e, &(int){0}))
        return;
    slice reads = model_info_slice(s->info);
    slice_want(&reads, e);
    slice_cut(&reads, s->program.body);
    const ast_variable *changed = forecast_find_changed(s, forecast_reads(s, reads));
    if (changed)
        forecast_refuse(
            s, e->where,
            "this factorises a matrix that is made from '%s', and the fit holds only for "
            "the factor that it had",
            changed->name);
}

static bool reads_change(const forecast *s, const term *twin) {
    const bool *reads = reads_of(s, &(drawn){twin->subject, .distributions = {(term *)twin, 1, 1}});
    bool reads_moved = false;
    for (size_t slot = 0; slot < s->info->first_clone; slot++)
        reads_moved |= s->is_moved[slot] && reads[s->info->first_clone + slot];
    return reads_moved || forecast_find_changed(s, reads);
}

/* Returns whether it found any. The prior of a single number only takes a setting from the data. */
static bool mark_moved(forecast *s) {
    bool has_grown = false;
    for (size_t i = 0; s->request.changes && i < s->program.terms.count; i++) {
        const term *t = &s->program.terms.items[i];
        const ast_variable *own = model_info_original(s->info, t->subject);
        if (own->role == VARIABLE_PARAMETER && ast_rank(own->type) && !s->is_moved[own->slot] &&
            reads_change(s, t))
            has_grown = s->is_moved[own->slot] = true;
    }
    return has_grown;
}

static void screen_changes(const forecast *s) {
    const model_info *info = s->info;
    for (size_t i = 0; i < s->program.terms.count; i++) {
        const term *t = &s->program.terms.items[i];
        const ast_variable *own = model_info_original(info, t->subject);
        if (term_is_data(own) && s->needs[t->subject->slot] &&
            !changes_set(s->request.changes, own) && reads_change(s, t))
            job_warn(
                info->job,
                "note: where '%s' is read it keeps its observed values, so this leaves out any "
                "effect through it",
                own->name);
    }
    slice all = drawing_slice(info, s->outcomes.items, s->outcomes.count, s->program.body);
    all.roots = (term_list){0};
    ast_statements body = all.statements;
    slice_cut(&all, s->program.preparation);
    LIST_PUSH_ALL(info->job, all.statements, body.items, body.count);
    for (size_t i = 0; i < all.statements.count; i++)
        walk_all(all.statements.items[i], refuse_other_basis, (void *)s);
}

/* A guard applies if it reads nothing else of the rows than the predictions do, or themselves. */
static ast_statements choose_guards(forecast *s, ast_statements guards, bool is_preparation) {
    const model_info *info = s->info;
    ast_statements chosen = {0};
    for (size_t i = 0; i < guards.count; i++) {
        slice part =
            guarding_slice(info, (ast_statements){&guards.items[i], 1, 1}, s->program.body);
        slice_cut(&part, s->program.preparation);
        bool applies = !part.poison;
        for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
            for (size_t k = 0; k < info->unit->declared[block].count; k++) {
                const ast_variable *twin = twin_of(s, info->unit->declared[block].items[k]);
                if (!twin || !part.needs[twin->slot] || !ast_rank(twin->type) ||
                    twin->role == VARIABLE_LOCAL)
                    continue;
                bool is_drawn = drawn_find(s->outcomes, twin) || drawn_find(s->fed, twin);
                applies &= is_drawn ? !is_preparation : s->needs[twin->slot];
            }
        }
        if (applies)
            LIST_PUSH(info->job, chosen, guards.items[i]);
    }
    return chosen;
}

/* Transformed data that read a drawn outcome, as a lag does, are worked out in each draw. So are
 * any that they read and that change after that. */
static void replay_preparation(forecast *s) {
    const model_info *info = s->info;
    const ast_variables *prepared = &info->unit->declared[BLOCK_TRANSFORMED_DATA];
    slice replayed = model_info_slice(info);
    bool *is_given = model_info_slice(info).needs;
    for (size_t i = 0; i < prepared->count; i++) {
        const ast_variable *own = prepared->items[i], *twin = twin_of(s, own);
        bool is_outcome = outcome_tables_find_outcome(info, own) != SIZE_MAX, follows = false;
        is_given[own->slot] = !own->is_reassigned || is_outcome;
        if (!twin)
            continue;
        slice reads = model_info_slice(info);
        reads.needs[twin->slot] = s->needs[twin->slot] && !is_outcome;
        const bool *needs = forecast_reads(s, reads);
        for (size_t k = 0; k < s->fed.count; k++)
            follows |= needs[s->fed.items[k].variable->slot];
        /* A count reads only the sizes of what is drawn, and the shapes rest on it. */
        follows &= own->type.base != TYPE_INT || own->type.depth || own->is_reassigned;
        replayed.needs[twin->slot] = follows;
        is_given[twin->slot] = is_given[own->slot] && !follows;
    }
    replayed.is_given = is_given;
    slice_cut(&replayed, s->program.preparation);
    s->body = replayed.statements;
    LIST_PUSH_ALL(info->job, s->body, s->program.body.items, s->program.body.count);
}

/* An outcome in transformed data cannot give the data that it is made from their new values. */
static void require_own_past(const forecast *s) {
    for (size_t i = 0; i < s->fed.count + s->outcomes.count; i++) {
        const drawn *d = i < s->fed.count ? &s->fed.items[i] : &s->outcomes.items[i - s->fed.count];
        const ast_variable *original = model_info_original(s->info, d->variable);
        ast_variables sources = replay_sources(s->info, original);
        const bool *reads = reads_of(s, d);
        bool reads_all = sources.count > 0;
        for (size_t k = 0; k < sources.count; k++)
            reads_all &= reads[s->info->first_clone + sources.items[k]->slot];
        if (reads_all)
            forecast_refuse(
                s, d->distributions.items[0].statement->where,
                "'%s' is made from '%s', which this also reads\nPut the ~ on '%s' itself.",
                original->name, sources.items[0]->name, sources.items[0]->name);
    }
}

static const ast_variable *find_column(const forecast *s) {
    size_t first = 0;
    while (!s->request.is_wanted[first])
        first++;
    const ast_variable *outcome = s->info->outcomes.items[first];
    const ast_variable *column = s->all->tables.items[s->all->table_of[first]].column;
    ast_variables sources = replay_sources(s->info, outcome);
    if (!column && !sources.count)
        forecast_refuse(s, s->all->outcomes.items[first].where,
                        "'%s' does not have an entry for each row of the data", outcome->name);
    return column ? column : sources.items[0];
}

const forecast *forecast_new(const outcome_tables *all, forecast_request request) {
    const model_info *info = all->info;
    forecast *s = JOB_KEEP(info->job, (forecast){all, info, .request = request});
    const ast_variable *column = find_column(s);
    s->fitted_count = model_info_row_count(info, column);
    s->clones = clones_make(info, (clone_request){column, s->fitted_count, NULL});
    s->is_moved = model_info_slice(info).needs;
    do
        plan(s);
    while (!request.files && mark_moved(s));
    if (request.files) {
        require_own_past(s);
        read_new_rows(s);
        forecast_screen_panels(s);
    } else {
        take_fitted_rows(s);
        screen_changes(s);
    }
    changes_require_effect(request.changes, s->needs);
    forecast_bind_data(s);
    s->guards = choose_guards(s, s->program.guards, false);
    replay_preparation(s);
    forecast_prepare(s, choose_guards(s, s->program.preparation_guards, true));
    return s;
}
