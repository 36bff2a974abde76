/* Finds the elements that enter one row's likelihood and no other's. The whole density is traced on
 * the actual data (conditionals/trace.h), with each row's terms kept apart, so the graph shows
 * exactly what reads an element, however the model spells it. All else that reads it, checks
 * included, is its conditional prior. That holds only if no other parameter's support moves with
 * it, and its own support is a fixed interval. */
#include "compiler/forms/loo/own_effects.h"

#include "compiler/forms/conditionals/state.h"
#include "compiler/forms/conditionals/trace.h"
#include "compiler/forms/loo/own_integrals.h"
#include "compiler/forms/predict/pointwise.h"
#include "compiler/forms/predict/predict.h"
#include "compiler/pipeline/passes.h"

/* The most nodes that may depend on an effect, and the most effects that are tried for a row. */
enum { MOST_DEPENDENTS = 2000, MOST_IN_A_ROW = 3 };
#define NO_READER UINT32_MAX
#define MANY_READERS (UINT32_MAX - 1)

typedef struct {
    own_candidate items[MOST_IN_A_ROW];
    size_t count;
} row_candidates;

typedef struct {
    const model_info *info;
    const lowered *model;
    graph *g;
    const node_id *likelihoods; /* By unit. */
    uint8_t *degrees;           /* By node, as a polynomial in the element that is in focus. */
    tape_writer writer;
    own_integral_list integrals;
} effect_finder;

graph *own_effects_graph(job *job, const lowered *model, const bool *is_saved) {
    interval *ranges = JOB_ARRAY(job, interval, model->output_count);
    const model_variable *variables = model->variables.items;
    for (size_t v = 0; v < model->variables.count; v++)
        for (size_t i = 0; i < shape_size(&variables[v].shape); i++)
            ranges[variables[v].offset + i] = state_range_within_bounds(&variables[v]);
    graph *g = graph_new(job, ranges, model->output_count, model->output_count);
    for (size_t v = 0; v < model->variables.count; v++)
        for (size_t i = 0; i < shape_size(&variables[v].shape); i++)
            g->nodes[variables[v].offset + i].is_opaque = !is_saved[v];
    return g;
}

static void add_reader(uint32_t *reader, uint32_t unit) {
    *reader = *reader == NO_READER || *reader == unit ? unit : MANY_READERS;
}

/* By node, the one unit whose likelihood needs it. */
static const uint32_t *find_readers(const effect_finder *f, size_t unit_count) {
    const graph *g = f->g;
    uint32_t *readers = JOB_BLOCK(g->job, uint32_t, g->count);
    for (size_t id = 0; id < g->count; id++)
        readers[id] = NO_READER;
    for (size_t unit = 0; unit < unit_count; unit++)
        add_reader(&readers[f->likelihoods[unit]], (uint32_t)unit);
    for (size_t id = g->count; id-- > 0;)
        for (size_t i = 0; readers[id] != NO_READER && i < g->nodes[id].count; i++)
            add_reader(&readers[g->nodes[id].operands[i]], readers[id]);
    return readers;
}

static void want_bounds(slice *reads, const ast_layout *layout) {
    if (layout->lower)
        slice_want(reads, layout->lower);
    if (layout->upper)
        slice_want(reads, layout->upper);
    for (size_t i = 0; i < layout->parts.count; i++)
        want_bounds(reads, layout->parts.items[i]);
}

/* By slot, what the bounds of any parameter depend on. */
static const bool *read_by_bounds(const model_info *info, ast_variables saved) {
    slice reads = model_info_slice(info);
    for (size_t i = 0; i < saved.count; i++)
        if (saved.items[i]->role == VARIABLE_PARAMETER)
            want_bounds(&reads, saved.items[i]->layout);
    slice_cut(&reads, info->body);
    return reads.needs;
}

/* Whether each element ranges over the same interval, whatever the others are. */
static bool has_fixed_support(const ast_variable *variable, const model_variable *described) {
    const ast_layout *layout = variable->layout;
    return !ast_has_parts(variable->type) && layout->constraint == CONSTRAINT_NONE &&
           !layout->lower == !isfinite(described->lower) &&
           !layout->upper == !isfinite(described->upper);
}

/* A scalar is left alone, since it is no effect of a row, and a reference level is fixed. */
own_candidates own_effects_candidates(const model_info *info) {
    own_candidates found = {0};
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    const bool *is_in_bound = read_by_bounds(info, saved);
    for (size_t k = 0; k < saved.count; k++) {
        const ast_variable *variable = saved.items[k];
        if (variable->role != VARIABLE_PARAMETER || is_in_bound[variable->slot])
            continue;
        size_t v = model_info_global(info, variable)->first_part;
        const model_variable *described = &info->unit->model->variables.items[v];
        if (!described->shape.rank || !has_fixed_support(variable, described))
            continue;
        for (size_t i = variable->has_reference; i < shape_size(&described->shape); i++)
            LIST_PUSH(info->job, found, ((own_candidate){described->offset + i, v}));
    }
    return found;
}

