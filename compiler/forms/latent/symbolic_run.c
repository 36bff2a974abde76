/* Loops run on the actual data. Both sides of a branch on parameters run, under a guard that turns
 * their stores and terms into selects, so the result holds for every position. At the end of each
 * round of a loop its terms are sorted, and its nodes are given back unless a buffer from outside
 * holds them. So memory grows with the form, and not with the steps. */
#include "compiler/forms/latent/symbolic_run.h"

#include "compiler/forms/latent/relevance.h"
#include "compiler/forms/latent/symbolic_kernels.h"
#include "compiler/lower/lower.h"

#include <limits.h>

enum { MOST_CELLS = 1 << 24 };

typedef struct step step;
typedef LIST(step) step_list;

/* A needed operation, with what the inner loop reads close at hand. */
struct step {
    ir_op op;
    uint32_t id, inputs[3];
    const ir_node *node;
    step_list *body, *other;
};

typedef struct {
    latent_graph *g;
    term_sorter *sorter;
    const engine *engine;
    const bool *is_needed;
    symbolic_buffer position;
    /* By id. A buffer's value is the guard under which it was made. */
    symbolic *values;
    symbolic_buffer *buffers;
    size_t cell_count;
    symbolic guard;
    /* In the present round, the least depth of a buffer that has been given a node, and how many
     * nodes there are up to the newest of those. */
    int outermost_store;
    size_t stored_nodes;
} runner;

static void set_leaf(runner *r, const ir_node *leaf) {
    if (leaf->op == IR_CONSTANT)
        r->values[leaf->id].integer = leaf->detail.constant.integer;
    else if (leaf->op == IR_FUNCTION)
        r->values[leaf->id].integer = (int64_t)leaf->detail.number;
    else if (leaf->op == IR_DATA)
        r->buffers[leaf->id] =
            (symbolic_buffer){.data = leaf->detail.data->values, leaf->detail.data->count};
    else if (leaf->op == IR_ARGUMENT && leaf->detail.number == LOWERED_POSITION)
        r->buffers[leaf->id] = r->position;
}

static step_list *prepare(runner *r, const ir_block *block) {
    step_list *steps = JOB_NEW(r->g->job, step_list);
    IR_EACH (node, block) {
        if (!r->is_needed[node->id])
            continue;
        step made = {node->op, node->id, .node = node};
        for (size_t i = 0; i < node->operand_count; i++) {
            set_leaf(r, node->operands[i]);
            if (i < COUNT_OF(made.inputs))
                made.inputs[i] = node->operands[i]->id;
        }
        if (node->op == IR_LOAD && node->operands[0]->op == IR_ARGUMENT &&
            node->operands[0]->detail.number != LOWERED_POSITION)
            latent_graph_give_up(r->g, "the density reads more than the position");
        made.body = node->body ? prepare(r, node->body) : NULL;
        made.other = node->other ? prepare(r, node->other) : NULL;
        LIST_PUSH(r->g->job, *steps, made);
    }
    return steps;
}

static symbolic as_real(symbolic x, ir_type type) {
    return type != IR_REAL && symbolic_is_known(x) ? symbolic_of((double)x.integer, 0, 0) : x;
}

static symbolic as_type(symbolic x, ir_type type) {
    if (type != IR_REAL && symbolic_is_known(x))
        x.integer = fabs(x.number) < 0x1p63 ? (int64_t)x.number : 0;
    return x;
}

static int64_t known_integer(const runner *r, symbolic x) {
    if (!symbolic_is_known(x))
        latent_graph_give_up(r->g, "the course of the program depends on parameters");
    return x.integer;
}

static symbolic apply(runner *r, const ir_node *node) {
    symbolic x[SPECIAL_MAX_ARITY];
    ir_scalar known[SPECIAL_MAX_ARITY];
    bool is_known = true;
    if (!ir_is_pure(node))
        latent_graph_give_up(r->g, "the density has an effect");
    for (size_t i = 0; i < node->operand_count; i++) {
        symbolic given = r->values[node->operands[i]->id];
        is_known &= symbolic_is_known(given);
        known[i].integer = given.integer;
        x[i] = as_real(given, node->operands[i]->type);
    }
    if (is_known)
        return (symbolic){.integer =
                              ir_fold(node->op, node->detail, known, node->operand_count).integer};
    return as_type(
        symbolic_apply(r->g, ir_real_form(node->op), node->detail, x, node->operand_count),
        node->type);
}

