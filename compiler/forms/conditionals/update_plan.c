#include "compiler/forms/conditionals/update_plan.h"

#include "base/scratch.h"
#include "compiler/forms/conditionals/gaussian.h"
#include "compiler/forms/conditionals/state.h"
#include "compiler/forms/conditionals/trace.h"
#include "compiler/pipeline/passes.h"

#include <string.h>

/* Enumeration takes up to the first number of values if its whole cost is below the third, and up
 * to the second at any cost. */
enum { MOST_VALUES = 4096, FEW_VALUES = 64, MOST_ENUMERATION_COST = 1 << 24 };

typedef enum {
    METHOD_NORMAL,
    METHOD_BLOCK,
    METHOD_GAMMA,
    METHOD_INVERSE_GAMMA,
    METHOD_GENERAL_GAMMA,
    METHOD_BETA,
    METHOD_DIRICHLET,
    METHOD_ENUMERATION,
    METHOD_SLICE,
    METHOD_WHOLE,
    METHOD_COUNT
} method;

static const char *const method_names[METHOD_COUNT] = {
    "normal", "normal block", "gamma",       "inverse gamma", "generalised gamma",
    "beta",   "Dirichlet",    "enumeration", "slice",         "on the whole density"};

typedef LIST(size_t) slot_list;

typedef struct {
    job *job, *scratch;
    const plan_request *request;
    const ir_function *density;
    update_plan *plan;
    size_t state_size;
    size_t *owners;    /* For each slot, its variable. */
    unsigned *methods; /* For each variable, a set. */
    bool *is_blocked;  /* Likewise. */
    graph *g;          /* NULL if the density could not be traced. */
    expander *expander;
    tape_writer writer;
} update_planner;

static const model_variable *variable_at(const update_planner *p, size_t index) {
    return &p->request->model->variables.items[index];
}

static slot_list slots_of(const update_planner *p, job *job, size_t index) {
    state_run run = state_run_of(p->request->model, p->request->forms, index);
    slot_list slots = {JOB_ARRAY(job, size_t, run.count), run.count, run.count};
    for (size_t i = 0; i < run.count; i++)
        slots.items[i] = run.first + i;
    return slots;
}

static void describe_state(update_planner *p) {
    const lowered *model = p->request->model;
    for (size_t v = 0; v < model->variables.count; v++) {
        const model_variable *variable = variable_at(p, v);
        /* A simplex leaves its place in the position unused. */
        for (size_t i = 0; !variable->is_integer && i < variable->position_count; i++)
            p->owners[variable->position_offset + i] = v;
        state_run run = state_run_of(model, p->request->forms, v);
        for (size_t i = 0; i < run.count; i++)
            p->owners[run.first + i] = v;
    }
    p->plan->ranges = state_ranges(p->job, model, p->request->forms, p->density);
}

/* With no outputs, the update evaluates the whole density. */
static update *add_update(update_planner *p, update_kind kind, const size_t *slots, size_t count,
                          const node_id *outputs, size_t output_count) {
    update_plan *plan = p->plan;
    if (p->g && !outputs)
        tape_skip(&p->writer);
    LIST_PUSH(p->job, plan->tapes,
              outputs ? tape_write(&p->writer, outputs, output_count) : (tape){0});
    LIST_PUSH(p->job, plan->updates,
              (update){.kind = kind,
                       .variable = p->owners[slots[0]],
                       .slots = job_copy(p->job, slots, count, sizeof *slots),
                       .count = count,
                       .range = plan->ranges[slots[0]]});
    plan->most_outputs = MAX(plan->most_outputs, output_count);
    plan->whole_count += !outputs;
    p->methods[p->owners[slots[0]]] |= (unsigned)!outputs << METHOD_WHOLE;
    return &plan->updates.items[plan->updates.count - 1];
}

static void note_method(update_planner *p, size_t slot, method used) {
    p->methods[p->owners[slot]] |= 1U << used;
}

