/* A forecast as a function of a draw. Every variable has all its rows, fitted and further, and the
 * result is the part of each outcome that was asked for. */
#include "compiler/forms/forecast/forecast.h"

#include "compiler/forms/predict/centres.h"
#include "compiler/forms/predict/joint.h"
#include "compiler/forms/predict/predictions.h"

#include <math.h>

static const ast_variable *original_of(const forecast *s, const drawn *d) {
    return model_info_original(s->info, d->variable);
}

static const value *fitted_value(const query *query, const ast_variable *original) {
    bool *needs = model_info_slice(query->info).needs;
    needs[original->slot] = true;
    query_bind(query, needs);
    return function_look_up(query->l, original);
}

/* The twin's known values, with the draw's own for the fitted rows where it has any. */
static const value *given_value(const query *query, const forecast *s,
                                const ast_variable *original) {
    lowering *l = query->l;
    const global *twin = model_info_global(s->info, s->program.twins[original->slot]);
    bool is_changed = !s->request.files && changes_set(s->request.changes, original);
    if (original->role != VARIABLE_PARAMETER &&
        (is_changed || !model_info_global(s->info, original)->imputed))
        return twin->absence ? NULL : twin->known;
    if (!s->request.copies)
        return fitted_value(query, original);
    const value *whole = value_new(l, twin->known ? twin->known : twin->shape, IR_FILL_NAN, NULL);
    if (twin->known)
        value_store(l, whole, twin->known);
    forecast_put_block(l, whole, fitted_value(query, original), 0, 0);
    return whole;
}

static const value *flags_like(lowering *l, const value *shape, const bool *is_blank) {
    value *integers = value_shape(l, shape);
    integers->type = IR_INT;
    size_t count = value_count_of(value_size(l, shape));
    int64_t *contents = JOB_BLOCK(l->job, int64_t, count + 1);
    for (size_t i = 0; i < count; i++)
        contents[i] = !is_blank || !is_blank[i];
    return evaluate_contents(l, integers, contents, NULL);
}

/* A forecast does not read the future of the series that it predicts. Any other outcome that the
 * new rows give is a predictor like the rest. */
static bool takes_supplied(const forecast *s, const drawn *d, bool reads_itself) {
    const ast_variable *original = original_of(s, d);
    if (original->role == VARIABLE_PARAMETER || !forecast_is_supplied(s, original))
        return false;
    if (!reads_itself || !drawn_find(s->outcomes, d->variable))
        return true;
    job_warn(s->info->job, "note: '%s' is forecast without its values in the new rows",
             original->name);
    return false;
}

static const value *kept_flags(const forecast *s, const drawn *d, bool keeps_supplied) {
    const ast_variable *original = original_of(s, d);
    lowering *l = evaluate_begin(s->info->unit, original->where);
    const value *fitted = model_info_shape(s->info, original);
    value *shape = value_shape(l, d->shape);
    shape->type = IR_INT;
    const value *flags = value_new(l, shape, IR_FILL_ZERO, NULL);
    forecast_put_block(l, flags, flags_like(l, fitted, NULL), 0, 0);
    const data_value *added =
        original->role == VARIABLE_DATA ? s->added.values[original->slot] : NULL;
    for (int k = 0; keeps_supplied && k < shape->rank; k++) {
        size_t before = value_count_of(fitted->extents[k]);
        value *block = value_shape(l, fitted);
        block->extents[k] = ir_int(&l->b, (int64_t)s->added.row_count);
        for (; before + s->added.row_count <= value_count_of(shape->extents[k]);
             before += s->added.row_count)
            forecast_put_block(l, flags, flags_like(l, block, added ? added->blank : NULL), k,
                               before);
    }
    evaluate_values(l, &flags, 1);
    return flags;
}

