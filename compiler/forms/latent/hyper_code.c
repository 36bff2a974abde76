/* A covariance matrix has a few nodes for each of its cells. They are sorted into runs of one
 * operation, so that each run is a tight loop. */
#include "compiler/forms/latent/hyper_code.h"

#include "base/vector.h"
#include "compiler/forms/conditionals/graph.h"
#include "compiler/ir/cost.h"

#include <stdlib.h>
#include <string.h>

/* The cost of interpreting a node, in additions of native code. */
enum { STEP_COST = 4, MOST_KERNEL_OPERANDS = 24, LEAST_FOR_VECTORS = 64 };

static bool *find_needed(const hyper_graph *g) {
    bool *is_needed = JOB_ARRAY(g->job, bool, g->nodes.count);
    for (size_t i = 0; i < g->numbered.count; i++)
        is_needed[g->numbered.items[i]] = true;
    for (size_t id = g->nodes.count; id-- > 0;) {
        const hyper_node *node = &g->nodes.items[id];
        if (is_needed[id] && node->op == IR_NONE)
            is_needed[node->first] = true;
        for (size_t i = 0; is_needed[id] && i < node->count; i++)
            is_needed[g->operands.items[node->first + i].factor] = true;
    }
    for (size_t id = 0; id < g->nodes.count; id++)
        if (g->nodes.items[id].op == IR_NONE)
            is_needed[id] = is_needed[g->nodes.items[id].first];
    return is_needed;
}

/* A kernel is taken to be a factorisation of its cells. */
static double cost_of(const hyper_node *node) {
    if (node->op == IR_KERNEL)
        return node->count * (STEP_COST + sqrt(node->count) / 3);
    return STEP_COST + ir_operation_cost(&(ir_node){.op = node->op});
}

typedef struct {
    int32_t depth, op, id;
} node_turn;

static int compare_turns(const void *left, const void *right) {
    const node_turn *a = left, *b = right;
    return a->depth != b->depth ? a->depth - b->depth
           : a->op != b->op     ? a->op - b->op
                                : a->id - b->id;
}

/* A node is deeper than its operands, so those of one depth may come in any order. A kernel's
 * outputs take its depth and its operation, and so stay behind it. */
static node_turn *order_needed(const hyper_graph *g, size_t *count) {
    const bool *is_needed = find_needed(g);
    int32_t *depths = JOB_ARRAY(g->job, int32_t, g->nodes.count);
    node_turn *turns = JOB_BLOCK(g->job, node_turn, g->nodes.count);
    for (size_t id = 0; id < g->nodes.count; id++) {
        const hyper_node *node = &g->nodes.items[id];
        bool is_output = node->op == IR_NONE;
        depths[id] = is_output ? depths[node->first] : id > 0;
        for (size_t i = 0; i < node->count; i++)
            depths[id] = MAX(depths[id], depths[g->operands.items[node->first + i].factor] + 1);
        if (is_needed[id])
            turns[(*count)++] =
                (node_turn){depths[id], is_output ? IR_KERNEL : node->op, (int32_t)id};
    }
    qsort(turns, *count, sizeof *turns, compare_turns);
    return turns;
}

static bool joins_run(const hyper_graph *g, const node_turn *turn) {
    const hyper_node *node = &g->nodes.items[turn->id], *last = &g->nodes.items[turn[-1].id];
    return node->op == IR_NONE ||
           (node->op != IR_KERNEL && node->op != IR_ARGUMENT && turn->depth == turn[-1].depth &&
            node->op == last->op && node->count == last->count &&
            node->detail.special == last->detail.special);
}

hyper_code hyper_code_new(job *job, const hyper_graph *g, const engine *engine) {
    hyper_code code = {.engine = engine, .factor_count = g->numbered.count};
    node_turn *turns = order_needed(g, &code.node_count);
    int32_t *places = JOB_ARRAY(g->job, int32_t, g->nodes.count);
    size_t operand_count = 0, widest = 0;
    for (size_t k = 0; k < code.node_count; k++) {
        const hyper_node *node = &g->nodes.items[turns[k].id];
        places[turns[k].id] = (int32_t)k;
        operand_count += node->count;
        widest = MAX(widest, node->count);
        code.run_count += k > 0 && !joins_run(g, &turns[k]);
        code.cost += cost_of(node);
    }
    hyper_run *runs = JOB_ARRAY(job, hyper_run, code.run_count);
    symbolic *operands = JOB_ARRAY(job, symbolic, operand_count), *next = operands;
    for (size_t k = 1, count = 0; k < code.node_count; k++) {
        const hyper_node *node = &g->nodes.items[turns[k].id];
        if (!joins_run(g, &turns[k])) {
            runs[count].first = *node;
            runs[count++].first.first = (size_t)(next - operands);
        }
        runs[count - 1].length++;
        for (size_t i = 0; i < node->count; i++) {
            symbolic x = g->operands.items[node->first + i];
            *next++ = symbolic_of(x.number, places[x.factor], 0);
        }
    }
    job_block_free(g->job, turns);
    int32_t *results = JOB_ARRAY(job, int32_t, code.factor_count);
    for (size_t i = 0; i < code.factor_count; i++)
        results[i] = places[g->numbered.items[i]];
    code.runs = runs;
    code.operands = operands;
    code.results = results;
    code.scratch_size = code.node_count + widest + JOB_BLOCK_SLACK / sizeof(double);
    return code;
}

