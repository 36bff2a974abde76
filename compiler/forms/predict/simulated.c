/* The steps of a simulation that follow the prior: the outcomes, the guards that read them, and the
 * generated quantities. Each reads the row that the one before has filled. */
#include "compiler/forms/predict/simulated.h"

#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/guarding.h"
#include "compiler/forms/predict/predict.h"
#include "compiler/forms/predict/replay.h"

static bool is_not_literal(const ast_expression *e, const void *subject) {
    return e->kind == EXPRESSION_VARIABLE ? e->variable != subject : !ast_is_scalar(e->type);
}

/* A prior that only takes its scale or its first value from the outcomes keeps the given data. */
static bool follows_outcomes(const outcome_tables *all, const ast_variable *parameter,
                             ast_statements body) {
    const model_info *info = all->info;
    drawn own = drawn_own(info, parameter), series = {.variable = parameter};
    for (size_t i = 0; i < own.distributions.count; i++) {
        const ast_expression *outcome = own.distributions.items[i].call->operands.items[0];
        if (!ast_is_scalar(outcome->type) || walk_find(outcome, is_not_literal, parameter))
            LIST_PUSH(info->job, series.distributions, own.distributions.items[i]);
    }
    return outcome_tables_has_rows(all, parameter) &&
           model_info_has_outcome(info, drawing_slice(info, &series, 1, body).needs);
}

simulation_order simulated_order(const outcome_tables *all) {
    const model_info *info = all->info;
    simulation_order made = {.body = replay_body(all, info->outcomes)};
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    bool *is_late = JOB_ARRAY(info->job, bool, saved.count + 1);
    for (size_t known = SIZE_MAX; known != made.late.count;) {
        known = made.late.count;
        for (size_t i = 0; i < saved.count; i++) {
            if (saved.items[i]->role != VARIABLE_PARAMETER || is_late[i])
                continue;
            drawn own = drawn_own(info, saved.items[i]);
            is_late[i] = follows_outcomes(all, own.variable, made.body) ||
                         (known && model_info_needs_any(
                                       drawing_slice(info, &own, 1, made.body).needs, made.late));
            if (is_late[i])
                LIST_PUSH(info->job, made.late, saved.items[i]);
        }
    }
    for (size_t i = 0; i < info->outcomes.count; i++)
        LIST_PUSH(info->job, made.late, info->outcomes.items[i]);
    return made;
}

typedef struct {
    const outcome_tables *all;
    simulation_order order;
    size_t call_count;
} simulator;

static query step_begin(const simulator *s) {
    size_t width = s->all->info->unit->model->output_count + s->all->width;
    return query_begin_wide(s->all->info, width, width, s->call_count);
}

static const value *outcome_place(const simulator *s, lowering *l, size_t number, ir_node *row) {
    const model_info *info = s->all->info;
    return saved_place(l, model_info_shape(info, info->outcomes.items[number]), row,
                       info->unit->model->output_count + s->all->outcomes.items[number].offset);
}

/* Simulating the outcome cannot change the data that it was made from. */
static void require_own_past(const outcome_tables *all, const drawn *outcome) {
    const model_info *info = all->info;
    ast_variables sources = replay_sources(info, outcome->variable);
    const bool *needs = drawing_slice(info, outcome, 1, replay_body(all, sources)).needs;
    bool reads_all = sources.count > 0;
    for (size_t i = 0; i < sources.count; i++)
        reads_all &= needs[sources.items[i]->slot];
    if (reads_all)
        span_fail(info->job, outcome->distributions.items[0].statement->where,
                  "'%s' cannot be simulated: it is made from '%s', which this also reads, so it "
                  "would follow the given data and not its own past\nPut the ~ on '%s' itself.",
                  outcome->variable->name, sources.items[0]->name, sources.items[0]->name);
}

static drawn outcome_to_draw(const outcome_tables *all, const ast_variable *variable) {
    drawn made = drawn_new(all->info->job, variable, &all->info->terms);
    global *g = model_info_global(all->info, variable);
    made.shape = g->known;
    made.given = g->absence ? NULL : g->known;
    made.missing = g->imputed || variable->is_summarised ? g->blanks : NULL;
    /* In the likelihood, a summary such as mean(y) stays that of the data. */
    g->present = g->present ? g->present : made.given;
    require_own_past(all, &made);
    return made;
}

/* A blank that no statement draws stays blank. */
static void write_outcome(const simulator *s, const query *query, const drawn *d, size_t number) {
    lowering *l = query->l;
    const value *place = outcome_place(s, l, number, query->values);
    const value *blanks = model_info_global(query->info, d->variable)->blanks;
    value_store(l, place, d->place);
    if (!blanks || !d->counts)
        return;
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, place, place->rank, at);
    ir_begin_if(&l->b, ir_binary(&l->b, IR_ILT, value_element(l, d->counts, at),
                                 value_element(l, blanks, at)));
    value_put(l, place, at, ir_real(&l->b, __builtin_nan("")));
    value_end_loops(l, place->rank + 1);
}

