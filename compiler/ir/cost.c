#include "compiler/ir/cost.h"

#include "base/hash.h"

#include <math.h>
#include <string.h>

enum {
    COSTLY_OPERATION = 16,
    LANE_SPEEDUP = 4,
    UNKNOWN_COUNT = 10, /* Of rounds, or of a buffer's elements. */
    MOST_TRUSTED_BOUND = 1000000,
    CALLBACK_CALLS = 1200, /* Some 300 evaluations, each with a few rows of a Jacobian. */
    FEW_KERNEL_CALLS = 4,
    RECENT_LINES = 16,
};

#define LONG_RUN 2e8

int ir_operation_cost(const ir_node *node) {
    switch (node->op) {
    case IR_SPECIAL: return 200;
    case IR_POW: return 60;
    case IR_DIV:
    case IR_SQRT: return 4;
    case IR_DETACH: return 0;
    default: return ir_is_costly(node) ? COSTLY_OPERATION : 1;
    }
}

static double block_cost(const ir_program *program, const ir_function *function,
                         const ir_block *block);

static double rounds_of(const ir_node *count) {
    if (ir_is_constant(count))
        return fmax((double)count->high, 0);
    return count->high > MOST_TRUSTED_BOUND
               ? UNKNOWN_COUNT
               : (fmax((double)count->low, 0) + (double)count->high) / 2;
}

/* With no program, callbacks are not costed, which ends the recursion. */
static double kernel_cost(const ir_program *program, const ir_function *function,
                          const ir_node *node) {
    double cost = COSTLY_OPERATION;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        if (operand->op == IR_FUNCTION && program) {
            const ir_entry *entry = &program->entries.items[operand->detail.number];
            const ir_function *callback = entry->function;
            if (entry->block_count)
                return (double)entry->block_count * ir_function_cost(program, callback);
            cost += CALLBACK_CALLS * block_cost(NULL, callback, callback->body);
        } else if (ir_is_buffer(operand)) {
            int64_t size = ir_buffer_size(function, operand);
            cost += size < 0 ? UNKNOWN_COUNT : (double)size;
        }
    }
    return cost;
}

/* The expected number of times that the body of this control node runs. */
static double repeats_in(const ir_node *control) {
    if (control->op == IR_FOR)
        return rounds_of(control->operands[0]) / (control->detail.in_lanes ? LANE_SPEEDUP : 1);
    return control->op == IR_WHILE ? UNKNOWN_COUNT : 0.5;
}

static double own_cost(const ir_program *program, const ir_function *function,
                       const ir_node *node) {
    bool is_kernel = node->op == IR_KERNEL || node->op == IR_ADJOINT;
    return is_kernel ? kernel_cost(program, function, node) : ir_operation_cost(node);
}

double ir_node_cost(const ir_program *program, const ir_function *function, const ir_node *node) {
    double cost = own_cost(program, function, node);
    IR_EACH_INNER (inner, node)
        cost += repeats_in(node) * block_cost(program, function, inner);
    return cost;
}

static double block_cost(const ir_program *program, const ir_function *function,
                         const ir_block *block) {
    double cost = 0;
    IR_EACH (node, block)
        cost += ir_node_cost(program, function, node);
    return cost;
}

double ir_function_cost(const ir_program *program, const ir_function *function) {
    return block_cost(program, function, function->body);
}

static double block_rounds(const ir_block *block) {
    double rounds = 0;
    IR_EACH (node, block) {
        IR_EACH_INNER (inner, node)
            rounds += repeats_in(node) * ((node->op != IR_IF) + block_rounds(inner));
    }
    return rounds;
}

double ir_function_rounds(const ir_function *function) {
    return block_rounds(function->body);
}

static double worst_cost(const ir_node *node) {
    double cost = ir_operation_cost(node);
    if (node->op == IR_KERNEL || node->op == IR_ADJOINT || node->op == IR_PRINT)
        return LONG_RUN / FEW_KERNEL_CALLS;
    IR_EACH_INNER (block, node)
        IR_EACH (inner, block)
            cost += worst_cost(inner);
    return node->op == IR_FOR ? fmin(cost * fmax((double)node->operands[0]->high, 0), 2 * LONG_RUN)
                              : cost;
}

bool ir_may_run_long(const ir_node *loop) {
    return loop->op == IR_WHILE || (loop->op == IR_FOR && worst_cost(loop) > LONG_RUN);
}

typedef struct {
    span where;
    uint32_t begin, end; /* Of its line. */
    double cost;
} line_cost;

typedef struct {
    job *job;
    const ir_program *program;
    const ir_function *function;
    LIST(line_cost) lines;
    hash_table line_numbers;
} line_tally;

static bool is_on_line(const line_cost *line, span where) {
    return line->where.source == where.source && line->begin <= where.begin &&
           where.begin <= line->end;
}

static bool is_same_line(const void *lines, size_t number, const void *where) {
    return is_on_line((const line_cost *)lines + number, *(const span *)where);
}

/* The latest lines are tried first, since a very long one takes a while to delimit. */
static line_cost *line_of(line_tally *t, span where) {
    for (size_t i = t->lines.count; i-- > 0 && i + RECENT_LINES >= t->lines.count;)
        if (is_on_line(&t->lines.items[i], where))
            return &t->lines.items[i];
    const char *text = where.source->text;
    line_cost line = {where, where.begin, where.begin, 0};
    while (line.begin > 0 && text[line.begin - 1] != '\n')
        line.begin--;
    uint64_t hash = hash_mix(0, line.begin);
    size_t number = hash_find(&t->line_numbers, hash, is_same_line, t->lines.items, &where);
    if (number != HASH_ABSENT)
        return &t->lines.items[number];
    line.end += (uint32_t)strcspn(text + line.end, "\n");
    hash_add(t->job, &t->line_numbers, hash, t->lines.count);
    LIST_PUSH(t->job, t->lines, line);
    return &t->lines.items[t->lines.count - 1];
}

static void tally(void *context, ir_node *node) {
    line_tally *t = context;
    if (!node->where.source)
        return;
    double cost = own_cost(t->program, t->function, node);
    for (const ir_block *block = node->block; block->owner; block = block->parent)
        cost *= repeats_in(block->owner);
    line_of(t, node->where)->cost += cost;
}

span ir_costliest_line(job *job, const ir_program *program, const ir_function *function,
                       double *share) {
    line_tally t = {job, program, .function = function};
    ir_walk(function->body, tally, &t);
    line_cost most = {0};
    for (size_t i = 0; i < t.lines.count; i++)
        if (t.lines.items[i].cost > most.cost)
            most = t.lines.items[i];
    *share = most.cost / fmax(ir_function_cost(program, function), 1);
    return most.where;
}