static void add_gaussian(update_planner *p, const gaussian *found) {
    graph_focus(p->g, found->slots, found->count);
    update *added = add_update(p, UPDATE_NORMAL, found->slots, found->count,
                               found->coefficients.items, found->coefficients.count);
    added->first_columns = job_copy(p->job, found->first_columns, found->count, sizeof(size_t));
    added->row_starts = job_copy(p->job, found->row_starts, found->count, sizeof(size_t));
    for (size_t i = 0; i < found->count; i++)
        note_method(p, found->slots[i], found->is_tied[i] ? METHOD_BLOCK : METHOD_NORMAL);
}

/* An update that evaluates the log conditional: from its pieces, if it has them. */
static update *add_search(update_planner *p, update_kind kind, const size_t *slots, size_t count,
                          const expansion_pieces *expanded) {
    graph *g = p->g;
    if (!g)
        return add_update(p, kind, slots, count, NULL, 0);
    node_id sum = expanded ? expansion_sum(g, expanded) : g->zero;
    for (size_t i = 0; !expanded && i < g->terms.count; i++) {
        node_id term = g->terms.items[i], weight = graph_constant(g, g->nodes[term].weight);
        sum = graph_binary(g, IR_ADD, sum, graph_binary(g, IR_MUL, term, weight));
    }
    return add_update(p, kind, slots, count, g->nodes[sum].is_opaque ? NULL : &sum,
                      !g->nodes[sum].is_opaque);
}

static const expansion_pieces *expand(update_planner *p, const size_t *slots, size_t count,
                                      expansion_pieces *found) {
    if (!p->g)
        return NULL;
    graph_focus(p->g, slots, count);
    return expansion_run(p->expander, false, found) ? found : NULL;
}

static void plan_integer(update_planner *p, size_t slot) {
    if (p->g)
        graph_focus(p->g, &slot, 1);
    update *added = add_search(p, UPDATE_INTEGER_SLICE, &slot, 1, NULL);
    const tape *code = &p->plan->tapes.items[p->plan->tapes.count - 1];
    double values = added->range.high - added->range.low + 1;
    double cost = values * (double)(code->count - code->fixed_count);
    if (values <= FEW_VALUES || (values <= MOST_VALUES && cost <= MOST_ENUMERATION_COST))
        added->kind = UPDATE_ENUMERATE;
    note_method(p, slot, added->kind == UPDATE_ENUMERATE ? METHOD_ENUMERATION : METHOD_SLICE);
}

/* The element of which a piece is the plain logarithm, or SIZE_MAX. */
static size_t logged_element(const graph *g, const expansion_piece *p) {
    const graph_node *node = &g->nodes[p->factors[0].base];
    bool is_log = p->count == 1 && p->factors[0].power == 1 && node->op == IR_LOG;
    return is_log && g->nodes[node->operands[0]].op == IR_ARGUMENT ? node->operands[0] : SIZE_MAX;
}

/* Whether the pieces are no more than log(x) and one other, whose factor it gives. */
static bool match_two(const graph *g, const expansion_pieces *all, node_id coefficients[2],
                      factor *other) {
    coefficients[0] = coefficients[1] = g->zero;
    *other = (factor){0};
    for (const expansion_piece *p = all->items; p < all->items + all->count; p++) {
        bool is_other = logged_element(g, p) == SIZE_MAX;
        if (is_other && (p->count > 1 || other->power != 0))
            return false;
        coefficients[is_other] = p->coefficient;
        *other = is_other ? p->factors[0] : *other;
    }
    return true;
}

static bool add_gamma(update_planner *p, size_t slot, const expansion_pieces *all) {
    node_id coefficients[2];
    factor other;
    if (p->request->forms[p->owners[slot]].kind != FORM_BOUNDED ||
        !match_two(p->g, all, coefficients, &other) || other.power == 0 || other.base != slot)
        return false;
    add_update(p, UPDATE_GAMMA, &slot, 1, coefficients, 2)->power = other.power;
    note_method(p, slot,
                other.power == 1    ? METHOD_GAMMA
                : other.power == -1 ? METHOD_INVERSE_GAMMA
                                    : METHOD_GENERAL_GAMMA);
    return true;
}

