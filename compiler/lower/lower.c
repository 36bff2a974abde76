/* The functions that are made from a program's blocks. */
#include "compiler/analysis/division.h"
#include "compiler/lower/lowering.h"
#include "compiler/lower/parts.h"

#include <math.h>

static void find_declared(job *job, const ast_statements *statements, ast_variables *found) {
    for (size_t i = 0; i < statements->count; i++) {
        const ast_statement *s = statements->items[i];
        if (s->kind == STATEMENT_BLOCK)
            find_declared(job, &s->statements, found);
        else if (s->kind == STATEMENT_DECLARE && s->variable->role != VARIABLE_LOCAL)
            LIST_PUSH(job, *found, s->variable);
    }
}

static void lower_block(lowering *l, ast_block block) {
    const ast_statements *statements = &l->unit->options.program->blocks[block];
    for (size_t i = 0; i < statements->count; i++) {
        l->origin.outermost = statements->items[i];
        lower_statement(l, statements->items[i]);
    }
    const ast_variables *declared = &l->unit->declared[block];
    if (l->purpose == PURPOSE_CENSUS || l->purpose == PURPOSE_UNCONSTRAIN)
        return;
    for (size_t i = 0; i < declared->count; i++)
        if (declared->items[i]->role != VARIABLE_PARAMETER)
            layout_check(l, declared->items[i], function_look_up(l, declared->items[i]));
}

static void run_transformed_data(unit *unit) {
    const ast_variables *declared = &unit->declared[BLOCK_TRANSFORMED_DATA];
    lowering *l = evaluate_begin(unit, (span){0});
    lower_block(l, BLOCK_TRANSFORMED_DATA);
    const value **values = JOB_ARRAY(l->job, const value *, declared->count);
    for (size_t i = 0; i < declared->count; i++)
        values[i] = function_look_up(l, declared->items[i]);
    evaluate_values(l, values, declared->count);
    for (size_t i = 0; i < declared->count; i++) {
        const ast_variable *variable = declared->items[i];
        const void *drawn = binding_simulated(unit, variable);
        unit->globals[variable->slot].known =
            drawn ? evaluate_contents(l, values[i], drawn, variable->name) : values[i];
    }
}

/* Starts a function of a draw, which has these arguments after the position and discrete values. */
static lowering *begin_draw(unit *unit, assembly *assembly, purpose purpose, const char *name,
                            const ir_argument *more, size_t more_count) {
    bool is_first = purpose == PURPOSE_DENSITY;
    ir_argument arguments[4] = {
        {"position", IR_REAL, is_first ? IR_ACTIVE : IR_INPUT, (int64_t)unit->model->dimension},
        {"discrete", IR_INT, IR_INPUT, (int64_t)unit->model->discrete_count},
    };
    for (size_t i = 0; i < more_count; i++)
        arguments[LOWERED_ROW + i] = more[i];
    lowering *l = function_begin(unit, assembly, purpose, name, arguments, 2 + more_count);
    l->position = ir_argument_buffer(&l->b, LOWERED_POSITION);
    l->discrete = ir_argument_buffer(&l->b, LOWERED_DISCRETE);
    return l;
}

/* The builder's copy of the arguments, some of whose sizes are known only at the end. */
static void set_size(lowering *l, size_t argument, size_t size) {
    ((ir_argument *)l->b.function->arguments)[argument].size = (int64_t)size;
}

static void lower_parameters(lowering *l) {
    const ast_variables *data = &l->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++)
        if (l->unit->globals[data->items[i]->slot].imputed)
            function_bind(l, data->items[i], saved_impute(l, data->items[i]));
    lower_block(l, BLOCK_PARAMETERS);
    /* Unconstraining needs what follows only for the bounds of parameters in priors. */
    if (l->purpose != PURPOSE_UNCONSTRAIN || l->unit->declared[BLOCK_PRIORS].count) {
        lower_block(l, BLOCK_TRANSFORMED_PARAMETERS);
        lower_block(l, BLOCK_PRIORS);
    }
    for (size_t i = 0; i < l->unit->imputed.count; i++)
        saved_list(l, l->unit->imputed.items[i]);
}

