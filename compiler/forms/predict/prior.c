/* Independent draws from the prior, and from the outcomes given those. */
#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/outcome_tables.h"
#include "compiler/forms/predict/predict.h"

#include <math.h>

static ast_variables saved_variables(const model_info *info, ast_block last) {
    ast_variables found = {0};
    for (ast_block block = BLOCK_PARAMETERS; block <= last; block++)
        for (size_t i = 0; i < info->unit->declared[block].count; i++)
            LIST_PUSH(info->job, found, info->unit->declared[block].items[i]);
    return found;
}

typedef struct {
    const model_info *info;
    ast_variables variables;
    const char **reasons; /* By slot. */
    const bool **reads;   /* By slot: what a parameter's prior or a derived quantity reads. */
} prior_screening;

static const bool *reads_of(const model_info *info, const ast_variable *variable) {
    if (variable->role == VARIABLE_PARAMETER) {
        drawn alone = drawn_new(info->job, variable, &info->terms);
        return drawing_slice(info, &alone, 1, info->body).needs;
    }
    slice reads = model_info_slice(info);
    reads.needs[variable->slot] = true;
    slice_cut(&reads, info->body);
    return reads.needs;
}

/* A variable that reads one with no draws has none. */
static bool spread_refusals(const prior_screening *s) {
    bool has_spread = false;
    for (size_t i = 0; i < s->variables.count; i++) {
        for (size_t j = 0; j < s->variables.count; j++) {
            const ast_variable *reader = s->variables.items[i], *read = s->variables.items[j];
            if (!s->reads[reader->slot][read->slot] || read->role != VARIABLE_PARAMETER ||
                s->reasons[reader->slot] || !s->reasons[read->slot])
                continue;
            s->reasons[reader->slot] = job_format(s->info->job, "it depends on '%s'", read->name);
            has_spread = true;
        }
    }
    return has_spread;
}

static void refuse_ancestors(const prior_screening *s, const ast_variable *child) {
    for (size_t i = 0; i < s->variables.count; i++) {
        const ast_variable *parent = s->variables.items[i];
        if (!s->reads[child->slot][parent->slot] || s->reasons[parent->slot])
            continue;
        s->reasons[parent->slot] =
            job_format(s->info->job, "the prior of '%s' may weigh on it", child->name);
        refuse_ancestors(s, parent);
    }
}

static prior_screening screen(const model_info *info, bool requires_all) {
    prior_screening s = {info, saved_variables(info, BLOCK_PRIORS),
                         JOB_ARRAY(info->job, const char *, info->first_clone + 1),
                         JOB_ARRAY(info->job, const bool *, info->first_clone + 1)};
    ast_variables refused = {0};
    for (size_t i = 0; i < s.variables.count; i++) {
        ast_variable *variable = s.variables.items[i];
        s.reads[variable->slot] = reads_of(info, variable);
        if (variable->role != VARIABLE_PARAMETER)
            continue;
        span where;
        const char *reason = s.reasons[variable->slot] =
            drawing_refusal(info, variable, false, &where);
        if (reason && requires_all)
            span_fail(info->job, where, "'%s' cannot be drawn from its prior: %s", variable->name,
                      reason);
        if (reason)
            LIST_PUSH(info->job, refused, variable);
    }
    for (size_t i = 0; i < refused.count; i++)
        refuse_ancestors(&s, refused.items[i]);
    while (spread_refusals(&s))
        continue;
    return s;
}

static void write_checked(const query *query, const ast_variable *variable) {
    if (variable->role != VARIABLE_PARAMETER)
        layout_check(query->l, variable, function_look_up(query->l, variable));
    saved_write(query->l, variable, query->values);
}

