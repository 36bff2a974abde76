/* The outcomes of the fitted rows, or of new ones, given a draw. */
#include "compiler/forms/predict/predictions.h"

#include "compiler/forms/predict/centres.h"
#include "compiler/forms/predict/conditioning.h"
#include "compiler/forms/predict/guarding.h"
#include "compiler/forms/predict/level_streams.h"
#include "compiler/forms/predict/replay.h"
#include "compiler/forms/predict/support.h"

#include <math.h>

/* The fit's values of a parameter, at the start of each dimension that has new levels. */
static void keep_fitted_levels(const query *query, const new_rows *rows, drawn *d) {
    lowering *l = query->l;
    const ast_variable *original = model_info_original(query->info, d->variable);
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

static void bind_single_row(const query *query, const new_rows *rows) {
    const model_info *info = query->info;
    for (ast_block block = BLOCK_DATA; block <= BLOCK_TRANSFORMED_DATA; block++) {
        for (size_t i = 0; i < info->unit->declared[block].count; i++) {
            const ast_variable *original = info->unit->declared[block].items[i];
            const ast_variable *clone = clones_variable(&rows->clones, original);
            const value *known = clone ? model_info_global(info, clone)->known : NULL;
            if (known)
                function_bind(query->l, clone, new_rows_of_block(query, rows, original, known));
        }
    }
}

drawn_list new_rows_feed(query *query, const new_rows *rows) {
    query->is_random |= rows->draws_processes;
    if (rows->is_single_row)
        bind_single_row(query, rows);
    drawn_list fed = rows->fed;
    fed.items = job_copy(query->l->job, fed.items, fed.count, sizeof *fed.items);
    for (drawn *d = fed.items; d < fed.items + fed.count; d++) {
        const ast_variable *original = model_info_original(query->info, d->variable);
        d->shape = clones_shape(query->l, &rows->clones, original);
        d->given = new_rows_of_block(query, rows, original,
                                     model_info_global(query->info, d->variable)->known);
        d->keeps = new_rows_of_block(query, rows, original, rows->supplied[original->slot]);
        if (d->variable->role == VARIABLE_PARAMETER)
            keep_fitted_levels(query, rows, d);
    }
    drawing_feed(query, fed, rows->clones.body, true);
    return fed;
}

/* A blank that other statements read already has a value, with which theirs must agree. */
void predictions_fill_blanks(const query *query, const drawn *outcome, const drawn *source) {
    lowering *l = query->l;
    const global *g = model_info_global(query->info, outcome->variable);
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

/* Where a measurement reads the outcome itself, the weights apply to the value that was fed to it.
 * So that value stands for the outcome's mean, and its level has probability 1. */
static void fill_measured(const query *query, const new_rows *rows, const drawn *outcome,
                          const drawn *source) {
    lowering *l = query->l;
    const model_info *info = query->info;
    const measurements *m = rows->measurements;
    const ast_variable *original = model_info_original(info, outcome->variable);
    size_t own = outcome_tables_find_outcome(info, original), count = rows->all_row_count;
    int64_t *contents = JOB_BLOCK(l->job, int64_t, count + 1);
    for (size_t row = 0; row < count; row++) {
        contents[row] = false;
        for (size_t other = 0; other < m->count; other++)
            contents[row] |=
                m->descends[own * m->count + other] && measurements_count(m, own, other, row);
    }
    value *shape =
        value_shape_of_array(l, value_of(l, ir_int(&l->b, 0)), ir_int(&l->b, (int64_t)count));
    const value *flags =
        new_rows_of_block(query, rows, original, evaluate_contents(l, shape, contents, NULL));
    const value *place = outcome->place;
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, place, place->rank, at);
    ir_begin_if(&l->b, ir_convert(&l->b, value_element(l, flags, at), IR_BOOL));
    ir_node *x = value_element(l, source->place, at);
    if (place->rank > source->place->rank)
        x = ir_select(&l->b,
                      ir_binary(&l->b, IR_IEQ, ir_binary(&l->b, IR_ISUB, x, ir_int(&l->b, 1)),
                                at[place->rank - 1]),
                      ir_real(&l->b, 1), ir_real(&l->b, 0));
    value_put(l, place, at, x);
    value_end_loops(l, place->rank + 1);
}

/* The guards that test an outcome itself, rather than the arguments that its earlier values give.
 * The fit has already met all the others. */
static void add_fitted_guards(const outcome_tables *all, const drawn *outcome,
                              ast_statements *guards) {
    const model_info *info = all->info;
    ast_variable *variable = (ast_variable *)outcome->variable;
    const bool *arguments =
        drawing_slice(info, outcome, 1, replay_body(all, (ast_variables){&variable, 1, 1})).needs;
    for (size_t i = 0; i < info->guards.count; i++) {
        ast_statement *guard = info->guards.items[i];
        const ast_variable *stored = guard->target ? walk_root(guard->target) : guard->variable;
        slice reads = model_info_slice(info);
        reads.is_given = arguments;
        slice_want_guards(&reads, (ast_statements){&guard, 1, 1});
        slice_cut(&reads, info->body);
        if (!reads.needs[variable->slot] || (stored && arguments[stored->slot]))
            continue;
        if (arguments[variable->slot])
            span_fail(info->job, guard->where,
                      "'%s' cannot be predicted one step ahead, because this tests the whole "
                      "series\nTruncate its distribution instead, as in T[0, ], or check the data "
                      "in transformed data.",
                      variable->name);
        LIST_PUSH(info->job, *guards, guard);
    }
}

/* An element with no distribution keeps its given value. */
static void bind_prediction(const query *query, const drawn *d) {
    lowering *l = query->l;
    const value *copy = value_new(l, d->shape, IR_FILL_NONE, d->variable->name);
    drawing_start(l, &(drawn){.place = copy, .given = d->given}, d->place);
    function_bind(l, d->variable, copy);
}

/* The mean of an outcome is not that of its distribution, if a guard can reject its values. */
void predictions_guard(const query *query, drawn_list variables, ast_statements guards,
                       ast_statements body, bool is_expected) {
    for (const drawn *d = variables.items; d < variables.items + variables.count; d++) {
        const ast_statement *reader = NULL;
        for (size_t i = 0; !reader && i < guards.count; i++)
            if (guarding_reads(query->info, guards.items[i], body)[d->variable->slot])
                reader = guards.items[i];
        if (reader && (is_expected || d->place->rank > d->shape->rank))
            span_fail(query->l->job, reader->where,
                      "there is no formula for the mean of '%s', because this can reject its "
                      "values\nAsk for draws, without --expected; or truncate its distribution "
                      "instead, as in T[0, ].",
                      d->variable->name);
        if (reader)
            bind_prediction(query, d);
    }
    guarding_lower(query, guards, body);
}

bool predictions_may_be_rejected(drawn_list variables) {
    for (const drawn *d = variables.items; d < variables.items + variables.count; d++) {
        if (d->variable->role == VARIABLE_PARAMETER)
            return true;
        for (size_t i = 0; i < d->distributions.count; i++)
            if (support_may_reject(&d->distributions.items[i]))
                return true;
    }
    return false;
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

static size_t width_of(outcome_list outcomes) {
    const outcome *last = &outcomes.items[outcomes.count - 1];
    return last->offset + shape_size(&last->shape);
}

static void lower_predictions(query *query, const new_rows *rows, outcome_list described,
                              drawn_list variables, ast_statements guards, bool is_expected) {
    const model_info *info = query->info;
    ast_statements body = rows ? rows->clones.body : info->body;
    const value **finals = JOB_ARRAY(info->job, const value *, variables.count);
    bool is_covered = true;
    for (size_t i = 0; i < variables.count; i++) {
        drawn *d = &variables.items[i];
        d->place = place_of(query, &described.items[i], d, &finals[i]);
        if (rows)
            d->given =
                new_rows_of_block(query, rows, model_info_original(info, d->variable), d->given);
        is_covered &= d->distributions.count == 1 && d->distributions.items[0].is_whole;
    }
    if (!is_covered)
        query_fill(query, NAN);
    centres_bind(query);
    drawn_list fed = rows ? new_rows_feed(query, rows) : (drawn_list){0};
    drawing_replicate(query, variables, body, is_expected ? GOAL_MEAN : GOAL_DRAW);
    for (size_t i = 0; i < variables.count; i++) {
        const drawn *d = &variables.items[i], *source = drawn_find(fed, d->variable);
        if (!is_expected && finals[i]->rank == d->shape->rank)
            predictions_fill_blanks(query, d, source);
        else if (source && rows && rows->measurements)
            fill_measured(query, rows, d, source);
        if (finals[i] != d->place)
            value_store(query->l, finals[i], d->place);
    }
    if (rows)
        conditioning_weigh(query, rows, width_of(described));
    predictions_guard(query, variables, guards, body, is_expected);
}

/* One proposal for a block of new rows, with its weights. */
static prediction_function propose(const outcome_tables *all, const new_rows *block,
                                   prediction_request request) {
    enum { USUAL_PROPOSALS = 500 };
    const model_info *info = all->info;
    drawn_list variables = {0};
    prediction_function made = {.outcomes = describe_wanted(all, block, request, &variables)};
    size_t calls = request.call_count * (block->all_row_count / block->row_count);
    query query = query_begin_wide(info, info->unit->model->output_count + 1,
                                   width_of(made.outcomes) + all->outcomes.count * block->row_count,
                                   calls * (block->measurements ? USUAL_PROPOSALS : 1));
    query.l->marks_limits = true;
    lower_predictions(&query, block, made.outcomes, variables, block->guards, request.is_expected);
    made.function = query_finish(&query);
    return made;
}

prediction_function predict_function(const outcome_tables *all, const new_rows *rows,
                                     prediction_request request) {
    drawn_list variables = {0};
    prediction_function made = {.outcomes = describe_wanted(all, rows, request, &variables)};
    if (rows && rows->block) {
        made.function = conditioning_repeat(all->info, rows, request.is_wanted,
                                            propose(all, rows->block, request), made.outcomes);
        return made;
    }
    ast_statements guards = rows ? rows->guards : (ast_statements){0};
    for (size_t i = 0; !rows && all->info->guards.count && i < variables.count; i++)
        add_fitted_guards(all, &variables.items[i], &guards);
    query query = query_begin(all->info, width_of(made.outcomes), request.call_count);
    query.retries = query.l->marks_limits =
        (!request.is_expected && predictions_may_be_rejected(variables)) ||
        (rows ? predictions_may_be_rejected(rows->fed) || rows->guards_rows || rows->guards_levels
              : guards.count > 0);
    lower_predictions(&query, rows, made.outcomes, variables, guards, request.is_expected);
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
