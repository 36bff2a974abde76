#include "compiler/backend/native/budget.h"

#include "compiler/backend/machine/machine_state.h"
#include "compiler/ir/usage.h"

#include <math.h>
#include <stdlib.h>

/* Costs were measured with gcc 12, which builds about ten thousand units in a second. */
enum { TOTAL_BUDGET = 20000, SIDE_BUDGET = 2000, LOOP_COST = 15, STAGE_COST = 60 };
/* A loop in lanes is never cut into parts, and choosing registers takes quadratic time. Its cost
 * doubles by this size. */
enum { DOUBLING_SIZE = 2200 };
/* A derivative that is over the total may have this much, rather than stay in the evaluator. */
enum { LARGEST_DERIVATIVE = 200000 };
enum {
    LIKELY_ROUNDS = 100,
    LONG_LOOP = 1000,
    LONG_LOOP_IN_LANES = 10000,
    LARGEST_KNOWN_COUNT = 1 << 30
};

/* A loop with less than this share of a function's work is not worth building. Inside another loop
 * it still is, since the share is then a guess, and each call of the evaluator has its own cost. */
static const double LEAST_SHARE = 0.001;
/* The loops in lanes of a long function may add this share to its cost. */
static const double LEAST_ALLOWANCE = 0.5;

typedef struct {
    const ir_node *loop;
    double work;
    bool is_run_once;
} loop_candidate;

typedef LIST(loop_candidate) loop_candidates;

static bool is_in_lanes(const ir_node *node) {
    return node->op == IR_FOR && node->detail.in_lanes;
}

static double block_cost(const budgeted_function *f, const ir_block *block) {
    double cost = 0;
    if (block)
        IR_EACH (node, block)
            cost += budget_cost(f, node);
    return cost;
}

double budget_cost(const budgeted_function *f, const ir_node *node) {
    if (!is_in_lanes(node))
        return (node->body ? LOOP_COST : 1) + block_cost(f, node->body) +
               block_cost(f, node->other);
    if (f->is_delegated[node->id])
        return LOOP_COST;
    double cost = STAGE_COST;
    IR_EACH (inner, node->body)
        cost += ir_is_costly(inner) ? STAGE_COST / 2 : 3;
    return cost * (1 + cost / DOUBLING_SIZE);
}

/* Returns the work of the block. */
static double list_loops(job *job, loop_candidates *found, const ir_block *block, double runs) {
    double work = runs * (double)block->nodes.count;
    IR_EACH (node, block) {
        int64_t most = node->op == IR_FOR ? node->operands[0]->high : INT64_MAX;
        double rounds = node->op == IR_IF            ? 1
                        : most < LARGEST_KNOWN_COUNT ? (double)most
                                                     : LIKELY_ROUNDS;
        double inner = node->body ? list_loops(job, found, node->body, runs * rounds) : 0;
        if (is_in_lanes(node))
            LIST_PUSH(job, *found, (loop_candidate){node, inner, runs <= 1});
        work += inner + (node->other ? list_loops(job, found, node->other, runs) : 0);
    }
    return work;
}

static int busiest_first(const void *first, const void *second) {
    const loop_candidate *x = first, *y = second;
    if (x->work != y->work)
        return x->work < y->work ? 1 : -1;
    return x->loop->id < y->loop->id ? -1 : 1;
}

/* Returns what it spent. */
static double choose(job *job, budgeted_function *f, const ir_function *function, double budget,
                     double most) {
    loop_candidates loops = {0};
    double work = list_loops(job, &loops, function->body, 1);
    f->is_delegated = JOB_ARRAY(job, bool, function->node_count);
    for (size_t i = 0; i < loops.count; i++)
        f->is_delegated[loops.items[i].loop->id] = true;
    double spent = block_cost(f, function->body);
    if (spent > most)
        return 0;
    budget = fmax(budget, fmin(most, (1 + LEAST_ALLOWANCE) * spent));
    f->function = function;
    if (loops.count)
        qsort(loops.items, loops.count, sizeof(loop_candidate), busiest_first);
    for (size_t i = 0; i < loops.count; i++) {
        const ir_node *loop = loops.items[i].loop;
        if (loops.items[i].is_run_once && loops.items[i].work < LEAST_SHARE * work)
            continue;
        f->is_delegated[loop->id] = false;
        double more = budget_cost(f, loop) - LOOP_COST;
        f->is_delegated[loop->id] = spent + more > budget;
        spent += f->is_delegated[loop->id] ? 0 : more;
    }
    return spent;
}

typedef enum { RANK_DERIVATIVE, RANK_HOT, RANK_SIDE, RANK_NEVER } rank;

static bool is_long_loop(const ir_node *node) {
    return node->op == IR_FOR && ir_is_constant(node->operands[0]) &&
           node->operands[0]->low >= (is_in_lanes(node) ? LONG_LOOP_IN_LANES : LONG_LOOP);
}

static bool calls_blocks(const ir_program *program, size_t routine) {
    for (size_t i = 0; i < program->entries.count; i++)
        if (program->entries.items[i].block_count && program->entries.items[i].caller == routine)
            return true;
    return false;
}

/* A density is mostly called for its derivative, and alone about once for each draw. The evaluator
 * is quick enough for that, except in a long recurrence or with very many rows. A function that has
 * no derivative runs once for each saved draw at most. */
static rank rank_of(const ir_program *program, size_t routine) {
    const ir_entry *entry = &program->entries.items[routine / 2];
    if (!machine_routine(program, routine))
        return RANK_NEVER;
    if (entry->block_count)
        return rank_of(program, entry->caller);
    if (routine % 2)
        return RANK_DERIVATIVE;
    if (!entry->derivative)
        return RANK_SIDE;
    if (!ir_is_density(entry->function))
        return RANK_HOT;
    return ir_block_has(entry->function->body, is_long_loop) || calls_blocks(program, routine)
               ? RANK_SIDE
               : RANK_NEVER;
}

const budgeted_function *budget_choose(job *job, const ir_program *program) {
    size_t count = machine_routine_count(program);
    budgeted_function *chosen = JOB_ARRAY(job, budgeted_function, count);
    double left = TOTAL_BUDGET;
    for (rank r = RANK_DERIVATIVE; r < RANK_NEVER; r++) {
        if (r == RANK_SIDE && left < TOTAL_BUDGET)
            left = fmin(left, SIDE_BUDGET);
        for (size_t i = 0; i < count; i++) {
            double most = left + (r == RANK_DERIVATIVE ? LARGEST_DERIVATIVE - TOTAL_BUDGET : 0);
            if (rank_of(program, i) == r)
                left -= choose(job, &chosen[i], machine_routine(program, i), left, most);
        }
    }
    return chosen;
}