const draw_function *predict_prior(const outcome_tables *all, const char **refusals,
                                   bool requires_all, size_t call_count) {
    const model_info *info = all->info;
    const lowered *model = info->unit->model;
    prior_screening s = screen(info, requires_all);
    query query = query_begin(info, model->output_count, call_count);
    query.retries = query.is_random = true;
    for (size_t i = 0; i < model->variables.count; i++)
        refusals[i] = "it depends on the outcomes";
    drawn_list parameters = {0};
    ast_variables written = {0};
    slice rest = model_info_slice(info);
    rest.keeps_guards = true;
    for (size_t i = 0; i < s.variables.count; i++) {
        ast_variable *variable = s.variables.items[i];
        const global *g = model_info_global(info, variable);
        const char *reason = s.reasons[variable->slot];
        rest.keeps_guards &= !reason;
        if (!reason && variable->role != VARIABLE_PARAMETER &&
            model_info_has_outcome(info, s.reads[variable->slot]))
            continue;
        for (size_t k = 0; k < value_leaves(query.l, g->shape).count; k++)
            refusals[g->first_part + k] = reason;
        if (reason)
            continue;
        LIST_PUSH(info->job, written, variable);
        rest.needs[variable->slot] = true;
        drawn parameter = drawn_new(info->job, variable, &info->terms);
        parameter.shape = g->shape;
        parameter.given = variable->has_reference ? binding_zeros(query.l, g->shape) : NULL;
        if (variable->role == VARIABLE_PARAMETER)
            LIST_PUSH(info->job, parameters, parameter);
    }
    query_fill(&query, NAN);
    drawing_feed(&query, parameters, info->body, false);
    slice_cut(&rest, info->body);
    query_lower(&query, &rest, NULL, NULL);
    for (size_t i = 0; i < written.count; i++)
        write_checked(&query, written.items[i]);
    return query_finish(&query);
}

/* Here a summary such as max(y) is a statistic of the simulated outcomes. */
static void lower_generated(const query *query, ast_statements statements, drawn_list outcomes) {
    const value **given = JOB_ARRAY(query->info->job, const value *, outcomes.count + 1);
    for (size_t i = 0; i < outcomes.count; i++) {
        global *g = model_info_global(query->info, outcomes.items[i].variable);
        given[i] = g->present;
        g->present = NULL;
    }
    for (size_t i = 0; i < statements.count; i++)
        lower_statement(query->l, statements.items[i]);
    for (size_t i = 0; i < outcomes.count; i++)
        model_info_global(query->info, outcomes.items[i].variable)->present = given[i];
}

const draw_function *predict_simulation(const outcome_tables *all, size_t call_count) {
    const model_info *info = all->info;
    size_t first = info->unit->model->output_count;
    query query = query_begin(info, first + all->width, call_count);
    query.is_random = true;
    drawn_list outcomes = {0};
    LIST(size_t) offsets = {0};
    for (size_t i = 0; i < all->outcomes.count; i++) {
        if (all->outcomes.items[i].refusal) {
            span_warn(info->job, all->outcomes.items[i].where,
                      "'%s' is left out, because this is not a distribution that can be drawn from",
                      all->outcomes.items[i].name);
            continue;
        }
        LIST_PUSH(info->job, offsets, first + all->outcomes.items[i].offset);
        drawn outcome = drawn_new(info->job, info->outcomes.items[i], &info->terms);
        global *g = model_info_global(info, outcome.variable);
        outcome.shape = g->known;
        outcome.given = g->absence ? NULL : g->known;
        /* In the likelihood, a summary such as mean(y) stays that of the data. */
        g->present = g->present ? g->present : outcome.given;
        LIST_PUSH(info->job, outcomes, outcome);
    }
    drawing_feed(&query, outcomes, info->body, true);
    for (size_t i = 0; i < outcomes.count; i++)
        value_store(query.l,
                    saved_place(query.l, outcomes.items[i].shape, query.values, offsets.items[i]),
                    outcomes.items[i].place);

    ast_variables saved = saved_variables(info, BLOCK_GENERATED_QUANTITIES);
    slice rest = model_info_slice(info);
    for (size_t i = 0; i < saved.count; i++)
        rest.needs[saved.items[i]->slot] = true;
    slice_cut(&rest, info->unit->options.program->blocks[BLOCK_GENERATED_QUANTITIES]);
    ast_statements generated = rest.statements;
    slice_cut(&rest, info->body);
    query_lower(&query, &rest, NULL, NULL);
    lower_generated(&query, generated, outcomes);
    for (size_t i = 0; i < saved.count; i++)
        saved_write(query.l, saved.items[i], query.values);
    return query_finish(&query);
}
