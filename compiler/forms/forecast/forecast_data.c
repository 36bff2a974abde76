/* The known values of a forecast: the fit's columns with the further rows after them, and the
 * transformed data that follow from those. */
#include "compiler/forms/forecast/forecast.h"

#include "compiler/forms/predict/guarding.h"
#include "compiler/forms/predict/replay.h"

void forecast_put_block(lowering *l, const value *place, const value *block, int dimension,
                        size_t first) {
    ir_node *at[SHAPE_MAX_RANK] = {0}, *to[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, block, block->rank, at);
    for (int d = 0; d < block->rank; d++)
        to[d] =
            ir_binary(&l->b, IR_IADD, at[d], ir_int(&l->b, d == dimension ? (int64_t)first : 0));
    value_put(l, place, to, value_element(l, block, at));
    value_end_loops(l, block->rank);
}

static void repeat_last_row(lowering *l, const value *place, const value *fitted, int dimension) {
    ir_node *at[SHAPE_MAX_RANK] = {0}, *from[SHAPE_MAX_RANK] = {0};
    ir_node *last = ir_binary(&l->b, IR_ISUB, fitted->extents[dimension], ir_int(&l->b, 1));
    value_begin_loops(l, place, place->rank, at);
    for (int d = 0; d < place->rank; d++)
        from[d] = d == dimension ? ir_binary(&l->b, IR_IMIN, at[d], last) : at[d];
    value_put(l, place, at, value_element(l, fitted, from));
    value_end_loops(l, place->rank);
}

/* Checks the values against the bounds that are the same for every row. */
static const value *take(const forecast *s, const ast_variable *original, const data_value *data,
                         const value *shape) {
    ast_variable *twin = s->program.twins[original->slot];
    ast_expression **bounds[] = {&twin->layout->lower, &twin->layout->upper};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        if (*bounds[i] && !ast_is_scalar((*bounds[i])->type))
            *bounds[i] = NULL;
    return binding_take(evaluate_begin(s->info->unit, original->where), twin, shape, data);
}

static const value *with_further_rows(const forecast *s, const ast_variable *original,
                                      int dimension, const value *fitted, const data_value *added) {
    lowering *l = evaluate_begin(s->info->unit, original->where);
    size_t before = value_count_of(fitted->extents[dimension]), count = s->added.row_count;
    value *shape = value_shape(l, fitted);
    shape->extents[dimension] = ir_int(&l->b, (int64_t)count);
    const value *block = added ? take(s, original, added, shape) : NULL;
    shape = value_shape(l, fitted);
    shape->extents[dimension] = ir_int(&l->b, (int64_t)(before + s->request.copies * count));
    const value *whole = value_new(l, shape, IR_FILL_ZERO, original->name);
    if (before)
        repeat_last_row(l, whole, fitted, dimension);
    for (size_t copy = 0; block && copy < s->request.copies; copy++)
        forecast_put_block(l, whole, block, dimension, before + copy * count);
    evaluate_values(l, &whole, 1);
    return whole;
}

static int row_dimension(const forecast *s, const ast_variable *variable) {
    int found = -1, count = 0;
    for (int d = 0; d < ast_rank(variable->type); d++)
        if (clones_axis(&s->clones, variable, d) == AXIS_ROWS && count++ == 0)
            found = d;
    return count == 1 && !ast_has_parts(variable->type) ? found : -1;
}

static void bind_further(const forecast *s, const ast_variable *original, global *g) {
    const ast_variable *twin = s->program.twins[original->slot];
    const data_value *added = s->added.values[original->slot];
    bool is_needed = s->needs[twin->slot], is_given = added && !added->absence;
    int dimension = row_dimension(s, original);
    lowering *l = evaluate_begin(s->info->unit, original->where);
    if (dimension < 0 && !original->by.text) {
        if (is_needed)
            forecast_refuse(s, original->where,
                            "the size of '%s' depends on the number of rows, but it is no column\n"
                            "Work it out from columns, in transformed data.",
                            original->name);
        g->known = binding_zeros(l, layout_shape(l, twin, true));
        return;
    }
    if (is_needed && !is_given && !drawn_find(s->fed, twin) && added)
        job_fail(s->info->job, "%s", added->absence);
    if (is_needed && !is_given && !drawn_find(s->fed, twin))
        span_fail(s->info->job, original->where, "the new data must give '%s'", original->name);
    if (!original->by.text) {
        g->known = with_further_rows(s, original, dimension, g->known,
                                     is_needed && is_given ? added : NULL);
    } else if (s->request.files) {
        value *shape = value_shape(l, g->known);
        shape->extents[0] =
            ir_int(&l->b, (int64_t)s->added.level_counts[original->labels.of[0]->slot]);
        g->known =
            is_given ? evaluate_contents(l, shape, added->reals, NULL) : binding_zeros(l, shape);
    }
}