static void allocate(runner *r, const ir_node *node) {
    size_t size = (size_t)MAX(known_integer(r, r->values[node->operands[0]->id]), 1);
    symbolic_buffer *made = &r->buffers[node->id];
    latent_graph_spend(r->g, size);
    r->cell_count += size - made->size;
    if (r->cell_count > MOST_CELLS)
        latent_graph_give_up(r->g, "the density holds too many values");
    if (made->size != size)
        made->cells = job_block_resize(r->g->job, made->cells, size, sizeof(symbolic));
    made->size = size;
    symbolic fill = {.integer = ir_fill_value(node).integer};
    for (size_t i = 0; i < size; i++)
        made->cells[i] = fill;
    r->values[node->id] = r->guard;
}

/* An index out of range has failed a check, or is in a branch that is not taken. */
static symbolic load(const runner *r, uint32_t buffer, int64_t index) {
    const symbolic_buffer *source = &r->buffers[buffer];
    return (uint64_t)index < source->size ? symbolic_cell(source, (size_t)index) : (symbolic){0};
}

static void store(runner *r, const ir_node *buffer, size_t index, symbolic value) {
    symbolic *cell = &r->buffers[buffer->id].cells[index], made_under = r->values[buffer->id];
    if (made_under.factor != r->guard.factor || made_under.node != r->guard.node)
        value = as_type(symbolic_select(r->g, r->guard, as_real(value, buffer->type),
                                        as_real(*cell, buffer->type)),
                        buffer->type);
    *cell = value;
    latent_node *node = &r->g->nodes.items[value.node];
    if (!node->count)
        return;
    node->depth += !node->is_stored && node->depth < SYMBOLIC_DEEP;
    node->is_stored = true;
    r->outermost_store = MIN(r->outermost_store, buffer->block->depth);
    r->stored_nodes = MAX(r->stored_nodes, (size_t)value.node + 1);
}

static void write_cell(runner *r, const step *s) {
    const ir_node *buffer = s->node->operands[0];
    symbolic value = r->values[s->inputs[2]];
    if (buffer->op != IR_ALLOC) {
        if (s->op == IR_STORE)
            latent_graph_give_up(r->g, "the density is not a sum");
        value = symbolic_select(r->g, r->guard, value, (symbolic){0});
        if (value.node)
            LIST_PUSH_BLOCK(r->g->job, r->sorter->pending, value);
        return;
    }
    int64_t index = known_integer(r, r->values[s->inputs[1]]);
    if (s->op == IR_ACCUMULATE)
        value = symbolic_add(r->g, load(r, buffer->id, index), value);
    if ((uint64_t)index < r->buffers[buffer->id].size)
        store(r, buffer, (size_t)index, value);
}

static void run_kernel(runner *r, const ir_node *node) {
    job *job = r->g->job;
    symbolic_buffer *operands = JOB_BLOCK(job, symbolic_buffer, node->operand_count);
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *x = node->operands[i];
        operands[i] =
            ir_is_buffer(x) ? r->buffers[x->id] : (symbolic_buffer){&r->values[x->id], .size = 1};
        if (ir_writes_operand(node, i))
            operands[i].cells = JOB_ZEROED_BLOCK(job, symbolic, operands[i].size);
    }
    symbolic_kernel(r->g, r->engine, node->detail.kernel, operands);
    for (size_t i = 0; i < node->operand_count; i++) {
        if (!ir_writes_operand(node, i))
            continue;
        for (size_t k = 0; k < operands[i].size; k++)
            store(r, node->operands[i], k, operands[i].cells[k]);
        job_block_free(job, operands[i].cells);
    }
    job_block_free(job, operands);
}

static void run_steps(runner *r, const step_list *steps);