static lowering *lower_density(unit *unit) {
    static const ir_argument sums[] = {{"target", IR_REAL, IR_SUM, 1},
                                       {"jacobian", IR_REAL, IR_SUM, 1}};
    lowering *l = begin_draw(unit, NULL, PURPOSE_DENSITY, "log_density", sums, COUNT_OF(sums));
    if (!unit->is_counted) {
        l->target = ir_argument_buffer(&l->b, LOWERED_TARGET);
        l->jacobian = ir_argument_buffer(&l->b, LOWERED_JACOBIAN);
    }
    lower_parameters(l);
    if (!unit->options.is_for_simulation && !unit->is_counted) {
        lower_block(l, BLOCK_LIKELIHOOD);
        lower_block(l, BLOCK_MODEL);
    }
    set_size(l, LOWERED_POSITION, unit->model->dimension);
    set_size(l, LOWERED_DISCRETE, unit->model->discrete_count);
    function_end(l, true);
    return l;
}

static void write_variables(lowering *l, const ast_variables *variables) {
    for (size_t i = 0; i < variables->count; i++)
        saved_write(l, variables->items[i], ir_argument_buffer(&l->b, LOWERED_ROW));
}

static size_t lower_output(unit *unit, assembly *assembly) {
    ir_argument row = {"row", IR_REAL, IR_OUTPUT, -1};
    if (unit->options.takes_values)
        unit->model->dimension = MAX(unit->model->dimension, unit->model->output_count);
    lowering *l = begin_draw(unit, assembly, PURPOSE_OUTPUT, "write_output", &row, 1);
    l->row = unit->options.takes_values ? l->position : NULL;
    lower_parameters(l);
    for (ast_block block = BLOCK_PARAMETERS; block <= BLOCK_PRIORS; block++)
        write_variables(l, &unit->declared[block]);
    write_variables(l, &unit->imputed);
    if (!unit->options.is_objective) {
        lower_block(l, BLOCK_GENERATED_QUANTITIES);
        write_variables(l, &unit->declared[BLOCK_GENERATED_QUANTITIES]);
    }
    set_size(l, LOWERED_ROW, unit->model->output_count);
    function_end(l, false);
    return l->number;
}

static void choose_discrete_start(job *job, lowered *model) {
    model->discrete_start = JOB_ARRAY(job, int64_t, model->discrete_count + 1);
    for (size_t i = 0; i < model->variables.count; i++) {
        const model_variable *v = &model->variables.items[i];
        double start = isfinite(v->lower) ? v->lower : MIN(v->upper, 0);
        for (size_t k = 0; v->is_integer && k < v->position_count; k++)
            model->discrete_start[v->position_offset + k] = (int64_t)MIN(start, 0x1p62);
    }
}

static void check_prior_counts(lowering *l, const ast_variable *variable, const value *counts) {
    leaf_list leaves = layout_real_leaves(l, variable, counts);
    for (const leaf *part = leaves.items; part < leaves.items + leaves.count; part++) {
        shape described = layout_describe(l, variable, part->value);
        for (size_t i = variable->has_reference; i < shape_size(&described); i++) {
            double count = evaluate_element(part->value, i).real;
            if (count != 1)
                span_fail(
                    l->job, variable->where,
                    "%s has %s, but in the priors block each element needs exactly one",
                    message_element(l->job, part->name, &described, part->value->is_matrix, i),
                    count ? job_format(l->job, "%.0f priors", count) : "no prior");
        }
    }
}

static void check_blank_counts(lowering *l, const ast_variable *column, const value *counts) {
    const data_value *data = l->unit->globals[column->slot].data;
    for (size_t i = 0; i < shape_size(&data->shape); i++) {
        if (!data->blank[i] || evaluate_element(counts, i).real > 0)
            continue;
        job_warn(l->job,
                 "%s: warning: no ~ statement covers this blank, so it has a flat prior\nGive it "
                 "one, as in: %s[%zu] ~ normal(0, 10);",
                 data_locate(l->job, data, i), column->name, i + 1);
        return;
    }
}

/* Runs the priors at one point, with each `~` counting the elements that it covers; where blanks
 * are parameters, the likelihood too. If that run fails, the model's own will say why. */