/* NULL unless the variable is to be drawn given its fitted rows. */
static joint_outcome *joint_of(const forecast *s, const drawn *d) {
    const ast_variable *original = original_of(s, d);
    bool is_known = original->role == VARIABLE_PARAMETER ? !centres_has(s->info, original)
                                                         : s->request.is_given_outcomes;
    if (!is_known || !joint_covariance(s->info->job, d))
        return NULL;
    return JOB_KEEP(s->info->job,
                    (joint_outcome){.known_count = model_info_row_count(s->info, original),
                                    .new_count = s->added.row_count});
}

/* Without further rows, the twins take the fit's values. */
static void bind_fitted(const query *query, const forecast *s) {
    const model_info *info = s->info;
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < info->unit->declared[block].count; i++) {
            const ast_variable *original = info->unit->declared[block].items[i];
            const ast_variable *twin = s->program.twins[original->slot];
            if (twin && s->needs[twin->slot] &&
                (original->role == VARIABLE_PARAMETER ||
                 model_info_global(info, original)->imputed))
                function_bind(query->l, twin, given_value(query, s, original));
        }
    }
}

/* An element with no distribution keeps its value. */
static const value *find_innovations(query *query, const ast_variable *parameter,
                                     const value *fitted) {
    drawn own = drawn_own(query->info, parameter);
    own.shape = model_info_shape(query->info, parameter);
    own.given = fitted;
    own.place = value_copy(query->l, fitted, NULL);
    drawing_replicate(query, (drawn_list){&own, 1, 1}, query->info->body, GOAL_INNOVATION);
    return own.place;
}

/* Sets `is_own` for each that has no new values from the data. */
static drawn_list feed(query *query, const forecast *s, bool *is_own) {
    const model_info *info = s->info;
    query->iterates = true;
    query->is_random |= info->unit->options.program->processes.count > 0;
    centres_bind(query);
    if (!s->request.copies)
        bind_fitted(query, s);
    drawn_list fed = s->fed;
    fed.items = job_copy(info->job, fed.items, fed.count, sizeof *fed.items);
    slice_index *index = slice_index_new(info->job, info->unit->slot_count, s->body);
    drawing_groups groups = drawing_order(info, fed, index, s->body);
    for (const drawing_group *g = groups.items; g < groups.items + groups.count; g++) {
        for (size_t i = 0; i < g->places.count; i++) {
            drawn *d = &fed.items[g->places.items[i]];
            if (model_info_global(info, d->variable)->absence)
                job_fail(info->job, "%s", model_info_global(info, d->variable)->absence);
            is_own[g->places.items[i]] = !takes_supplied(s, d, g->reads_itself);
            d->given = given_value(query, s, original_of(s, d));
            d->joint = joint_of(s, d);
            d->is_moved = s->is_moved[original_of(s, d)->slot];
            if (d->is_moved)
                d->given = find_innovations(query, original_of(s, d), d->given);
            else if (!centres_has(info, d->variable))
                d->keeps = kept_flags(s, d, !is_own[g->places.items[i]]);
        }
    }
    drawing_feed(query, fed, s->body, true);
    return fed;
}

static const value *new_reals(lowering *l, const value *shape, size_t level_count) {
    value *reals = value_shape(l, shape);
    reals->type = IR_REAL;
    if (level_count)
        reals->extents[reals->rank++] = ir_int(&l->b, (int64_t)level_count);
    return value_new(l, reals, IR_FILL_NAN, NULL);
}

/* What the fit's own statements give a variable. */
static const value *replicate_fitted(query *query, const ast_variable *original,
                                     const joint_outcome *joint, drawing_goal goal) {
    drawn own = drawn_own(query->info, original);
    own.shape = model_info_shape(query->info, original);
    own.place = new_reals(query->l, own.shape, 0);
    own.joint = joint;
    drawing_replicate(query, (drawn_list){&own, 1, 1}, query->info->body, goal);
    return own.place;
}

