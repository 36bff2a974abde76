/* Independent draws from the prior. */
#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/gaussian_prior.h"
#include "compiler/forms/predict/guarding.h"
#include "compiler/forms/predict/predict.h"
#include "compiler/forms/predict/simulated.h"

#include <math.h>

typedef struct {
    const model_info *info;
    ast_variables variables;
    const char **reasons; /* By slot. */
    /* By slot: what a parameter's prior or a derived quantity reads, if any parameter is refused.
     */
    ast_variables *reads;
    gaussian_prior *joint; /* By slot, for a parameter that is drawn all at once. */
} prior_screening;

static ast_variables reads_of(const model_info *info, ast_variable *variable) {
    if (variable->role == VARIABLE_PARAMETER) {
        drawn alone = drawn_own(info, variable);
        drawing_slice_by(info->index, &alone, 1, info->body);
    } else {
        slice reads = slice_begin(info->index);
        slice_want_variable(&reads, variable);
        slice_cut(&reads, info->body);
    }
    ast_variables read = slice_index_needed(info->index), copy = {0};
    LIST_PUSH_ALL(info->job, copy, read.items, read.count);
    return copy;
}

/* A variable that reads one with no draws has none. */
static bool spread_refusals(const prior_screening *s) {
    bool has_spread = false;
    for (size_t i = 0; i < s->variables.count; i++) {
        size_t reader = s->variables.items[i]->slot;
        const ast_variable *first = NULL;
        for (size_t j = 0; !s->reasons[reader] && j < s->reads[reader].count; j++) {
            const ast_variable *read = s->reads[reader].items[j];
            if (read->role == VARIABLE_PARAMETER && s->reasons[read->slot] &&
                (!first || read->slot < first->slot))
                first = read;
        }
        if (first)
            s->reasons[reader] = job_format(s->info->job, "it depends on '%s'", first->name);
        has_spread |= first != NULL;
    }
    return has_spread;
}

/* Variables that are not saved get a reason too, but they have no reads, and nothing asks for it.
 */
static void refuse_ancestors(const prior_screening *s, const ast_variable *child) {
    for (size_t i = 0; i < s->reads[child->slot].count; i++) {
        const ast_variable *parent = s->reads[child->slot].items[i];
        if (s->reasons[parent->slot])
            continue;
        s->reasons[parent->slot] =
            job_format(s->info->job, "the prior of '%s' may weigh on it", child->name);
        refuse_ancestors(s, parent);
    }
}

/* A joint draw takes time in the square of the elements, which a report should not wait for. */
static const char *refusal_of(const prior_screening *s, const ast_variable *parameter,
                              bool is_simulation, span *where) {
    enum { MOST_SIMULATED = 4000, MOST_REPORTED = 400 };
    const char *reason = drawing_refusal(s->info, parameter, false, where);
    if (!reason)
        return NULL;
    gaussian_prior joint = s->joint[parameter->slot] =
        gaussian_prior_find(s->info, parameter, is_simulation ? MOST_SIMULATED : MOST_REPORTED);
    return joint.count ? NULL : joint.reason ? joint.reason : reason;
}

static prior_screening screen(const model_info *info, bool requires_all) {
    prior_screening s = {info, model_info_saved(info, BLOCK_PRIORS),
                         JOB_ARRAY(info->job, const char *, info->first_clone + 1),
                         JOB_ARRAY(info->job, ast_variables, info->first_clone + 1),
                         JOB_ARRAY(info->job, gaussian_prior, info->first_clone + 1)};
    ast_variables refused = {0};
    for (size_t i = 0; i < s.variables.count; i++) {
        ast_variable *variable = s.variables.items[i];
        if (variable->role != VARIABLE_PARAMETER)
            continue;
        span where;
        const char *reason = s.reasons[variable->slot] =
            refusal_of(&s, variable, requires_all, &where);
        if (reason && requires_all)
            span_fail(info->job, where, "'%s' cannot be drawn from its prior: %s", variable->name,
                      reason);
        if (reason)
            LIST_PUSH(info->job, refused, variable);
    }
    for (size_t i = 0; refused.count && i < s.variables.count; i++)
        s.reads[s.variables.items[i]->slot] = reads_of(info, s.variables.items[i]);
    for (size_t i = 0; i < refused.count; i++)
        refuse_ancestors(&s, refused.items[i]);
    while (spread_refusals(&s))
        continue;
    return s;
}

