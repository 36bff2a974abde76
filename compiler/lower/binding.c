/* From the user's files to known values, checked against their declarations. */
#include "compiler/lower/lowering.h"

#include "base/printable.h"
#include "compiler/analysis/division.h"
#include "runtime/data/labels.h"

#include <math.h>

const label_set *binding_labels(const unit *unit, const ast_variable *variable) {
    const data_value *data = unit->globals[variable->slot].data;
    return data->levels ? data->levels : data->shape.labels[1];
}

void binding_refuse_blank(lowering *l, const ast_variable *variable, const char *reason) {
    const data_value *data = l->unit->globals[variable->slot].data;
    size_t first = 0;
    while (!data->blank[first])
        first++;
    span_fail(
        l->job, l->b.where,
        "'%s' has a blank cell, but %s\nthe first is at %s; fill it in, or use --drop-missing",
        variable->name, reason, data_locate(l->job, data, first));
}

/* In a simulation, missing data are an error only when read, provided that their shape is known. */
static void relax_for_simulation(const ast_variable *variable, data_request *request) {
    request->is_optional |= !request->by && request->kind != DATA_MATRIX &&
                            !ast_has_parts(variable->type) &&
                            (request->kind != DATA_FACTOR || request->listed_levels.count > 0);
    request->blanks = request->blanks == BLANKS_REFUSED ? BLANKS_REFUSED : BLANKS_KEPT;
}

static void add_requests(lowering *l, const ast_variable *variable, data_request request,
                         request_list *requests) {
    leaf_list leaves = layout_leaves(l, variable, value_shape_of_type(l, variable->type), '.');
    for (size_t i = 0; i < leaves.count; i++) {
        const value *shape = leaves.items[i].value;
        request.name = leaves.items[i].name;
        request.is_integer = shape->type == IR_INT;
        complex_require_room(l, shape, variable->where);
        request.rank = shape->rank + shape->is_complex;
        request.is_matrix = shape->is_matrix && !shape->is_complex;
        request.is_optional = request.kind == DATA_DECLARED && shape->rank > 0;
        if (l->unit->options.is_for_simulation && variable->role == VARIABLE_DATA)
            relax_for_simulation(variable, &request);
        LIST_PUSH(l->job, *requests, request);
    }
}

static const char *format_extents(job *job, const shape *shape) {
    text out = {0};
    for (int d = 0; d < shape->rank; d++)
        text_append(job, &out, "%s%zu", d ? " by " : "", shape->extents[d]);
    return text_string(&out);
}

static void check_extents(lowering *l, const ast_variable *variable, leaf part,
                          const data_value *data) {
    shape declared = layout_describe(l, variable, part.value);
    if (part.value->is_complex)
        declared.extents[declared.rank++] = complex_parts.count;
    if (shape_size(&declared) == 0 && (data->absence || shape_size(&data->shape) == 0))
        return;
    if (data->absence)
        job_fail(l->job, "%s", data->absence);
    shape found = data->shape;
    if (data->is_sharded && found.rank && declared.extents[0] != data->own_rows)
        found.extents[0] = data->whole_rows;
    for (int d = 0; d < declared.rank; d++)
        if (declared.extents[d] != found.extents[d])
            span_fail(l->job, variable->where,
                      "'%s' is declared with the size %s, but its data has the size %s%s",
                      part.name, format_extents(l->job, &declared), format_extents(l->job, &found),
                      part.value->is_complex ? "\nA complex number is a pair, as in [1.5, -2]."
                                             : "");
}

static const char *format_scalar(job *job, ir_type type, ir_scalar x) {
    return type == IR_REAL ? printable_number(job, x.real)
                           : job_format(job, "%lld", (long long)x.integer);
}

static bool is_in_order(ir_type type, ir_scalar x, ir_scalar y) {
    return type == IR_REAL ? x.real <= y.real : x.integer <= y.integer;
}

static bool is_open_end(const data_value *data, size_t i) {
    return data->has_open_ends &&
           (data->is_integer ? data->integers[i] == DATA_OPEN_END : isnan(data->reals[i]));
}

