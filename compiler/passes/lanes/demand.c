/* Branches become selects so that loops can run in lanes, but a rare branch can cost more than all
 * the rest. This pass finds the conditions that hold wherever a value is used, moves such values
 * together after their conditions, and gives the costly groups a `need`. It drops unused values.
 *
 * It rearranges a copy in place, since the builder would share a value that has a need with a use
 * that has none. */
#include "compiler/ir/copy.h"
#include "compiler/passes/lanes/lanes.h"

enum { MOST_LITERALS = 6, DEEPEST_CONDITION = 3, CALL_COST = 16, DIVISION_COST = 5 };
enum { LEAST_SKIPPED_COST = 12, MOST_GROUPS = 512 };

typedef struct {
    ir_node *condition;
    bool value;
} literal;

/* All of these hold wherever a value is used. */
typedef struct {
    literal literals[MOST_LITERALS];
    size_t count;
} guard;

typedef struct {
    guard guard;
    int cost;
    ir_node *need;
} group;

typedef struct {
    bool is_used, is_placed;
    const guard *guard; /* NULL if the value is always needed. */
    group *group;
} value_state;

typedef struct {
    job *job;
    ir_function *function;
    value_state *states;
    ir_block *block;
    LIST(group *) groups;
} demand_analysis;

static bool guard_has(const guard *g, literal l) {
    for (size_t i = 0; i < g->count; i++)
        if (g->literals[i].condition == l.condition && g->literals[i].value == l.value)
            return true;
    return false;
}

static void guard_add(guard *g, literal l, int depth) {
    ir_node *const *x = l.condition->operands;
    if (l.condition->op == IR_NOT) {
        guard_add(g, (literal){x[0], !l.value}, depth);
    } else if (l.condition->op == (l.value ? IR_AND : IR_OR) && depth < DEEPEST_CONDITION) {
        guard_add(g, (literal){x[0], l.value}, depth + 1);
        guard_add(g, (literal){x[1], l.value}, depth + 1);
    } else if (g->count < MOST_LITERALS && !guard_has(g, l)) {
        g->literals[g->count++] = l;
    }
}

static guard guard_common(const guard *x, const guard *y) {
    guard common = {0};
    for (size_t i = 0; i < x->count; i++)
        if (guard_has(y, x->literals[i]))
            common.literals[common.count++] = x->literals[i];
    return common;
}

static void note_use(demand_analysis *a, const ir_node *user, size_t position) {
    const ir_node *operand = user->operands[position];
    value_state *state = &a->states[operand->id];
    guard g = {0};
    if (ir_is_pure(user) && ir_is_pure(operand) && operand->block == user->block) {
        if (a->states[user->id].guard)
            g = *a->states[user->id].guard;
        if ((user->op == IR_SELECT || user->op == IR_ISELECT) && position > 0)
            guard_add(&g, (literal){user->operands[0], position == 1}, 0);
    }
    if (state->is_used)
        g = state->guard ? guard_common(state->guard, &g) : (guard){0};
    state->is_used = true;
    state->guard = g.count ? JOB_KEEP(a->job, g) : NULL;
}

static group *group_for(demand_analysis *a, const guard *g) {
    for (size_t i = a->groups.count; i-- > 0;) {
        group *other = a->groups.items[i];
        if (other->guard.count == g->count && guard_common(g, &other->guard).count == g->count)
            return other;
        if (a->groups.count - i == MOST_GROUPS)
            break;
    }
    group *fresh = JOB_NEW(a->job, group);
    fresh->guard = *g;
    LIST_PUSH(a->job, a->groups, fresh);
    return fresh;
}

static ir_node *add_logic(demand_analysis *a, ir_op op, ir_node *x, ir_node *y) {
    ir_node *node = JOB_NEW(a->job, ir_node);
    *node = (ir_node){.op = op, .type = IR_BOOL, .block = a->block, .high = 1, .where = x->where};
    node->id = a->function->node_count++;
    node->operand_count = y ? 2 : 1;
    node->operands = job_copy(a->job, (ir_node *[]){x, y}, 2, sizeof(ir_node *));
    LIST_PUSH(a->job, a->block->nodes, node);
    return node;
}

static void place(demand_analysis *a, ir_node *node);

static ir_node *need_of(demand_analysis *a, group *g) {
    if (!g || g->cost < LEAST_SKIPPED_COST)
        return NULL;
    for (size_t i = 0; i < g->guard.count; i++)
        place(a, g->guard.literals[i].condition);
    if (g->need)
        return g->need;
    for (size_t i = 0; i < g->guard.count; i++) {
        literal l = g->guard.literals[i];
        ir_node *holds = l.value ? l.condition : add_logic(a, IR_NOT, l.condition, NULL);
        g->need = g->need ? add_logic(a, IR_AND, g->need, holds) : holds;
    }
    return g->need;
}

/* A guarded value is placed at its first use, by which point its conditions have been computed. */
static void place(demand_analysis *a, ir_node *node) {
    value_state *state = &a->states[node->id];
    if (state->is_placed || node->block != a->block || ir_is_leaf(node) || node->op == IR_INDEX)
        return;
    state->is_placed = true;
    node->need = need_of(a, state->group);
    for (size_t i = 0; i < node->operand_count; i++)
        place(a, node->operands[i]);
    LIST_PUSH(a->job, a->block->nodes, node);
}

static bool is_live(const demand_analysis *a, const ir_node *node) {
    return a->states[node->id].is_used || !(ir_is_pure(node) || node->op == IR_LOAD);
}

static void rearrange(demand_analysis *a, ir_block *block) {
    ir_block old = *block;
    a->block = block;
    a->groups.count = 0;
    block->nodes = (ir_nodes){0};
    IR_EACH (node, &old) {
        value_state *state = &a->states[node->id];
        if (!state->guard)
            continue;
        state->group = group_for(a, state->guard);
        state->group->cost += ir_is_costly(node)                          ? CALL_COST
                              : node->op == IR_DIV || node->op == IR_SQRT ? DIVISION_COST
                                                                          : 1;
    }
    IR_EACH (node, &old)
        if (is_live(a, node) && !a->states[node->id].guard)
            place(a, node);
}

static void analyse(demand_analysis *a, ir_block *block) {
    IR_EACH_REVERSED (node, block) {
        IR_EACH_INNER (inner, node)
            analyse(a, inner);
        for (size_t i = 0; is_live(a, node) && i < node->operand_count; i++)
            note_use(a, node, i);
    }
    rearrange(a, block);
}

const ir_function *lanes_demand(optimiser *o, const ir_function *function) {
    job *job = o->job;
    ir_copier copier = ir_copier_new(job, function, NULL);
    demand_analysis a = {.job = job, .function = ir_copy_function(&copier)};
    a.states = JOB_ARRAY(job, value_state, a.function->node_count);
    analyse(&a, a.function->body);
    return a.function;
}