static const draw_function *draw_outcomes(const simulator *s) {
    const outcome_tables *all = s->all;
    const model_info *info = all->info;
    query query = step_begin(s);
    query.is_random = query.iterates = query.l->marks_limits = true;
    drawn_list variables = {0};
    for (size_t i = 0; i < s->order.late.count; i++) {
        const ast_variable *variable = s->order.late.items[i];
        size_t number = outcome_tables_find_outcome(info, variable);
        if (number == SIZE_MAX)
            LIST_PUSH(info->job, variables, drawn_parameter(query.l, info, variable));
        else if (!all->outcomes.items[number].refusal)
            LIST_PUSH(info->job, variables, outcome_to_draw(all, variable));
        else
            span_warn(info->job, all->outcomes.items[number].where,
                      "'%s' is left out, because this is not a distribution that can be drawn from",
                      variable->name);
    }
    drawing_feed(&query, variables, s->order.body, false);
    for (const drawn *d = variables.items; d < variables.items + variables.count; d++) {
        size_t number = outcome_tables_find_outcome(info, d->variable);
        if (number == SIZE_MAX)
            saved_write(query.l, d->variable, query.values);
        else
            write_outcome(s, &query, d, number);
    }
    return query_finish(&query);
}

/* A step that reads the simulated outcomes. */
static query step_after_outcomes(const simulator *s) {
    const model_info *info = s->all->info;
    query query = step_begin(s);
    for (size_t i = 0; i < info->outcomes.count; i++)
        if (!s->all->outcomes.items[i].refusal)
            query_bind_copy(&query, info->outcomes.items[i],
                            model_info_shape(info, info->outcomes.items[i]),
                            outcome_place(s, query.l, i, query.l->row));
    return query;
}

/* The guards of an outcome that is left out go with it. */
static const draw_function *check_outcomes(const simulator *s) {
    const model_info *info = s->all->info;
    ast_statements guards = {0};
    for (size_t i = 0; i < info->guards.count; i++) {
        const bool *needs = guarding_reads(info, info->guards.items[i], s->order.body);
        bool applies = model_info_needs_any(needs, s->order.late);
        for (size_t k = 0; k < info->outcomes.count; k++)
            applies &= !needs[info->outcomes.items[k]->slot] || !s->all->outcomes.items[k].refusal;
        if (applies)
            LIST_PUSH(info->job, guards, info->guards.items[i]);
    }
    if (!guards.count)
        return NULL;
    query query = step_after_outcomes(s);
    guarding_lower(&query, guards, s->order.body);
    return query_finish(&query);
}

/* Here a summary such as max(y) is a statistic of the simulated outcomes. */
static void lower_generated(const simulator *s, const query *query, ast_statements statements) {
    const model_info *info = query->info;
    const value **given = JOB_ARRAY(info->job, const value *, info->outcomes.count + 1);
    for (size_t i = 0; i < info->outcomes.count; i++) {
        global *g = model_info_global(info, info->outcomes.items[i]);
        given[i] = g->present;
        g->present = s->all->outcomes.items[i].refusal ? g->present : NULL;
    }
    for (size_t i = 0; i < statements.count; i++)
        lower_statement(query->l, statements.items[i]);
    for (size_t i = 0; i < info->outcomes.count; i++)
        model_info_global(info, info->outcomes.items[i])->present = given[i];
}

static const draw_function *generate(const simulator *s) {
    const model_info *info = s->all->info;
    query query = step_after_outcomes(s);
    query.is_random = true;
    ast_statements block = info->unit->options.program->blocks[BLOCK_GENERATED_QUANTITIES];
    ast_variables saved = model_info_saved(info, BLOCK_GENERATED_QUANTITIES);
    slice rest = model_info_slice(info);
    for (size_t i = 0; i < saved.count; i++)
        rest.needs[saved.items[i]->slot] = true;
    slice_want_guards(&rest, guards_list(info->job, block));
    slice_cut(&rest, block);
    ast_statements generated = rest.statements;
    slice_cut(&rest, s->order.body);
    query_lower(&query, &rest, NULL, NULL);
    lower_generated(s, &query, generated);
    guarding_check_constraints(query.l, rest.guards);
    for (size_t i = 0; i < saved.count; i++)
        saved_write(query.l, saved.items[i], query.values);
    return query_finish(&query);
}

void predict_simulation(const outcome_tables *all, size_t call_count,
                        const draw_function *steps[SIMULATION_STEP_COUNT]) {
    const model_info *info = all->info;
    const char **refusals =
        JOB_ARRAY(info->job, const char *, info->unit->model->variables.count + 1);
    simulator s = {all, simulated_order(all), call_count};
    steps[SIMULATION_PRIOR] = predict_prior(all, refusals, true, call_count);
    steps[SIMULATION_OUTCOMES] = draw_outcomes(&s);
    steps[SIMULATION_GUARDS] = check_outcomes(&s);
    steps[SIMULATION_GENERATED] = generate(&s);
}