static void run_round(runner *r, const step *loop) {
    size_t lasting = r->g->nodes.count, first_term = r->sorter->pending.count;
    size_t stored_nodes = r->stored_nodes;
    int outermost = r->outermost_store;
    r->outermost_store = INT_MAX;
    job_poll(r->g->job);
    run_steps(r, loop->body);
    if (r->outermost_store < loop->node->body->depth)
        stored_nodes = r->stored_nodes;
    lasting = MAX(lasting, stored_nodes);
    if (r->sorter->pending.count > first_term &&
        term_sorter_flush(r->sorter, first_term, lasting)) {
        outermost = 0;
        stored_nodes = lasting;
    }
    latent_graph_truncate(r->g, lasting);
    r->outermost_store = MIN(outermost, r->outermost_store);
    r->stored_nodes = stored_nodes;
}

static void run_for(runner *r, const step *loop) {
    int64_t count = known_integer(r, r->values[loop->inputs[0]]);
    for (int64_t round = 0; round < count; round++) {
        r->values[loop->node->body->index->id].integer = round;
        run_round(r, loop);
    }
}

static void run_branch(runner *r, const step *branch) {
    symbolic condition = as_real(r->values[branch->inputs[0]], IR_BOOL), outer = r->guard;
    for (int side = 0; side < 2; side++) {
        if (side)
            condition = symbolic_apply(r->g, IR_NOT, (ir_detail){0}, &condition, 1);
        r->guard = symbolic_apply(r->g, IR_AND, (ir_detail){0}, (symbolic[]){outer, condition}, 2);
        if (!symbolic_is_zero(r->guard))
            run_steps(r, side ? branch->other : branch->body);
    }
    r->guard = outer;
}

static void run_other(runner *r, const step *s) {
    switch (s->op) {
    case IR_ALLOC: allocate(r, s->node); break;
    case IR_STORE:
    case IR_ACCUMULATE: write_cell(r, s); break;
    case IR_KERNEL: run_kernel(r, s->node); break;
    case IR_FOR: run_for(r, s); break;
    case IR_IF: run_branch(r, s); break;
    case IR_WHILE:
        while (known_integer(r, load(r, s->inputs[0], 0)))
            run_round(r, s);
        break;
    default: r->values[s->id] = apply(r, s->node);
    }
}

/* The commonest operations skip the general path. */
static void run_steps(runner *r, const step_list *steps) {
    symbolic *values = r->values;
    latent_graph_spend(r->g, steps->count + 1);
    for (size_t i = 0; i < steps->count; i++) {
        const step *s = &steps->items[i];
        symbolic a = values[s->inputs[0]], b = values[s->inputs[1]];
        if (s->op == IR_LOAD)
            values[s->id] = load(r, s->inputs[0], known_integer(r, b));
        else if (s->op == IR_ADD)
            values[s->id] = symbolic_add(r->g, a, b);
        else if (s->op == IR_MUL && !(symbolic_is_known(a) && symbolic_is_known(b)))
            values[s->id] = symbolic_multiply(r->g, a, b);
        else if (s->op == IR_IADD && symbolic_is_known(a) && symbolic_is_known(b))
            values[s->id] =
                (symbolic){.integer = (int64_t)((uint64_t)a.integer + (uint64_t)b.integer)};
        else
            run_other(r, s);
    }
}

void symbolic_run(term_sorter *sorter, const ir_function *density, const engine *engine,
                  const bool *is_hyper, size_t dimension) {
    latent_graph *g = sorter->g;
    runner r = {g,
                sorter,
                engine,
                relevance_find(g->job, density, is_hyper, dimension),
                .position = {JOB_BLOCK(g->job, symbolic, dimension), .size = dimension},
                .values = JOB_ARRAY(g->job, symbolic, density->node_count),
                .buffers = JOB_ARRAY(g->job, symbolic_buffer, density->node_count),
                .guard = symbolic_of(1, 0, 0)};
    int32_t unknown = 0;
    for (size_t i = 0; i < dimension; i++)
        r.position.cells[i] = is_hyper[i] ? symbolic_of(1, hyper_element(&g->factors, i), 0)
                                          : symbolic_of(1, 0, ++unknown);
    run_steps(&r, prepare(&r, density->body));
    term_sorter_flush(sorter, 0, g->nodes.count);
    for (size_t id = 0; id < density->node_count; id++)
        if (r.buffers[id].cells != r.position.cells)
            job_block_free(g->job, r.buffers[id].cells);
}