/* The same test as layout_check_bounds, made here so that it can name the file and the row. */
static void check_bound(lowering *l, leaf part, const data_value *data, bool is_lower) {
    const ast_expression *expression = is_lower ? part.layout->lower : part.layout->upper;
    if (!expression)
        return;
    lowering *scratch = evaluate_begin(l->unit, expression->where);
    const value *bound = layout_bound(scratch, part, expression);
    evaluate_values(scratch, &bound, 1);
    size_t count = value_count_of(value_size(l, part.value));
    size_t period = value_count_of(value_size(l, bound));
    ir_type type = part.value->type;
    for (size_t i = 0, k = 0; i < count; i++, k = k + 1 == period ? 0 : k + 1) {
        ir_scalar x = evaluate_element(part.value, i), limit = evaluate_element(bound, k);
        if (is_in_order(type, is_lower ? limit : x, is_lower ? x : limit) ||
            (data->blank && data->blank[i]) || is_open_end(data, i))
            continue;
        const char *note = job_format(l->job, "'%s' is declared here", part.name);
        job_fail(l->job, "%s: error: the value is %s, but it must be at %s %s\n%s",
                 data_locate(l->job, data, i), format_scalar(l->job, type, x),
                 is_lower ? "least" : "most", format_scalar(l->job, type, limit),
                 span_message(l->job, expression->where, "note", note));
    }
}

static void check_structure(lowering *l, const ast_variable *variable, leaf part) {
    lowering *scratch = evaluate_begin(l->unit, variable->where);
    layout_check_structure(scratch, part);
    evaluate_values(scratch, NULL, 0);
}

static const value *shape_of_column(lowering *l, const ast_variable *variable,
                                    const data_value *data) {
    value *shape = value_shape_of_type(l, variable->type);
    for (int d = 0; d < shape->rank; d++)
        shape->extents[d] = ir_int(&l->b, (int64_t)data->shape.extents[d]);
    return shape;
}

static const value *shape_of_shard(lowering *l, const ast_variable *variable,
                                   const data_value *data) {
    if (ast_is_complex(variable->type.base))
        division_refuse(l->job, variable->where, "this complex value comes from a table");
    if (variable->type.base == TYPE_TUPLE)
        division_refuse(l->job, variable->where, "this tuple has a column among its parts");
    if (variable->layout->constraint != CONSTRAINT_NONE)
        division_refuse(l->job, variable->where, "this type relates its rows to each other");
    return shape_of_column(l, variable, data);
}

const void *binding_simulated(const unit *unit, const ast_variable *variable) {
    return unit->options.simulated ? unit->options.simulated->elements[variable->slot] : NULL;
}

/* Takes as many data values as the variable has leaves. */
static const value *take(lowering *l, const ast_variable *variable, const value *shape,
                         const data_value **next) {
    leaf_list leaves = layout_leaves(l, variable, shape, '.');
    const value **contents = JOB_ARRAY(l->job, const value *, leaves.count);
    for (size_t i = 0; i < leaves.count; i++) {
        const data_value *data = (*next)++;
        leaf part = leaves.items[i];
        check_extents(l, variable, part, data);
        if (data->is_sharded)
            part.value = shape_of_shard(l, variable, data);
        const void *elements = data->absence ? JOB_BLOCK(l->job, double, 1) : data->reals;
        part.value = contents[i] = part.value->is_complex
                                       ? complex_from_pairs(l, part.value, elements, part.name)
                                       : evaluate_contents(l, part.value, elements, part.name);
        if (variable->role == VARIABLE_DATA && part.layout &&
            !binding_simulated(l->unit, variable)) {
            check_bound(l, part, data, true);
            check_bound(l, part, data, false);
            check_structure(l, variable, part);
        }
    }
    return value_with_members(l, shape, contents);
}

const value *binding_take(lowering *l, const ast_variable *variable, const value *shape,
                          const data_value *data) {
    return take(l, variable, shape, &data);
}

const value *binding_zeros(lowering *l, const value *shape) {
    size_t count = value_count_of(value_size(l, shape)) + 1;
    ir_scalar *zeros = JOB_ZEROED_BLOCK(l->job, ir_scalar, count);
    return evaluate_contents(l, shape, zeros, NULL);
}

static const value *list_of(lowering *l, ir_type type, const void *contents, size_t count) {
    value shape = {.type = type, .rank = 1, .extents = {ir_int(&l->b, (int64_t)count)}};
    return evaluate_contents(l, &shape, contents, NULL);
}