static void take_census(unit *unit) {
    ast_variables counted = {0};
    for (size_t i = 0; i < unit->declared[BLOCK_PRIORS].count; i++)
        if (unit->declared[BLOCK_PRIORS].items[i]->has_prior_in_pieces)
            LIST_PUSH(unit->job, counted, unit->declared[BLOCK_PRIORS].items[i]);
    size_t prior_count = counted.count;
    for (size_t i = 0; i < unit->declared[BLOCK_DATA].count; i++)
        if (unit->globals[unit->declared[BLOCK_DATA].items[i]->slot].imputed)
            LIST_PUSH(unit->job, counted, unit->declared[BLOCK_DATA].items[i]);
    if (counted.count == 0)
        return;
    lowering *l = begin_draw(unit, NULL, PURPOSE_CENSUS, "count_priors", NULL, 0);
    l->prior_counts = JOB_ARRAY(l->job, const value *, unit->slot_count);
    const value **counts = JOB_ARRAY(l->job, const value *, counted.count);
    for (size_t i = 0; i < counted.count; i++) {
        const global *g = &unit->globals[counted.items[i]->slot];
        const value *shape = i < prior_count ? g->shape : value_shape(l, g->known);
        value_list leaves = value_leaves(l, shape);
        for (size_t k = 0; k < leaves.count; k++)
            leaves.items[k] = value_as_reals(l, leaves.items[k]);
        counts[i] = l->prior_counts[counted.items[i]->slot] =
            value_new(l, value_with_leaves(l, shape, leaves.items), IR_FILL_ZERO, NULL);
    }
    lower_parameters(l);
    if (counted.count > prior_count) {
        lower_block(l, BLOCK_LIKELIHOOD);
        lower_block(l, BLOCK_MODEL);
    }
    double *position = JOB_BLOCK(l->job, double, unit->model->dimension + 1);
    for (size_t i = 0; i <= unit->model->dimension; i++)
        position[i] = LOWERED_ANY_POSITION;
    span where;
    if (evaluate_try(l, counts, counted.count, (void *[]){position, unit->model->discrete_start},
                     &where))
        return;
    for (size_t i = 0; i < counted.count; i++)
        (i < prior_count ? check_prior_counts : check_blank_counts)(l, counted.items[i], counts[i]);
}

static void divide_rows(unit *unit) {
    ast_variables sharded = {0};
    for (size_t i = 0; i < unit->declared[BLOCK_DATA].count; i++) {
        const ast_variable *variable = unit->declared[BLOCK_DATA].items[i];
        const global *g = &unit->globals[variable->slot];
        if (g->imputed && g->data->is_sharded)
            division_refuse(unit->job, variable->where, "this column's blanks would be parameters");
        if (g->data->is_sharded)
            LIST_PUSH(unit->job, sharded, (ast_variable *)variable);
    }
    unit->row_terms = division_find(unit->job, unit->options.program, sharded);
}

static unit *unit_new(job *job, const lower_options *options) {
    unit *whole = JOB_NEW(job, unit);
    lowered *model = JOB_NEW(job, lowered);
    *whole = (unit){
        .job = job,
        .options = *options,
        .slot_count = 2 * options->program->slot_count,
        .model = model,
        .random = random_seeded(options->seed, 0, RANDOM_DATA),
    };
    whole->globals = JOB_ARRAY(job, global, whole->slot_count);
    model->unit = whole;
    for (ast_block block = 0; block < BLOCK_COUNT; block++)
        find_declared(job, &options->program->blocks[block], &whole->declared[block]);
    return whole;
}

request_list lower_requests(job *job, const lower_options *options) {
    return binding_requests(evaluate_begin(unit_new(job, options), (span){0}));
}

const lowered *lower_program(job *job, const lower_options *options) {
    unit *whole = unit_new(job, options);
    whole->dependencies = dependencies_find(job, options->program);
    lowered *model = whole->model;
    binding_read_data(whole);
    if (options->is_sharded)
        divide_rows(whole);
    run_transformed_data(whole);
    lowering *density = lower_density(whole);
    model->density = density->number;
    density_list_dependencies(whole);
    choose_discrete_start(job, model);
    if (!options->refit)
        take_census(whole);
    if (options->needs_output)
        model->output = lower_output(whole, density->assembly);
    model->program = density->assembly->program;
    return model;
}

static lowered *copy_without_terms(job *job, const lowered *model) {
    lowered *copy = job_copy(job, model, 1, sizeof *model);
    copy->terms = (__typeof__(copy->terms)){0};
    copy->comparisons = (__typeof__(copy->comparisons)){0};
    return copy;
}

/* The changed unit is a copy of the model's. */
static const lowered *lower_density_again(const lowered *model, unit changed) {
    unit *whole = job_copy(changed.job, &changed, 1, sizeof changed);
    lowered *again = whole->model = copy_without_terms(whole->job, model);
    whole->term_origins = (__typeof__(whole->term_origins)){0};
    lowering *density = lower_density(whole);
    again->density = density->number;
    again->program = density->assembly->program;
    return again;
}

const lowered *lower_constrained(const lowered *model, state_form *forms, bool is_symbolic) {
    unit changed = *model->unit;
    changed.forms = forms;
    changed.is_symbolic = is_symbolic;
    return lower_density_again(model, changed);
}