void forecast_bind_data(const forecast *s) {
    const model_info *info = s->info;
    const ast_variables *data = &info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++) {
        const ast_variable *original = data->items[i], *twin = s->program.twins[original->slot];
        if (!twin)
            continue;
        const global *fitted = model_info_global(info, original);
        global *g = model_info_global(info, twin);
        *g = (global){fitted->known, .absence = fitted->absence};
        const data_value *own = s->added.values[original->slot];
        if (!s->request.files && changes_set(s->request.changes, original)) {
            if (own->blank_count)
                forecast_refuse(
                    s, original->where,
                    "'%s' would have blanks, and the fit's values for those cannot change",
                    original->name);
            *g = (global){.known = take(s, original, own, fitted->known)};
        }
        if (s->request.copies && clones_counts_rows(&s->clones, original)) {
            lowering *l = evaluate_begin(info->unit, original->where);
            int64_t more = (int64_t)(s->request.copies * s->added.row_count);
            g->known = value_of(l, ir_int(&l->b, evaluate_element(g->known, 0).integer + more));
        } else if (s->request.copies) {
            bind_further(s, original, g);
        }
    }
}

bool forecast_is_supplied(const forecast *s, const ast_variable *outcome) {
    ast_variables sources = replay_sources(s->info, outcome);
    const data_value *own = outcome->role == VARIABLE_DATA ? s->added.values[outcome->slot] : NULL;
    bool is_given =
        own ? !own->absence && own->blank_count < shape_size(&own->shape) : sources.count;
    for (size_t i = 0; i < sources.count; i++) {
        const data_value *source = s->added.values[sources.items[i]->slot];
        is_given &= source && !source->absence && !source->blank_count &&
                    s->needs[s->info->first_clone + sources.items[i]->slot];
    }
    return is_given && s->request.files;
}

static void find_shapes(const forecast *s, drawn_list variables) {
    for (drawn *d = variables.items; d < variables.items + variables.count; d++)
        d->shape = model_info_shape(s->info, d->variable);
}

/* All of the fit's transformed data is run again, so that its random draws are the same. */
static slice cut_preparation(const forecast *s, ast_variables parameters, ast_statements guards) {
    const model_info *info = s->info;
    slice part = model_info_slice(info);
    for (size_t slot = 0; slot < info->unit->slot_count; slot++)
        part.needs[slot] = slot < info->first_clone || s->needs[slot];
    for (size_t i = 0; i < s->outcomes.count; i++)
        part.needs[s->outcomes.items[i].variable->slot] = true;
    for (size_t i = 0; i < parameters.count; i++)
        for (size_t d = 0; walk_extent(parameters.items[i]->layout, d); d++)
            slice_want(&part, walk_extent(parameters.items[i]->layout, d));
    slice_want_guards(&part, s->guards);
    slice_cut(&part, s->program.body);
    slice_want_guards(&part, guards);
    slice_cut(&part, s->program.preparation);
    if (part.poison)
        forecast_refuse(s, part.poison->where, "%s", part.poison->text);
    return part;
}

void forecast_prepare(forecast *s, ast_statements guards) {
    const model_info *info = s->info;
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS), parameters = {0}, prepared = {0};
    for (size_t i = 0; i < saved.count; i++)
        if (saved.items[i]->role == VARIABLE_PARAMETER && s->program.twins[saved.items[i]->slot])
            LIST_PUSH(info->job, parameters, s->program.twins[saved.items[i]->slot]);
    slice part = cut_preparation(s, parameters, guards);
    info->unit->random = random_seeded(info->unit->options.seed, 0, RANDOM_DATA);
    lowering *l = evaluate_begin(info->unit, (span){0});
    for (size_t i = 0; i < part.statements.count; i++)
        lower_statement(l, part.statements.items[i]);
    guarding_check_constraints(l, guards);
    value_list values = {0};
    for (size_t i = 0; i < info->unit->declared[BLOCK_TRANSFORMED_DATA].count; i++) {
        ast_variable *twin =
            s->program.twins[info->unit->declared[BLOCK_TRANSFORMED_DATA].items[i]->slot];
        if (!twin || !part.needs[twin->slot])
            continue;
        LIST_PUSH(l->job, prepared, twin);
        LIST_PUSH(l->job, values, function_look_up(l, twin));
    }
    evaluate_values(l, values.items, values.count);
    for (size_t i = 0; i < prepared.count; i++)
        *model_info_global(info, prepared.items[i]) = (global){.known = values.items[i]};
    l = evaluate_begin(info->unit, (span){0});
    for (size_t i = 0; i < parameters.count; i++) {
        const ast_variable *twin = parameters.items[i];
        const value *shape = s->request.copies
                                 ? layout_shape(l, twin, true)
                                 : model_info_shape(info, model_info_original(info, twin));
        *model_info_global(info, twin) = (global){.shape = shape};
    }
    find_shapes(s, s->outcomes);
    find_shapes(s, s->fed);
}