/* Declares `vector<bounds>[blanks] NAME_missing`, labelled by row. */
static const ast_variable *imputing_parameter(lowering *l, const ast_variable *column) {
    const global *g = &l->unit->globals[column->slot];
    size_t count = g->data->blank_count;
    ast_layout *layout = job_copy(l->job, column->layout, 1, sizeof *layout);
    if ((layout->lower && !ast_is_scalar(layout->lower->type)) ||
        (layout->upper && !ast_is_scalar(layout->upper->type)))
        binding_refuse_blank(l, column, "its bounds differ from row to row");
    ast_expression size = {.type.base = TYPE_INT, .integer = (int64_t)count};
    layout->base = TYPE_VECTOR;
    layout->lower = layout->lower ? layout->lower : column->support_lower;
    layout->upper = layout->upper ? layout->upper : column->support_upper;
    layout->dimensions = layout->sizes = (ast_expressions){0};
    LIST_PUSH(l->job, layout->sizes, JOB_KEEP(l->job, size));
    ast_variable *parameter = JOB_NEW(l->job, ast_variable);
    *parameter = (ast_variable){
        .name = job_format(l->job, "%s_missing", column->name),
        .where = column->where,
        .type.base = TYPE_VECTOR,
        .layout = layout,
        .role = VARIABLE_PARAMETER,
        .slot = l->unit->options.program->slot_count + column->slot,
    };
    const char **rows = JOB_ARRAY(l->job, const char *, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = format_scalar(l->job, IR_INT, evaluate_element(g->blank_rows, i));
    l->unit->globals[parameter->slot].labels = JOB_KEEP(l->job, (label_set){count, rows});
    LIST_PUSH(l->job, l->unit->imputed, parameter);
    return parameter;
}

static void note_blanks(lowering *l, const ast_variable *variable, blank_policy policy) {
    global *g = &l->unit->globals[variable->slot];
    size_t count = shape_size(&g->data->shape), blanks = 0;
    int64_t *mask = JOB_BLOCK(l->job, int64_t, count), *rows = JOB_BLOCK(l->job, int64_t, count);
    ir_scalar *present = JOB_BLOCK(l->job, ir_scalar, count);
    for (size_t i = 0; i < count; i++) {
        mask[i] = g->data->blank[i];
        if (mask[i])
            rows[blanks++] = (int64_t)i + 1;
        else
            present[i - blanks] = evaluate_element(g->known, i);
    }
    value *mask_shape = value_shape(l, g->known);
    mask_shape->type = IR_INT;
    g->blanks = evaluate_contents(l, mask_shape, mask, "is_blank");
    g->blank_rows = list_of(l, IR_INT, rows, blanks);
    g->present = list_of(l, g->known->type, present, count - blanks);
    if (policy == BLANKS_IMPUTED)
        g->imputed = imputing_parameter(l, variable);
}

/* A summary such as mean(low) skips an open end, and nothing else can read one. */
static void note_open_ends(lowering *l, const ast_variable *variable) {
    global *g = &l->unit->globals[variable->slot];
    size_t count = shape_size(&g->data->shape), kept = 0;
    ir_scalar *present = JOB_BLOCK(l->job, ir_scalar, count + 1);
    for (size_t i = 0; i < count; i++) {
        if (!is_open_end(g->data, i))
            present[kept++] = evaluate_element(g->known, i);
        else if (variable->is_read_as_a_value)
            job_fail(l->job,
                     "%s: error: the blank is an open end of an interval, but the model also needs "
                     "'%s' as a number\nGive the column to interval_censored alone or, if it is "
                     "declared as real, within a function such as log.",
                     data_locate(l->job, g->data, i), variable->name);
    }
    if (kept < count)
        g->present = list_of(l, g->known->type, present, kept);
}

static void check_order(lowering *l, const ast_variable *variable, const data_value *data) {
    if (variable->needs_order.source && !data->levels_are_ordered)
        span_fail(l->job, variable->needs_order,
                  "'%s' is used as ordered levels, but its labels have no order\n"
                  "list them from lowest to highest: factor %s in {\"...\", \"...\"};",
                  variable->name, variable->name);
}

/* Other columns may be meant to share the weights, but the same ones in other places rarely are. */
static void check_column_order(const unit *unit, ast_pairing pair) {
    const label_set *own = binding_labels(unit, pair.first),
                    *other = binding_labels(unit, pair.second);
    label_dictionary places = {0};
    for (size_t i = 0; own && other && own->count == other->count && i < other->count; i++)
        labels_add(unit->job, &places, other->labels[i]);
    bool are_the_same = true;
    for (size_t i = 0; i < places.labels.count; i++)
        are_the_same &= labels_find(&places, own->labels[i]) >= 0;
    for (size_t i = 0; i < places.labels.count; i++) {
        int64_t place = labels_find(&places, own->labels[i]);
        if (place < 0 || (size_t)place == i)
            continue;
        const char *message = job_format(
            unit->job,
            "the column '%s' of %s gets the weight labelled '%s'\nWeights pair by position, so "
            "list the columns of %s in the same order as those of %s. If the exchange is meant, "
            "give the weights a plain number as their size.",
            own->labels[i], pair.first->name, other->labels[i], pair.first->name,
            pair.second->name);
        if (are_the_same)
            span_fail(unit->job, pair.where, "%s", message);
        span_warn(unit->job, pair.where, "%s", message);
        return;
    }
}

/* An absent column has the rows of the others or, with no table at all, one row. */
static void size_absent_column(lowering *l, const request_list *requests, data_value *all,
                               size_t number) {
    data_value *absent = &all[number];
    const data_value *model = NULL;
    for (size_t i = 0; i < requests->count; i++) {
        if (requests->items[i].kind == DATA_DECLARED || requests->items[i].by || all[i].absence)
            continue;
        if (model && model->shape.extents[0] != all[i].shape.extents[0])
            job_fail(l->job, "%s", absent->absence);
        model = &all[i];
    }
    model = model ? model : data_bare_rows(l->job, l->unit->options.files);
    absent->shape.extents[0] = model ? model->shape.extents[0] : 1;
    if (requests->items[number].kind == DATA_FACTOR)
        absent->levels = &requests->items[number].listed_levels;
    absent->levels_are_ordered = true;
}

static size_t class_of(size_t *parents, size_t slot) {
    while (parents[slot])
        slot = parents[slot] - 1;
    return slot;
}

/* Pairing is transitive: two tables may meet only through a third variable. */
request_list binding_requests(lowering *l) {
    const ast_program *program = l->unit->options.program;
    size_t *parents = JOB_ARRAY(l->job, size_t, program->slot_count);
    span *places = JOB_ARRAY(l->job, span, program->slot_count);
    for (size_t i = 0; i < program->pairings.count; i++) {
        ast_pairing pair = program->pairings.items[i];
        size_t first = class_of(parents, pair.first->slot),
               second = class_of(parents, pair.second->slot);
        if (first == second)
            continue;
        parents[MAX(first, second)] = MIN(first, second) + 1;
        places[pair.first->slot] = places[pair.second->slot] = pair.where;
    }
    const ast_variables *variables = &l->unit->declared[BLOCK_DATA];
    request_list requests = {0};
    for (size_t i = 0; i < variables->count; i++) {
        const ast_variable *variable = variables->items[i];
        data_request request = check_data_request(variable);
        request.row_class = class_of(parents, variable->slot) + 1;
        request.rows_paired_at = places[variable->slot];
        add_requests(l, variable, request, &requests);
    }
    return requests;
}

/* The declarations were checked against the number of all the rows, but the rest of the program
 * loops over this shard's. */
static void count_own_rows(lowering *l) {
    const ast_variables *variables = &l->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < variables->count; i++) {
        global *g = &l->unit->globals[variables->items[i]->slot];
        if (g->data->is_sharded && g->data->shape.rank == 0)
            g->known = value_of(l, ir_int(&l->b, (int64_t)g->data->own_rows));
    }
}