/* Those that need nothing but the parameters that are drawn here, and data that were given. */
static ast_statements early_guards(const model_info *info, const simulation_order *order) {
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    ast_statements found = {0};
    for (size_t i = 0; i < info->guards.count; i++) {
        const bool *needs = guarding_reads(info, info->guards.items[i], order->body);
        if (!model_info_needs_any(needs, order->late) &&
            (model_info_needs_any(needs, saved) || !model_info_lacks_any(info, needs)))
            LIST_PUSH(info->job, found, info->guards.items[i]);
    }
    return found;
}

static bool is_any_late(slice_index *index, const simulation_order *order, ast_variable **variables,
                        size_t count) {
    slice reads = slice_begin(index);
    for (size_t i = 0; i < count; i++)
        slice_want_variable(&reads, variables[i]);
    slice_cut(&reads, order->body);
    return model_info_needs_any(reads.needs, order->late);
}

const draw_function *predict_prior(const outcome_tables *all, const char **refusals,
                                   bool is_simulation, size_t call_count) {
    const model_info *info = all->info;
    const lowered *model = info->unit->model;
    prior_screening s = screen(info, is_simulation);
    simulation_order order =
        is_simulation ? simulated_order(all) : (simulation_order){info->body, info->outcomes};
    query query = query_begin(info, model->output_count, call_count);
    query.retries = query.is_random = query.l->marks_limits = true;
    for (size_t i = 0; i < model->variables.count; i++)
        refusals[i] = "it depends on the outcomes";
    drawn_list parameters = {0};
    ast_variables written = {0};
    slice rest = model_info_slice(info);
    slice_index *index = slice_index_new(info->job, info->unit->slot_count, order.body);
    bool draws_all = true,
         has_late = is_any_late(index, &order, s.variables.items, s.variables.count);
    for (size_t i = 0; i < s.variables.count; i++) {
        ast_variable *variable = s.variables.items[i];
        const global *g = model_info_global(info, variable);
        const char *reason = s.reasons[variable->slot];
        draws_all &= !reason;
        if (!reason && has_late && is_any_late(index, &order, &variable, 1))
            continue;
        for (size_t k = 0; k < value_members(query.l, g->shape).count; k++)
            refusals[g->first_part + k] = reason;
        if (reason)
            continue;
        LIST_PUSH(info->job, written, variable);
        rest.needs[variable->slot] = true;
        if (s.joint[variable->slot].count)
            gaussian_prior_draw(&query, variable, s.joint[variable->slot]);
        else if (variable->role == VARIABLE_PARAMETER)
            LIST_PUSH(info->job, parameters, drawn_parameter(query.l, info, variable));
    }
    ast_statements guards = early_guards(info, &order), kept = {0};
    for (size_t i = 0; i < guards.count; i++) {
        const ast_variable *constrained = guard_constrained(guards.items[i]);
        if (draws_all || (constrained && rest.needs[constrained->slot]))
            LIST_PUSH(info->job, kept, guards.items[i]);
    }
    query_fill(&query, NAN);
    drawing_feed(&query, parameters, info->body, false);
    slice_want_guards(&rest, kept);
    slice_cut(&rest, info->body);
    query_lower(&query, &rest, NULL, NULL);
    guarding_check_constraints(query.l, kept);
    for (size_t i = 0; i < written.count; i++)
        saved_write(query.l, written.items[i], query.values);
    return query_finish(&query);
}