static bool add_beta(update_planner *p, size_t slot, const expansion_pieces *all) {
    graph *g = p->g;
    if (p->request->forms[p->owners[slot]].kind != FORM_TRANSFORMED)
        return false;
    node_id log_share = graph_log_share(g, (node_id)slot);
    node_id log_rest = graph_log_share(g, graph_unary(g, IR_NEG, (node_id)slot));
    node_id shapes[2] = {g->zero, g->zero};
    for (const expansion_piece *part = all->items; part < all->items + all->count; part++) {
        factor only = part->factors[0];
        if (part->count > 1 || only.power != 1 || (only.base != log_share && only.base != log_rest))
            return false;
        shapes[only.base == log_rest] = part->coefficient;
    }
    add_update(p, UPDATE_BETA, &slot, 1, shapes, 2);
    note_method(p, slot, METHOD_BETA);
    return true;
}

static void plan_real(update_planner *p, size_t slot) {
    bool is_free = p->request->forms[p->owners[slot]].kind == FORM_POSITION;
    const gaussian *found = p->g && is_free ? gaussian_find(p->g, p->expander, &slot, 1) : NULL;
    if (found) {
        add_gaussian(p, found);
        return;
    }
    const expansion_pieces *expanded = expand(p, &slot, 1, &(expansion_pieces){0});
    if (expanded && (add_gamma(p, slot, expanded) || add_beta(p, slot, expanded)))
        return;
    add_search(p, UPDATE_SLICE, &slot, 1, expanded);
    note_method(p, slot, METHOD_SLICE);
}

static bool add_dirichlet(update_planner *p, const size_t *slots, size_t count) {
    const expansion_pieces *all = expand(p, slots, count, &(expansion_pieces){0});
    if (!all)
        return false;
    node_id *coefficients = JOB_ARRAY(p->scratch, node_id, count);
    for (size_t k = 0; k < count; k++)
        coefficients[k] = p->g->zero;
    for (size_t i = 0; i < all->count; i++) {
        size_t element = logged_element(p->g, &all->items[i]);
        if (element == SIZE_MAX)
            return false;
        coefficients[element - slots[0]] = all->items[i].coefficient;
    }
    add_update(p, UPDATE_DIRICHLET, slots, count, coefficients, count);
    return true;
}

static void plan_simplex(update_planner *p, const size_t *slots, size_t count) {
    bool is_conjugate = add_dirichlet(p, slots, count);
    for (size_t k = 0; !is_conjugate && k + 1 < count; k++)
        add_search(p, UPDATE_PAIR_SLICE, slots + k, 2,
                   expand(p, slots + k, 2, &(expansion_pieces){0}));
    note_method(p, slots[0], is_conjugate ? METHOD_DIRICHLET : METHOD_SLICE);
}

static slot_list join(job *job, const gaussian *block, slot_list more) {
    for (size_t i = 0; block && i < block->count; i++)
        LIST_PUSH(job, more, block->slots[i]);
    return more;
}

static bool may_block(const update_planner *p, size_t v) {
    return !variable_at(p, v)->is_integer && variable_at(p, v)->position_count > 0 &&
           p->request->forms[v].kind == FORM_POSITION && !p->is_blocked[v];
}

/* Takes all the variables that are left if it can, and otherwise each that keeps the block normal.
 */
static const gaussian *grow_block(update_planner *p) {
    size_t variable_count = p->request->model->variables.count;
    slot_list all = {0};
    for (size_t slot = 0; slot < p->request->model->dimension; slot++)
        if (may_block(p, p->owners[slot]))
            LIST_PUSH(p->scratch, all, slot);
    const gaussian *whole = gaussian_find(p->g, p->expander, all.items, all.count), *block = whole;
    for (size_t v = 0; !whole && v < variable_count; v++) {
        if (!may_block(p, v))
            continue;
        slot_list trial = join(p->scratch, block, slots_of(p, p->scratch, v));
        const gaussian *larger = gaussian_find(p->g, p->expander, trial.items, trial.count);
        block = larger ? larger : block;
    }
    for (size_t i = 0; block && i < block->count; i++)
        p->is_blocked[p->owners[block->slots[i]]] = true;
    return block;
}

