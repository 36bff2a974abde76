/* The outcomes of the fitted rows, or of new ones, given a draw. */
#include "compiler/forms/predict/level_streams.h"
#include "compiler/forms/predict/new_rows.h"

#include <math.h>

/* The fit's values of a parameter, at the start of each dimension that has new levels. */
static void keep_fitted_levels(const query *query, const new_rows *rows, drawn *d) {
    lowering *l = query->l;
    const ast_variable *original = new_rows_original(query->info, d->variable);
    const char *const *labels[SHAPE_MAX_RANK] = {0};
    for (int k = 0; k < d->shape->rank; k++) {
        row_axis axis = clones_axis(&rows->clones, original, k);
        if (axis == AXIS_ROWS)
            return;
        labels[k] = axis ? rows->levels[axis - AXIS_LEVELS].labels.items : NULL;
    }
    d->keys = level_streams_keys(l, original->name, d->shape, labels);
    bool *needs = model_info_slice(query->info).needs;
    needs[original->slot] = true;
    query_bind(query, needs);
    const value *fitted = function_look_up(l, original);
    value *flags = value_shape(l, d->shape);
    flags->type = IR_INT;
    d->given = value_new(l, d->shape, IR_FILL_ZERO, NULL);
    d->keeps = value_new(l, flags, IR_FILL_ZERO, NULL);
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, fitted, fitted->rank, at);
    value_put(l, d->given, at, value_element(l, fitted, at));
    value_put(l, d->keeps, at, ir_int(&l->b, 1));
    value_end_loops(l, fitted->rank);
}

static drawn_list feed_new_rows(query *query, const new_rows *rows) {
    drawn_list fed = rows->fed;
    fed.items = job_copy(query->l->job, fed.items, fed.count, sizeof *fed.items);
    for (drawn *d = fed.items; d < fed.items + fed.count; d++) {
        d->shape =
            clones_shape(query->l, &rows->clones, new_rows_original(query->info, d->variable));
        d->given = model_info_global(query->info, d->variable)->known;
        if (d->variable->role == VARIABLE_PARAMETER)
            keep_fitted_levels(query, rows, d);
        query->retries |= d->variable->role == VARIABLE_PARAMETER;
    }
    drawing_feed(query, fed, rows->clones.body, true);
    return fed;
}

/* A blank that other statements read already has a value, with which theirs must agree. */
static void fill_blanks(const query *query, const drawn *outcome, drawn_list fed) {
    lowering *l = query->l;
    const global *g = model_info_global(query->info, outcome->variable);
    const drawn *source = NULL;
    for (size_t i = 0; i < fed.count; i++)
        source = fed.items[i].variable == outcome->variable ? &fed.items[i] : source;
    if (!source && !g->imputed)
        return;
    if (!source) {
        bool *needs = model_info_slice(query->info).needs;
        needs[outcome->variable->slot] = true;
        query_bind(query, needs);
    }
    const value *flags = source ? source->keeps : g->blanks;
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, outcome->place, outcome->place->rank, at);
    ir_node *flag = flags ? value_element(l, flags, at) : ir_int(&l->b, 0);
    ir_begin_if(&l->b, ir_binary(&l->b, IR_IEQ, flag, ir_int(&l->b, !source)));
    value_put(l, outcome->place, at, value_element(l, function_look_up(l, outcome->variable), at));
    value_end_loops(l, outcome->place->rank + 1);
}