/* A summary such as mean(y) stays that of the given data, as it was in the simulation. */
static void replace_outcome(lowering *l, const ast_variable *variable, data_value *data) {
    const global *given = &l->unit->options.simulated->simulator->unit->globals[variable->slot];
    if (!given->absence && variable->is_summarised) {
        const ir_data *cells =
            (given->present ? given->present : given->known)->buffer->detail.data;
        data->summarised = cells->values;
        data->summarised_count = cells->count;
    }
    data->shape.rank = given->known->rank;
    for (int d = 0; d < data->shape.rank; d++)
        data->shape.extents[d] = value_count_of(given->known->extents[d]);
    data->absence = NULL;
    data->reals = (double *)binding_simulated(l->unit, variable);
}

/* The values of the model that was simulated or fitted, with this one's changes. They lie together,
 * in the order of the same requests. */
static data_value *changed_values(lowering *l, size_t count) {
    const lower_options *options = &l->unit->options;
    const ast_variables *variables = &l->unit->declared[BLOCK_DATA];
    const lowered *earlier =
        options->refit ? options->refit->fitted : options->simulated->simulator;
    const global *given = earlier->unit->globals;
    const data_value *first = count ? given[variables->items[0]->slot].data : NULL;
    data_value *all = job_copy(l->job, first, count, sizeof *all);
    for (size_t i = 0; i < variables->count; i++) {
        const ast_variable *variable = variables->items[i];
        data_value *own = all + (given[variable->slot].data - first);
        if (options->refit && options->refit->replaced[variable->slot])
            *own = *options->refit->replaced[variable->slot];
        else if (binding_simulated(l->unit, variable))
            replace_outcome(l, variable, own);
    }
    return all;
}