static void plan_variables(update_planner *p) {
    conditional_scope scope = p->request->scope;
    for (const gaussian *block; p->g && scope == CONDITIONALS_IN_BLOCKS && (block = grow_block(p));)
        add_gaussian(p, block);
    for (size_t v = 0; v < p->request->model->variables.count; v++) {
        const model_variable *variable = variable_at(p, v);
        if (p->is_blocked[v] || (scope == CONDITIONALS_OF_DISCRETE && !variable->is_integer))
            continue;
        slot_list slots = slots_of(p, p->job, v);
        bool is_simplex = p->request->forms[v].kind == FORM_SIMPLEX;
        for (size_t i = 0; i < slots.count; i += is_simplex ? p->request->forms[v].size : 1) {
            if (is_simplex)
                plan_simplex(p, slots.items + i, p->request->forms[v].size);
            else if (variable->is_integer)
                plan_integer(p, slots.items[i]);
            else
                plan_real(p, slots.items[i]);
        }
    }
}

/* A smaller graph gets the budget of one this large, which takes a few milliseconds. */
enum { FEWEST_BUDGETED_NODES = 8192 };

static void plan_from_graph(void *argument) {
    update_planner *p = argument;
    const lowered *model = p->request->model;
    p->g = graph_new(p->scratch, p->plan->ranges, p->state_size, model->dimension);
    state_note_simplexes(p->g, model, p->request->forms);
    trace_density(p->g, p->density, model->dimension);
    if (p->request->steps_a_node)
        p->g->most_steps =
            p->g->steps + p->request->steps_a_node * MAX(p->g->count, FEWEST_BUDGETED_NODES);
    p->expander = expander_new(p->g);
    p->writer = tape_begin(p->job, p->g, p->state_size);
    plan_variables(p);
    p->plan->registers = p->writer.registers.items;
    p->plan->lows = p->writer.lows;
    p->plan->register_count = p->writer.registers.count;
}

static void plan_without_graph(update_planner *p) {
    size_t variable_count = p->request->model->variables.count;
    p->g = NULL;
    memset(p->methods, 0, variable_count * sizeof *p->methods);
    memset(p->is_blocked, 0, variable_count * sizeof *p->is_blocked);
    *p->plan = (update_plan){.registers = JOB_ARRAY(p->job, double, p->state_size),
                             .register_count = p->state_size,
                             .ranges = p->plan->ranges};
    plan_variables(p);
}

static const char *describe_methods(job *job, unsigned methods) {
    text words = {0};
    for (int m = 0; m < METHOD_COUNT; m++)
        if (methods >> m & 1)
            text_append(job, &words, "%s%s",
                        !words.length       ? ""
                        : m == METHOD_WHOLE ? " "
                                            : ", ",
                        method_names[m]);
    return words.characters;
}

const update_plan *plan_updates(job *job, const plan_request *request) {
    const lowered *model = request->model;
    size_t state_size = model->dimension + model->discrete_count;
    update_planner *p = JOB_NEW(job, update_planner);
    *p = (update_planner){
        .job = job,
        .request = request,
        .density = passes_stage(job, model->program.entries.items[model->density].function),
        .plan = JOB_NEW(job, update_plan),
        .state_size = state_size,
        .owners = JOB_ARRAY(job, size_t, state_size),
        .methods = JOB_ARRAY(job, unsigned, model->variables.count),
        .is_blocked = JOB_ARRAY(job, bool, model->variables.count),
    };
    describe_state(p);
    p->scratch = scratch_new(job);
    job_watch(p->scratch, job_watched(job));
    bool has_graph = scratch_try(job, p->scratch, plan_from_graph, p);
    job_release(job, p->scratch);
    if (!has_graph && request->steps_a_node)
        return NULL;
    if (!has_graph)
        plan_without_graph(p);
    p->plan->descriptions = JOB_ARRAY(job, const char *, model->variables.count);
    for (size_t v = 0; v < model->variables.count; v++)
        p->plan->descriptions[v] = describe_methods(job, p->methods[v]);
    return p->plan;
}