static outcome_list describe(const forecast *s, prediction_request request) {
    outcome_list wanted = {0};
    for (size_t i = 0, offset = 0; i < s->outcomes.count; i++) {
        const ast_variable *original = original_of(s, &s->outcomes.items[i]);
        outcome own = s->all->outcomes.items[outcome_tables_find_outcome(s->info, original)];
        size_t grown = own.shape.rank ? value_count_of(s->outcomes.items[i].shape->extents[0]) : 0;
        if (!own.shape.rank ||
            grown != own.shape.extents[0] + s->request.copies * s->added.row_count)
            forecast_refuse(s, own.where, "'%s' does not have an entry for each row", own.name);
        if (s->request.files) {
            own.shape.extents[0] = s->added.row_count;
            own.observed = NULL;
        }
        if (request.spreads_levels && own.levels) {
            own.shape.labels[own.shape.rank] = own.levels;
            own.shape.extents[own.shape.rank++] = own.levels->count;
        }
        own.offset = offset;
        offset += shape_size(&own.shape);
        LIST_PUSH(s->info->job, wanted, own);
    }
    return wanted;
}

/* The residuals are those of the whole model. Otherwise they would take up what --without left out,
 * and put it back. So this comes before anything is centred. */
static void prepare_joint(query *query, const forecast *s, drawn *d) {
    joint_outcome *joint = joint_of(s, d);
    d->joint = joint;
    if (!joint || (s->request.files && !s->info->is_centred))
        return;
    model_info whole = *s->info;
    whole.is_centred = NULL;
    query->info = &whole;
    joint->fitted_mean = replicate_fitted(query, original_of(s, d), NULL, GOAL_MEAN);
    joint->predicts_known = !s->request.files;
    query->info = s->info;
}

static void prepare_outcome(query *query, const forecast *s, drawn *d, const outcome *described) {
    const ast_variable *original = original_of(s, d);
    bool spreads = described->shape.rank > d->shape->rank;
    d->place = new_reals(query->l, d->shape, spreads ? described->levels->count : 0);
    d->given = d->joint ? given_value(query, s, original)
               : model_info_global(s->info, d->variable)->absence
                   ? NULL
                   : model_info_global(s->info, d->variable)->known;
    query->is_random |= d->joint != NULL;
    if (s->request.files)
        d->keeps = kept_flags(s, d, false);
}

static const value *write_outcome(const query *query, const forecast *s, const drawn *d,
                                  const outcome *described) {
    lowering *l = query->l;
    size_t first = s->request.files ? model_info_row_count(s->info, original_of(s, d)) : 0;
    const value *rows = value_slice(l, d->place, ir_int(&l->b, (int64_t)first),
                                    ir_int(&l->b, (int64_t)described->shape.extents[0]));
    const value *place = saved_place(l, rows, query->values, described->offset);
    value_store(l, place, rows);
    return place;
}