static outcome_list describe_wanted(const outcome_tables *all, const new_rows *rows,
                                    prediction_request request, drawn_list *variables) {
    const model_info *info = all->info;
    lowering *l = evaluate_begin(info->unit, (span){0});
    outcome_list wanted = {0};
    for (size_t i = 0, offset = 0; i < all->outcomes.count; i++) {
        outcome described = all->outcomes.items[i];
        const ast_variable *variable = info->outcomes.items[i];
        if (request.is_wanted ? !request.is_wanted[i] : described.refusal != NULL)
            continue;
        drawn d =
            rows ? rows->outcomes.items[wanted.count] : drawn_new(l->job, variable, &info->terms);
        d.shape =
            rows ? clones_shape(l, &rows->clones, variable) : model_info_shape(info, variable);
        const global *g = model_info_global(info, d.variable);
        d.given = g->absence ? NULL : g->known;
        for (int k = 0; k < d.shape->rank; k++)
            described.shape.extents[k] = value_count_of(d.shape->extents[k]);
        if (request.spreads_levels && described.levels) {
            described.shape.labels[described.shape.rank] = described.levels;
            described.shape.extents[described.shape.rank++] = described.levels->count;
        }
        described.observed = rows ? NULL : described.observed;
        described.offset = offset;
        offset += shape_size(&described.shape);
        LIST_PUSH(l->job, wanted, described);
        LIST_PUSH(l->job, *variables, d);
    }
    return wanted;
}

/* A table of outcomes is drawn in memory of its own, which statements may take as one sequence. */
static const value *place_of(const query *query, const outcome *described, const drawn *d,
                             const value **final) {
    lowering *l = query->l;
    value *shape = value_shape(l, d->shape);
    shape->type = IR_REAL;
    if (described->shape.rank > shape->rank)
        shape->extents[shape->rank++] = ir_int(&l->b, (int64_t)described->levels->count);
    *final = saved_place(l, shape, query->values, described->offset);
    return d->shape->rank > 1 ? value_new(l, shape, IR_FILL_NAN, NULL) : *final;
}

prediction_function predict_function(const outcome_tables *all, const new_rows *rows,
                                     prediction_request request) {
    const model_info *info = all->info;
    drawn_list variables = {0};
    prediction_function made = {.outcomes = describe_wanted(all, rows, request, &variables)};
    const outcome *last = &made.outcomes.items[made.outcomes.count - 1];
    query query = query_begin(info, last->offset + shape_size(&last->shape), request.call_count);
    const value **finals = JOB_ARRAY(info->job, const value *, variables.count);
    bool is_covered = true;
    for (size_t i = 0; i < variables.count; i++) {
        drawn *d = &variables.items[i];
        d->place = place_of(&query, &made.outcomes.items[i], d, &finals[i]);
        is_covered &= d->distributions.count == 1 && d->distributions.items[0].is_whole;
    }
    if (!is_covered)
        query_fill(&query, NAN);
    drawn_list fed = rows ? feed_new_rows(&query, rows) : (drawn_list){0};
    drawing_replicate(&query, variables, rows ? rows->clones.body : info->body,
                      request.is_expected ? GOAL_MEAN : GOAL_DRAW);
    for (size_t i = 0; i < variables.count; i++) {
        if (!request.is_expected && finals[i]->rank == variables.items[i].shape->rank)
            fill_blanks(&query, &variables.items[i], fed);
        if (finals[i] != variables.items[i].place)
            value_store(query.l, finals[i], variables.items[i].place);
    }
    made.function = query_finish(&query);
    return made;
}

input_columns predict_inputs(const outcome_tables *all, const new_rows *rows, size_t outcome) {
    if (rows)
        return rows->inputs;
    const model_info *info = all->info;
    const row_table *table = &all->tables.items[all->table_of[outcome]];
    input_columns inputs = {0};
    for (size_t i = 0; table->column && i < info->unit->declared[BLOCK_DATA].count; i++) {
        const ast_variable *variable = info->unit->declared[BLOCK_DATA].items[i];
        const data_value *data = model_info_global(info, variable)->data;
        if (clones_axis(&table->clones, variable, 0) == AXIS_ROWS && !data->absence &&
            (data->shape.rank == 1 || data->table >= 0))
            LIST_PUSH(info->job, inputs, ((input_column){variable->name, data}));
    }
    return inputs;
}
