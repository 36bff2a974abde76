#include "compiler/forms/latent/hyper_code.h"

#include "base/vector.h"
#include "compiler/forms/conditionals/graph.h"
#include "compiler/ir/cost.h"

#include <string.h>

/* The cost of interpreting a node, in additions of native code. */
enum { STEP_COST = 4, MOST_KERNEL_OPERANDS = 24 };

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

hyper_code hyper_code_new(job *job, const hyper_graph *g, const engine *engine) {
    const bool *is_needed = find_needed(g);
    int32_t *places = JOB_ARRAY(g->job, int32_t, g->nodes.count);
    hyper_code code = {.engine = engine, .factor_count = g->numbered.count};
    size_t operand_count = 0, widest = 0;
    for (size_t id = 0; id < g->nodes.count; id++)
        if (is_needed[id]) {
            places[id] = (int32_t)code.node_count++;
            operand_count += g->nodes.items[id].count;
            widest = MAX(widest, g->nodes.items[id].count);
            code.cost += cost_of(&g->nodes.items[id]);
        }
    hyper_node *nodes = JOB_ARRAY(job, hyper_node, code.node_count);
    symbolic *operands = JOB_ARRAY(job, symbolic, operand_count), *next = operands;
    for (size_t id = 0; id < g->nodes.count; id++) {
        if (!is_needed[id])
            continue;
        hyper_node node = g->nodes.items[id];
        for (size_t i = 0; i < node.count; i++) {
            symbolic x = g->operands.items[node.first + i];
            next[i] = symbolic_of(x.number, places[x.factor], 0);
        }
        node.first = (size_t)(next - operands);
        next += node.count;
        nodes[places[id]] = node;
    }
    int32_t *results = JOB_ARRAY(job, int32_t, code.factor_count);
    for (size_t i = 0; i < code.factor_count; i++)
        results[i] = places[g->numbered.items[i]];
    code.nodes = nodes;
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
        written += kernel_writes(letter) ? sizes[i] : 0;
        for (size_t k = 0; !kernel_writes(letter) && k < sizes[i]; k++, room++) {
            *room = value_of(*operands++, values);
            if (letter == 'B')
                memcpy(room, &(int64_t){isfinite(*room) ? (int64_t)*room : 0}, sizeof *room);
        }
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

static double evaluate(const hyper_node *node, const symbolic *x, const double *values) {
    switch (node->op) {
    case IR_ADD: return value_of(x[0], values) + value_of(x[1], values);
    case IR_MUL: return masked_product(value_of(x[0], values), value_of(x[1], values));
    case IR_DIV: return value_of(x[0], values) / value_of(x[1], values);
    case IR_EXP: return exp(value_of(x[0], values));
    case IR_SQRT: return sqrt(value_of(x[0], values));
    default: return evaluate_any(node, x, values);
    }
}

void hyper_code_run(const hyper_code *code, const double *position, double *factors,
                    double *scratch) {
    double *values = scratch;
    values[LATENT_UNIT_FACTOR] = 1;
    for (size_t id = 1; id < code->node_count; id++) {
        const hyper_node *node = &code->nodes[id];
        const symbolic *operands = code->operands + node->first;
        if (node->op == IR_ARGUMENT)
            values[id] = position[node->detail.number];
        else if (node->op == IR_KERNEL)
            hyper_code_run_kernel(code->engine, node->detail.kernel, operands, values,
                                  values + id + 1, values + code->node_count);
        else if (node->op != IR_NONE)
            values[id] = evaluate(node, operands, values);
    }
    for (size_t i = 0; i < code->factor_count; i++)
        factors[i] = values[code->results[i]];
}