prediction_function forecast_function(const forecast *s, prediction_request request) {
    const model_info *info = s->info;
    prediction_function made = {.outcomes = describe(s, request)};
    const outcome *last = &made.outcomes.items[made.outcomes.count - 1];
    query query = query_begin(info, last->offset + shape_size(&last->shape), request.call_count);
    query.retries = query.l->marks_limits =
        (!request.is_expected && predictions_may_be_rejected(s->outcomes)) ||
        predictions_may_be_rejected(s->fed) ||
        (s->guards.count && (s->fed.count || !request.is_expected));
    bool *is_own = JOB_ARRAY(info->job, bool, s->fed.count + 1);
    drawn_list outcomes = s->outcomes, fresh = {0}, unread = {0};
    outcomes.items = job_copy(info->job, outcomes.items, outcomes.count, sizeof(drawn));
    for (size_t i = 0; i < outcomes.count; i++)
        prepare_joint(&query, s, &outcomes.items[i]);
    drawn_list fed = feed(&query, s, is_own);
    for (size_t i = 0; i < outcomes.count; i++) {
        drawn *d = &outcomes.items[i];
        const drawn *path = s->request.files ? drawn_find(fed, d->variable) : NULL;
        prepare_outcome(&query, s, d, &made.outcomes.items[i]);
        if (path && is_own[path - fed.items] && !request.is_expected &&
            d->place->rank == d->shape->rank)
            value_store(query.l, d->place, path->place);
        else
            LIST_PUSH(info->job, fresh, *d);
        if (!s->needs[d->variable->slot])
            LIST_PUSH(info->job, unread, *d);
    }
    drawing_replicate(&query, fresh, s->body, request.is_expected ? GOAL_MEAN : GOAL_DRAW);
    for (size_t i = 0; i < outcomes.count; i++) {
        drawn shown = {original_of(s, &outcomes.items[i]),
                       .place =
                           write_outcome(&query, s, &outcomes.items[i], &made.outcomes.items[i])};
        if (!s->request.files && !s->request.changes && !request.is_expected &&
            shown.place->rank == outcomes.items[i].shape->rank)
            predictions_fill_blanks(&query, &shown, NULL);
    }
    predictions_guard(&query, unread, s->guards, s->body, request.is_expected);
    made.function = query_finish(&query);
    return made;
}

static void compare_fitted_rows(query *query, const forecast *s, drawn d) {
    lowering *l = query->l;
    ir_builder *b = &l->b;
    const ast_variable *original = original_of(s, &d);
    if (!d.distributions.count)
        return;
    d.joint = joint_covariance(l->job, &d)
                  ? JOB_KEEP(l->job, (joint_outcome){.known_count =
                                                         model_info_row_count(s->info, original)})
                  : NULL;
    d.place = new_reals(l, d.shape, 0);
    const value *fitted = replicate_fitted(query, original, d.joint, GOAL_CHECKSUM);
    drawing_replicate(query, (drawn_list){&d, 1, 1}, s->body, GOAL_CHECKSUM);
    function_point_at(l, d.distributions.items[d.distributions.count - 1].statement->where);
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, fitted, fitted->rank, at);
    ir_node *before = value_element(l, fitted, at), *after = value_element(l, d.place, at);
    ir_node *gap = ir_unary(b, IR_FABS, ir_binary(b, IR_SUB, before, after));
    ir_node *size = ir_binary(b, IR_ADD, ir_unary(b, IR_FABS, before), ir_real(b, 1e-3));
    ir_node *differs = ir_binary(b, IR_LT, ir_binary(b, IR_MUL, size, ir_real(b, 1e-7)), gap);
    ir_node *is_new = ir_binary(b, IR_AND, ir_unary(b, IR_NOT, ir_binary(b, IR_EQ, before, before)),
                                ir_binary(b, IR_EQ, after, after));
    message_require(l, ir_unary(b, IR_NOT, ir_binary(b, IR_OR, differs, is_new)), RUN_FATAL,
                    VALUES(ir_binary(b, IR_IADD, at[0], ir_int(b, 1))),
                    "%s: more rows would change the distribution of %s[{}], so the fit would not "
                    "hold\nA row must not read later ones, nor a grid or a basis that is made to "
                    "fit them all.",
                    s->request.refusal, original->name);
    value_end_loops(l, fitted->rank);
}

const draw_function *forecast_check(const forecast *s) {
    query query = query_begin(s->info, 0, 1);
    query.retries = query.l->marks_limits = predictions_may_be_rejected(s->fed);
    feed(&query, s, JOB_ARRAY(s->info->job, bool, s->fed.count + 1));
    for (size_t i = 0; i < s->outcomes.count; i++)
        compare_fitted_rows(&query, s, s->outcomes.items[i]);
    for (size_t i = 0; i < s->fed.count; i++)
        if (!drawn_find(s->outcomes, s->fed.items[i].variable))
            compare_fitted_rows(&query, s, s->fed.items[i]);
    return query_finish(&query);
}