static double value_of(symbolic x, const double *values) {
    return x.number * values[x.factor];
}

static bool is_buffer(char letter) {
    return strchr("bBoOa", letter);
}

void hyper_code_run_kernel(const engine *engine, const struct kernel_info *kernel,
                           const symbolic *operands, const double *values, double *outputs,
                           double *room) {
    kernel_operand given[MOST_KERNEL_OPERANDS];
    size_t sizes[MOST_KERNEL_OPERANDS] = {0}, written = 0, count = strlen(kernel->signature);
    for (size_t i = 0; i < count; i++) {
        char letter = kernel->signature[i];
        double first = value_of(*operands++, values);
        if (!is_buffer(letter)) {
            given[i] = letter == 'r' ? (kernel_operand){.real = first}
                                     : (kernel_operand){.integer = (int64_t)first};
            continue;
        }
        sizes[i] = (size_t)first;
        given[i].reals = kernel_writes(letter) ? outputs + written : room;
        if (kernel_writes(letter)) {
            written += sizes[i];
            continue;
        }
        for (size_t k = 0; k < sizes[i]; k++)
            room[k] = value_of(operands[k], values);
        for (size_t k = 0; letter == 'B' && k < sizes[i]; k++)
            memcpy(room + k, &(int64_t){isfinite(room[k]) ? (int64_t)room[k] : 0}, sizeof *room);
        operands += sizes[i];
        room += sizes[i];
    }
    vector_fill(outputs, written, 0);
    machine *machine = machine_new(engine);
    if (machine)
        machine_set_muted(machine, true);
    bool has_worked = machine && kernel->run(machine, given) == RUN_OK;
    machine_free(machine);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; kernel->signature[i] == 'O' && k < sizes[i]; k++) {
            int64_t integer;
            memcpy(&integer, &given[i].reals[k], sizeof integer);
            given[i].reals[k] = (double)integer;
        }
    if (!has_worked)
        vector_fill(outputs, written, NAN);
}

static double evaluate_any(const hyper_node *node, const symbolic *operands, const double *values) {
    double x[SPECIAL_MAX_ARITY] = {0};
    for (size_t i = 0; i < node->count; i++)
        x[i] = value_of(operands[i], values);
    return graph_evaluate(node->op, node->detail, x, node->count);
}

static double masked_product(double a, double b) {
    return a == 0 || b == 0 ? 0 : a * b;
}

/* The vector's padding would reach into later nodes, so the last few are taken singly. */
static void exponentiate(double *values, size_t count) {
    size_t whole = count / LEAST_FOR_VECTORS * LEAST_FOR_VECTORS;
    if (whole > 0)
        vector_exp(values, values, whole);
    for (size_t k = whole; k < count; k++)
        values[k] = exp(values[k]);
}

static void evaluate(const hyper_run *run, const symbolic *x, const double *values, double *out) {
    size_t length = run->length;
    switch (run->first.op) {
    case IR_ADD:
        for (size_t k = 0; k < length; k++)
            out[k] = value_of(x[2 * k], values) + value_of(x[2 * k + 1], values);
        break;
    case IR_MUL:
        for (size_t k = 0; k < length; k++)
            out[k] = masked_product(value_of(x[2 * k], values), value_of(x[2 * k + 1], values));
        break;
    case IR_DIV:
        for (size_t k = 0; k < length; k++)
            out[k] = value_of(x[2 * k], values) / value_of(x[2 * k + 1], values);
        break;
    case IR_SQRT:
        for (size_t k = 0; k < length; k++)
            out[k] = sqrt(value_of(x[k], values));
        break;
    case IR_EXP:
        for (size_t k = 0; k < length; k++)
            out[k] = value_of(x[k], values);
        exponentiate(out, length);
        break;
    default:
        for (size_t k = 0; k < length; k++)
            out[k] = evaluate_any(&run->first, x + k * run->first.count, values);
    }
}

void hyper_code_run(const hyper_code *code, const double *position, double *factors,
                    double *scratch) {
    double *values = scratch, *out = values + 1;
    values[LATENT_UNIT_FACTOR] = 1;
    for (const hyper_run *run = code->runs; run < code->runs + code->run_count;
         out += run++->length) {
        const hyper_node *node = &run->first;
        const symbolic *operands = code->operands + node->first;
        if (node->op == IR_ARGUMENT)
            *out = position[node->detail.number];
        else if (node->op == IR_KERNEL)
            hyper_code_run_kernel(code->engine, node->detail.kernel, operands, values, out + 1,
                                  values + code->node_count);
        else
            evaluate(run, operands, values, out);
    }
    for (size_t i = 0; i < code->factor_count; i++)
        factors[i] = values[code->results[i]];
}
