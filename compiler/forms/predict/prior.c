/* Independent draws from the prior, and from the outcomes given those. */
#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/predict.h"
#include "compiler/forms/predict/tables.h"

#include <math.h>

static ast_variables saved_variables(const study *study, ast_block last) {
    ast_variables found = {0};
    for (ast_block block = BLOCK_PARAMETERS; block <= last; block++)
        for (size_t i = 0; i < study->unit->declared[block].count; i++)
            LIST_PUSH(study->job, found, study->unit->declared[block].items[i]);
    return found;
}

typedef struct {
    const study *study;
    ast_variables variables;
    const char **reasons; /* By slot. */
    const bool **reads;   /* By slot: what a parameter's prior or a derived quantity reads. */
} screening;

static const bool *reads_of(const study *study, const ast_variable *variable) {
    if (variable->role == VARIABLE_PARAMETER) {
        drawn alone = drawn_new(study->job, variable, &study->terms);
        return drawing_slice(study, &alone, 1, study->body).needs;
    }
    slice reads = study_slice(study);
    reads.needs[variable->slot] = true;
    slice_cut(&reads, study->body);
    return reads.needs;
}

/* A variable that reads one with no draws has none. */
static bool spread_refusals(const screening *s) {
    bool has_spread = false;
    for (size_t i = 0; i < s->variables.count; i++) {
        for (size_t j = 0; j < s->variables.count; j++) {
            const ast_variable *reader = s->variables.items[i], *read = s->variables.items[j];
            if (!s->reads[reader->slot][read->slot] || read->role != VARIABLE_PARAMETER ||
                s->reasons[reader->slot] || !s->reasons[read->slot])
                continue;
            s->reasons[reader->slot] = job_format(s->study->job, "it depends on '%s'", read->name);
            has_spread = true;
        }
    }
    return has_spread;
}

static void refuse_ancestors(const screening *s, const ast_variable *child) {
    for (size_t i = 0; i < s->variables.count; i++) {
        const ast_variable *parent = s->variables.items[i];
        if (!s->reads[child->slot][parent->slot] || s->reasons[parent->slot])
            continue;
        s->reasons[parent->slot] =
            job_format(s->study->job, "the prior of '%s' may weigh on it", child->name);
        refuse_ancestors(s, parent);
    }
}