/* By unit. */
static const row_candidates *find_candidates(const effect_finder *f, size_t unit_count) {
    const uint32_t *readers = find_readers(f, unit_count);
    row_candidates *found = JOB_ARRAY(f->g->job, row_candidates, unit_count);
    own_candidates all = own_effects_candidates(f->info);
    for (size_t i = 0; i < all.count; i++) {
        uint32_t unit = readers[all.items[i].element];
        if (unit < unit_count && found[unit].count < MOST_IN_A_ROW)
            found[unit].items[found[unit].count++] = all.items[i];
    }
    return found;
}

static int degree_of(const effect_finder *f, node_id id) {
    return graph_varies(f->g, id) ? f->degrees[id] : 0;
}

int own_effects_degree(const graph *g, const uint8_t *degrees, const graph_node *node) {
    int x[GRAPH_MOST_OPERANDS] = {0};
    for (size_t i = 0; i < node->count; i++)
        x[i] = graph_varies(g, node->operands[i]) ? degrees[node->operands[i]] : 0;
    switch (node->op) {
    case IR_ARGUMENT: return 1;
    case IR_NEG:
    case IR_ADD:
    case IR_SUB: return MAX(x[0], x[1]);
    case IR_MUL: return MIN(x[0] + x[1], DEGREE_OTHER);
    case IR_DIV: return x[1] ? DEGREE_OTHER : x[0];
    case IR_SELECT: return x[0] ? DEGREE_OTHER : MAX(x[1], x[2]);
    default: return DEGREE_OTHER;
    }
}

/* Returns false if the element's conditional cannot be computed, or costs too much. */
static bool add_integral(effect_finder *f, size_t unit, own_candidate c) {
    graph *g = f->g;
    if (!graph_focus_within(g, c.element, MOST_DEPENDENTS))
        return false;
    graph_sort(g->focused);
    for (size_t i = 0; i < g->focused.count; i++) {
        const graph_node *node = &g->nodes[g->focused.items[i]];
        if (node->is_opaque)
            return false;
        f->degrees[g->focused.items[i]] = (uint8_t)own_effects_degree(g, f->degrees, node);
    }
    node_id prior = g->zero;
    int degree = 0;
    for (size_t i = 0; i < g->terms.count; i++) {
        node_id term = g->terms.items[i], times = graph_constant(g, g->nodes[term].weight);
        prior = graph_binary(g, IR_ADD, prior, graph_binary(g, IR_MUL, times, term));
        degree = MAX(degree, f->degrees[term]);
    }
    node_id joint = graph_binary(g, IR_ADD, prior, f->likelihoods[unit]);
    const model_variable *described = &f->model->variables.items[c.variable];
    own_integral made = {.element = c.element, .support = {described->lower, described->upper}};
    made.is_prior_quadratic = degree < DEGREE_OTHER && !variable_is_bounded(described);
    made.is_joint_quadratic =
        made.is_prior_quadratic && degree_of(f, f->likelihoods[unit]) < DEGREE_OTHER;
    made.prior = tape_write(&f->writer, &prior, 1);
    made.joint = tape_write(&f->writer, &joint, 1);
    LIST_PUSH(g->job, f->integrals, made);
    return true;
}

const draw_function *predict_own_effects(const outcome_tables *all, own_effect_request request,
                                         own_effect_list *effects) {
    job *job = all->info->job;
    effect_finder f = {.info = all->info, .model = all->info->unit->model};
    /* The traced density has neither sums over discrete values nor the user's Jacobian. */
    if (f.model->discrete_count || f.info->jacobian.source)
        return NULL;
    f.g = own_effects_graph(job, f.model, request.is_saved);
    f.likelihoods =
        trace_sums(f.g, passes_stage(job, pointwise_with_prior(all, NULL)), all->unit_count);
    f.degrees = JOB_BLOCK(job, uint8_t, f.g->count);
    const row_candidates *candidates = find_candidates(&f, all->unit_count);
    f.writer = tape_begin(job, f.g, f.model->output_count);
    for (size_t i = 0; i < request.unit_count && effects->count < request.most_effects; i++) {
        size_t unit = request.units[i];
        for (size_t k = 0; unit < all->unit_count && k < candidates[unit].count; k++)
            if (add_integral(&f, unit, candidates[unit].items[k]))
                LIST_PUSH(job, *effects, ((own_effect){unit, candidates[unit].items[k].variable}));
    }
    if (effects->count == 0)
        return NULL;
    return own_integrals_function(job, f.integrals, &f.writer, f.model->output_count,
                                  request.is_saved);
}
