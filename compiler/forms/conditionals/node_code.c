#include "compiler/forms/conditionals/node_code.h"

#include <math.h>

static void cover_nodes(tape_writer *w) {
    while (w->by_node.count < w->g->count)
        LIST_PUSH(w->g->job, w->by_node, (tape_entry){0});
}

static uint32_t register_of(tape_writer *w, node_id id) {
    tape_entry *entry = &w->by_node.items[id];
    if (!entry->place) {
        wide start = graph_is_constant(w->g, id) ? graph_wide_value(w->g, id) : wide_of(0);
        if (start.low != 0)
            LIST_PUSH(w->job, w->lows, (low_part){(uint32_t)w->registers.count, start.low});
        LIST_PUSH(w->job, w->registers, start.high);
        entry->place = (uint32_t)w->registers.count;
    }
    return entry->place - 1;
}

tape_writer tape_begin(job *job, graph *g, size_t state_size) {
    tape_writer w = {.job = job, .g = g, .minus_one = graph_constant(g, -1)};
    cover_nodes(&w);
    for (node_id id = 0; id < state_size; id++)
        register_of(&w, id);
    return w;
}

void tape_skip(tape_writer *w) {
    for (size_t i = 0; i < w->g->focused.count; i++)
        w->by_node.items[w->g->focused.items[i]].is_current = false;
}

static void need(tape_writer *w, node_id id) {
    tape_entry *entry = &w->by_node.items[id];
    const graph_node *node = &w->g->nodes[id];
    entry->is_shared = entry->visit == w->visit;
    if (entry->is_shared)
        return;
    entry->is_fused = false;
    entry->visit = w->visit;
    entry->varies = node->is_linked && node->stamp == w->g->stamp;
    if (node->count > 0 && !entry->is_current)
        LIST_PUSH(w->g->job, w->needed, id);
}

/* A linked product is kept apart, since a later tape may read its register. */
static void fuse_product(tape_writer *w, node_id sum) {
    for (size_t k = 0; k < 2; k++) {
        node_id id = w->g->nodes[sum].operands[k];
        const graph_node *node = &w->g->nodes[id];
        tape_entry *entry = &w->by_node.items[id];
        entry->is_fused = node->op == IR_MUL && !node->is_linked && !entry->is_shared &&
                          entry->varies == w->by_node.items[sum].varies;
        if (entry->is_fused)
            return;
    }
}

/* Lists the nodes to compute, operands first. */
static void find_needed(tape_writer *w, const node_id *outputs, size_t count) {
    const graph_node *nodes = w->g->nodes;
    w->visit++;
    w->needed.count = 0;
    for (size_t i = 0; i < count; i++)
        need(w, outputs[i]);
    for (size_t i = 0; i < w->needed.count; i++)
        for (size_t k = 0; k < nodes[w->needed.items[i]].count; k++)
            need(w, nodes[w->needed.items[i]].operands[k]);
    graph_spend(w->g, 16 * w->needed.count + count);
    graph_sort(w->needed);
    for (size_t i = 0; i < w->needed.count; i++) {
        const graph_node *node = &nodes[w->needed.items[i]];
        tape_entry *entry = &w->by_node.items[w->needed.items[i]];
        for (size_t k = 0; k < node->count; k++)
            entry->varies |= w->by_node.items[node->operands[k]].varies;
        entry->is_current = node->is_linked && !entry->varies;
        if (node->op == IR_ADD)
            fuse_product(w, w->needed.items[i]);
    }
}

static node_instruction multiply_add(tape_writer *w, node_id result, node_id x, node_id y,
                                     node_id z) {
    const node_id ids[] = {x, y, z};
    node_instruction made = {.op = IR_FMA, .result = register_of(w, result)};
    for (size_t k = 0; k < 3; k++)
        made.operands[k] = register_of(w, ids[k]);
    return made;
}

static node_instruction instruction_of(tape_writer *w, node_id id) {
    const graph *g = w->g;
    const graph_node *node = &g->nodes[id];
    const node_id *x = node->operands;
    for (size_t k = 0; k < 2 && node->op == IR_ADD; k++) {
        const node_id *factors = g->nodes[x[k]].operands;
        if (w->by_node.items[x[k]].is_fused)
            return multiply_add(w, id, factors[0], factors[1], x[1 - k]);
    }
    if (node->op == IR_ADD || node->op == IR_SUB)
        return multiply_add(w, id, x[1], node->op == IR_ADD ? g->one : w->minus_one, x[0]);
    if (node->op == IR_MUL || node->op == IR_AND)
        return multiply_add(w, id, x[0], x[1], g->zero);
    node_instruction made = {node->op, register_of(w, id), .detail = node->detail};
    for (size_t k = 0; k < node->count; k++)
        made.operands[k] = register_of(w, x[k]);
    return made;
}