void binding_read_data(unit *unit) {
    const ast_variables *variables = &unit->declared[BLOCK_DATA];
    lowering *l = evaluate_begin(unit, (span){0});
    request_list requests = binding_requests(l);
    data_value *all = unit->options.simulated || unit->options.refit
                          ? changed_values(l, requests.count)
                          : data_bind(l->job, unit->options.files, requests.items, requests.count);
    const data_value *next = all;
    for (size_t i = 0; i < variables->count; i++) {
        const ast_variable *variable = variables->items[i];
        global *g = &unit->globals[variable->slot];
        l->b.where = variable->where;
        g->data = next;
        if (next->absence && variable->column && !unit->options.simulated)
            size_absent_column(l, &requests, all, (size_t)(next - all));
        check_order(l, variable, g->data);
        const value *shape = variable->column == COLUMN_NONE ? layout_shape(l, variable, true)
                                                             : shape_of_column(l, variable, next);
        if (next->absence && unit->options.is_for_simulation && shape->kind != VALUE_TUPLE &&
            !ir_is_integer(value_size(l, shape), 0)) {
            g->absence = next++->absence;
            g->known = binding_zeros(l, shape);
            continue;
        }
        g->known = take(l, variable, shape, &next);
        if (g->data->blank_count)
            note_blanks(l, variable, requests.items[g->data - all].blanks);
        if (g->data->has_open_ends)
            note_open_ends(l, variable);
        if (g->data->summarised)
            g->present = list_of(l, g->known->type, g->data->summarised, g->data->summarised_count);
    }
    count_own_rows(l);
    function_end(l, false);
    const ast_program *program = unit->options.program;
    for (size_t i = 0; i < program->column_pairings.count; i++)
        check_column_order(unit, program->column_pairings.items[i]);
}

void binding_read_parameters(unit *unit, data_files *files, const ast_variables *variables) {
    lowering *l = evaluate_begin(unit, (span){0});
    request_list requests = {0};
    for (size_t i = 0; i < variables->count; i++)
        add_requests(l, variables->items[i], (data_request){.where = variables->items[i]->where},
                     &requests);
    const data_value *next = data_bind(l->job, files, requests.items, requests.count);
    for (size_t i = 0; i < variables->count; i++) {
        global *g = &unit->globals[variables->items[i]->slot];
        g->given = take(l, variables->items[i], g->shape, &next);
    }
    function_end(l, false);
}

const data_value *lower_find_origin(const lowered *model, const ir_data *contents) {
    const ast_variables *variables = &model->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < variables->count; i++) {
        const global *g = &model->unit->globals[variables->items[i]->slot];
        if (g->known->kind == VALUE_VIEW && g->known->buffer->detail.data == contents)
            return binding_simulated(model->unit, variables->items[i]) ? NULL : g->data;
    }
    return NULL;
}