static screening screen(const study *study, bool requires_all) {
    screening s = {study, saved_variables(study, BLOCK_PRIORS),
                   JOB_ARRAY(study->job, const char *, study->first_twin + 1),
                   JOB_ARRAY(study->job, const bool *, study->first_twin + 1)};
    ast_variables refused = {0};
    for (size_t i = 0; i < s.variables.count; i++) {
        ast_variable *variable = s.variables.items[i];
        s.reads[variable->slot] = reads_of(study, variable);
        if (variable->role != VARIABLE_PARAMETER)
            continue;
        span where;
        const char *reason = s.reasons[variable->slot] =
            drawing_refusal(study, variable, false, &where);
        if (reason && requires_all)
            span_fail(study->job, where, "'%s' cannot be drawn from its prior: %s", variable->name,
                      reason);
        if (reason)
            LIST_PUSH(study->job, refused, variable);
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

const draw_function *predict_prior(const tables *all, const char **refusals, bool requires_all,
                                   size_t call_count) {
    const study *study = all->study;
    const lowered *model = study->unit->model;
    screening s = screen(study, requires_all);
    query query = query_begin(study, model->output_count, call_count);
    query.retries = query.is_random = true;
    for (size_t i = 0; i < model->variables.count; i++)
        refusals[i] = "it depends on the outcomes";
    drawn_list parameters = {0};
    ast_variables written = {0};
    slice rest = study_slice(study);
    rest.keeps_guards = true;
    for (size_t i = 0; i < s.variables.count; i++) {
        ast_variable *variable = s.variables.items[i];
        const global *g = study_global(study, variable);
        const char *reason = s.reasons[variable->slot];
        rest.keeps_guards &= !reason;
        if (!reason && variable->role != VARIABLE_PARAMETER &&
            study_has_outcome(study, s.reads[variable->slot]))
            continue;
        for (size_t k = 0; k < value_leaves(query.l, g->shape).count; k++)
            refusals[g->first_part + k] = reason;
        if (reason)
            continue;
        LIST_PUSH(study->job, written, variable);
        rest.needs[variable->slot] = true;
        drawn parameter = drawn_new(study->job, variable, &study->terms);
        parameter.shape = g->shape;
        parameter.given = variable->has_reference ? binding_zeros(query.l, g->shape) : NULL;
        if (variable->role == VARIABLE_PARAMETER)
            LIST_PUSH(study->job, parameters, parameter);
    }
    query_fill(&query, NAN);
    drawing_feed(&query, parameters, study->body, false);
    slice_cut(&rest, study->body);
    query_lower(&query, &rest, NULL, NULL);
    for (size_t i = 0; i < written.count; i++)
        write_checked(&query, written.items[i]);
    return query_finish(&query);
}

/* Here a summary such as max(y) is a statistic of the simulated outcomes. */
static void lower_generated(const query *query, ast_statements statements, drawn_list outcomes) {
    const value **given = JOB_ARRAY(query->study->job, const value *, outcomes.count + 1);
    for (size_t i = 0; i < outcomes.count; i++) {
        global *g = study_global(query->study, outcomes.items[i].variable);
        given[i] = g->present;
        g->present = NULL;
    }
    for (size_t i = 0; i < statements.count; i++)
        lower_statement(query->l, statements.items[i]);
    for (size_t i = 0; i < outcomes.count; i++)
        study_global(query->study, outcomes.items[i].variable)->present = given[i];
}

const draw_function *predict_simulation(const tables *all, size_t call_count) {
    const study *study = all->study;
    size_t first = study->unit->model->output_count;
    query query = query_begin(study, first + all->width, call_count);
    query.is_random = true;
    drawn_list outcomes = {0};
    LIST(size_t) offsets = {0};
    for (size_t i = 0; i < all->outcomes.count; i++) {
        if (all->outcomes.items[i].refusal) {
            span_warn(study->job, all->outcomes.items[i].where,
                      "'%s' is left out, because this is not a distribution that can be drawn from",
                      all->outcomes.items[i].name);
            continue;
        }
        LIST_PUSH(study->job, offsets, first + all->outcomes.items[i].offset);
        drawn outcome = drawn_new(study->job, study->outcomes.items[i], &study->terms);
        global *g = study_global(study, outcome.variable);
        outcome.shape = g->known;
        outcome.given = g->absence ? NULL : g->known;
        /* In the likelihood, a summary such as mean(y) stays that of the data. */
        g->present = g->present ? g->present : outcome.given;
        LIST_PUSH(study->job, outcomes, outcome);
    }
    drawing_feed(&query, outcomes, study->body, true);
    for (size_t i = 0; i < outcomes.count; i++)
        value_store(query.l,
                    saved_place(query.l, outcomes.items[i].shape, query.values, offsets.items[i]),
                    outcomes.items[i].place);

    ast_variables saved = saved_variables(study, BLOCK_GENERATED_QUANTITIES);
    slice rest = study_slice(study);
    for (size_t i = 0; i < saved.count; i++)
        rest.needs[saved.items[i]->slot] = true;
    slice_cut(&rest, study->unit->options.program->blocks[BLOCK_GENERATED_QUANTITIES]);
    ast_statements generated = rest.statements;
    slice_cut(&rest, study->body);
    query_lower(&query, &rest, NULL, NULL);
    lower_generated(&query, generated, outcomes);
    for (size_t i = 0; i < saved.count; i++)
        saved_write(query.l, saved.items[i], query.values);
    return query_finish(&query);
}