/* Appends the needed nodes that vary, or those that do not, and returns the new length. */
static size_t append_needed(tape_writer *w, bool varies, node_instruction *code, size_t length) {
    for (size_t i = 0; i < w->needed.count; i++) {
        const tape_entry *entry = &w->by_node.items[w->needed.items[i]];
        if (entry->varies == varies && !entry->is_fused)
            code[length++] = instruction_of(w, w->needed.items[i]);
    }
    return length;
}

tape tape_write(tape_writer *w, const node_id *outputs, size_t count) {
    cover_nodes(w);
    tape_skip(w);
    find_needed(w, outputs, count);
    node_instruction *code = JOB_ARRAY(w->job, node_instruction, w->needed.count);
    size_t fixed_count = append_needed(w, false, code, 0);
    size_t length = append_needed(w, true, code, fixed_count);
    uint32_t *places = JOB_ARRAY(w->job, uint32_t, count);
    for (size_t i = 0; i < count; i++)
        places[i] = register_of(w, outputs[i]);
    return (tape){code, fixed_count, length, places, count};
}

static double run_rare(const node_instruction *step, const double *registers) {
    double operands[GRAPH_MOST_OPERANDS];
    for (size_t k = 0; k < GRAPH_MOST_OPERANDS; k++)
        operands[k] = registers[step->operands[k]];
    if (step->op == IR_SPECIAL)
        return step->detail.special->pure(operands);
    return graph_evaluate(step->op, step->detail, operands, (size_t)ir_ops[step->op].arity);
}

void tape_run(const node_instruction *code, size_t count, double *registers) {
    for (const node_instruction *step = code; step < code + count; step++) {
        double x = registers[step->operands[0]], y = registers[step->operands[1]];
        double *result = &registers[step->result];
        if (step->op == IR_FMA) {
            *result = x * y + registers[step->operands[2]];
            continue;
        }
        switch (step->op) {
        case IR_DIV: *result = x / y; break;
        case IR_NEG: *result = -x; break;
        case IR_FABS: *result = fabs(x); break;
        case IR_SELECT: *result = registers[step->operands[x != 0 ? 1 : 2]]; break;
        case IR_LT: *result = x < y; break;
        case IR_LE: *result = x <= y; break;
        case IR_EQ: *result = x == y; break;
        case IR_OR: *result = x + y != 0; break;
        case IR_NOT: *result = 1 - x; break;
        case IR_SQRT: *result = sqrt(x); break;
        case IR_EXP: *result = exp(x); break;
        case IR_LOG: *result = log(x); break;
        case IR_LOG1P: *result = log1p(x); break;
        default: *result = run_rare(step, registers);
        }
    }
}

/* Other functions stay in double precision, which is harmless since all uses get the same value. */
static wide run_step_wide(const node_instruction *step, double *registers, const double *lows) {
    wide x[3];
    for (size_t k = 0; k < COUNT_OF(x); k++)
        x[k] = (wide){registers[step->operands[k]], lows[step->operands[k]]};
    switch (step->op) {
    case IR_FMA: return wide_add(wide_multiply(x[0], x[1]), x[2]);
    case IR_DIV: return wide_divide(x[0], x[1]);
    case IR_NEG: return wide_negate(x[0]);
    case IR_SQRT: return wide_sqrt(x[0]);
    case IR_SELECT: return x[x[0].high != 0 ? 1 : 2];
    default: tape_run(step, 1, registers); return wide_of(registers[step->result]);
    }
}

void tape_run_wide(const tape *t, double *registers, double *lows, wide *outputs) {
    for (const node_instruction *step = t->code; step < t->code + t->fixed_count; step++) {
        wide result = run_step_wide(step, registers, lows);
        registers[step->result] = result.high;
        lows[step->result] = result.low;
    }
    for (size_t i = 0; i < t->output_count; i++)
        outputs[i] = (wide){registers[t->outputs[i]], lows[t->outputs[i]]};
    for (size_t i = 0; i < t->fixed_count; i++)
        lows[t->code[i].result] = 0;
}