const lowered *lower_jacobian(const lowered *model, const bool *is_counted) {
    unit changed = *model->unit;
    changed.is_counted = is_counted;
    return lower_density_again(model, changed);
}

static size_t lower_inverse(unit *unit, assembly *assembly, size_t dimension) {
    ir_argument position = {"new_position", IR_REAL, IR_OUTPUT, (int64_t)dimension};
    lowering *l = begin_draw(unit, assembly, PURPOSE_UNCONSTRAIN, "unconstrain", &position, 1);
    l->row = l->position;
    lower_parameters(l);
    function_end(l, false);
    return l->number;
}

const lowered *lower_part(const lowered *model, program_part part) {
    unit changed = *model->unit;
    ast_program *program = job_copy(changed.job, changed.options.program, 1, sizeof *program);
    for (ast_block block = part.last + 1; block < BLOCK_COUNT; block++) {
        program->blocks[block] = (ast_statements){0};
        changed.declared[block] = (ast_variables){0};
    }
    changed.options.program = program;
    changed.options.drops_constants = part.drops_constants;
    changed.options.is_objective = part.omits_jacobian;
    changed.term_origins = (__typeof__(changed.term_origins)){0};
    unit *whole = JOB_KEEP(changed.job, changed);
    lowered *again = whole->model = copy_without_terms(whole->job, model);
    if (part.is_inverse)
        again->dimension = model->output_count;
    lowering *density = lower_density(whole);
    again->density = density->number;
    if (part.last < BLOCK_MODEL)
        again->output = part.is_inverse ? lower_inverse(whole, density->assembly, model->dimension)
                                        : lower_output(whole, density->assembly);
    again->program = density->assembly->program;
    return again;
}

static bool is_given(job *job, data_files *values, const ast_variable *variable) {
    const char *name = variable->name;
    for (ast_type type = variable->type; type.base == TYPE_TUPLE; type = type.parts[0])
        if (!data_has(values, name))
            name = job_format(job, "%s.1", name);
    return data_has(values, name);
}

static void read_given(unit *unit, data_files *values, bool requires_all) {
    const ast_variables *groups[] = {&unit->imputed, &unit->declared[BLOCK_PARAMETERS],
                                     &unit->declared[BLOCK_PRIORS]};
    ast_variables given = {0};
    for (size_t group = 0; group < COUNT_OF(groups); group++) {
        for (size_t i = 0; i < groups[group]->count; i++) {
            ast_variable *variable = groups[group]->items[i];
            unit->globals[variable->slot].given = NULL;
            if (variable->role == VARIABLE_PARAMETER &&
                (requires_all || is_given(unit->job, values, variable)))
                LIST_PUSH(unit->job, given, variable);
        }
    }
    binding_read_parameters(unit, values, &given);
}

void lower_unconstrain(const lowered *model, data_files *values, bool requires_all,
                       double *position, int64_t *discrete) {
    unit *unit = model->unit;
    unit->depth = 0;
    read_given(unit, values, requires_all);
    ir_argument results[] = {{"new_position", IR_REAL, IR_OUTPUT, (int64_t)model->dimension},
                             {"new_discrete", IR_INT, IR_OUTPUT, (int64_t)model->discrete_count}};
    lowering *l = begin_draw(unit, NULL, PURPOSE_UNCONSTRAIN, "unconstrain", results, 2);
    lower_parameters(l);
    /* A parameter that is not given matters only to the bounds of others. Where the caller has no
     * value for it either, any will do. */
    double *old = JOB_BLOCK(l->job, double, model->dimension + 1);
    for (size_t i = 0; i < model->dimension; i++)
        old[i] = isfinite(position[i]) ? position[i] : LOWERED_ANY_POSITION;
    int64_t *new_discrete =
        discrete ? discrete : JOB_ARRAY(l->job, int64_t, model->discrete_count + 1);
    span where;
    const char *cause = evaluate_try(
        l, NULL, 0, (void *[]){old, model->discrete_start, position, new_discrete}, &where);
    if (cause)
        span_fail(l->job, where, "%s", cause);
}

void lower_unconstrain_apart(job *job, const lowered *model, data_files *values, bool requires_all,
                             double *position) {
    lowered *copy = copy_without_terms(job, model);
    unit *own = copy->unit = job_copy(job, model->unit, 1, sizeof *own);
    own->job = job;
    own->model = copy;
    own->options.checker = check_new(job);
    own->globals = job_copy(job, own->globals, own->slot_count, sizeof *own->globals);
    lower_unconstrain(copy, values, requires_all, position, NULL);
}
