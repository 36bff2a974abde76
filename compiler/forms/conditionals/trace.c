#include "compiler/forms/conditionals/trace.h"

#include "compiler/forms/discrete/ranges.h"
#include "compiler/ir/usage.h"

#include <math.h>
#include <string.h>

/* For a loop's count or an index that depends on parameters. */
enum { MOST_POSSIBILITIES = 1 << 14, MOST_CELLS = 1 << 24 };

typedef struct {
    node_id *cells;
    size_t size;
} buffer;

typedef struct {
    graph *g;
    const ir_function *function;
    size_t first_discrete;
    node_id *values; /* By IR node, as are the buffers. */
    buffer *buffers;
    node_id guard; /* Whether the present block runs. Both sides of a branch are traced. */
    node_id *sums; /* The first elements of the output, which are kept apart from the terms. */
    size_t sum_count;
} graph_tracer;

static _Noreturn void give_up(const graph_tracer *t) {
    job_fail(t->g->job, "the course of the program depends on parameters");
}

static node_id scalar(graph *g, ir_type type, ir_scalar value) {
    return graph_constant(g, type == IR_REAL ? value.real : (double)value.integer);
}

static node_id value_of(const graph_tracer *t, const ir_node *node) {
    return ir_is_constant(node) ? scalar(t->g, node->type, node->detail.constant)
                                : t->values[node->id];
}

static node_id unknown_function(graph *g, node_id inputs, node_id another) {
    bool is_idle = graph_is_constant(g, another) && !g->names_kernels;
    return is_idle ? inputs : graph_binary(g, IR_KERNEL, inputs, another);
}

static node_id named_function(graph *g, const char *name, node_id input) {
    node_id result = graph_unary(g, IR_KERNEL, input);
    for (; g->names_kernels && *name; name++)
        result = unknown_function(g, result, graph_constant(g, *name));
    return result;
}

static node_id trace_pure(const graph_tracer *t, const ir_node *node) {
    graph *g = t->g;
    ir_op op = ir_real_form(node->op);
    if (op == IR_TO_REAL || op == IR_DETACH || op == IR_SLOPE)
        return value_of(t, node->operands[0]);
    if (op == IR_IADD_FITS || op == IR_ISUB_FITS || op == IR_IMUL_FITS)
        return g->one;
    node_id x[GRAPH_MOST_OPERANDS] = {0};
    if (node->operand_count > GRAPH_MOST_OPERANDS) {
        x[0] = named_function(g, node->detail.special->name, g->zero);
        for (size_t i = 0; i < node->operand_count; i++)
            x[0] = unknown_function(g, x[0], value_of(t, node->operands[i]));
        return x[0];
    }
    for (size_t i = 0; i < node->operand_count; i++)
        x[i] = value_of(t, node->operands[i]);
    if (op == IR_FMA)
        return graph_binary(g, IR_ADD, graph_binary(g, IR_MUL, x[0], x[1]), x[2]);
    return graph_apply(g, op, node->detail, x, node->operand_count);
}

static size_t size_of(const graph_tracer *t, const ir_node *source) {
    return source->op == IR_ALLOC ? t->buffers[source->id].size
                                  : (size_t)MAX(ir_buffer_size(t->function, source), 0);
}

/* An index out of range has failed a check, or is in a branch that is not taken. */
static node_id cell_of(const graph_tracer *t, const ir_node *source, double index) {
    if (!(index >= 0 && index < (double)size_of(t, source)))
        return t->g->zero;
    size_t at = (size_t)index;
    if (source->op == IR_DATA)
        return scalar(t->g, source->type, source->detail.data->values[at]);
    if (source->op == IR_ALLOC)
        return t->buffers[source->id].cells[at];
    return (node_id)(is_discrete_argument(source) ? t->first_discrete + at : at);
}

/* The cell at start + stride * core. */
typedef struct {
    const ir_node *source;
    node_id core;
    double start, stride;
} address;

static node_id choose_cell(const graph_tracer *t, const address *a, double low, double high) {
    if (low >= high)
        return cell_of(t, a->source, a->start + a->stride * low);
    double middle = floor((low + high) / 2);
    node_id lower = choose_cell(t, a, low, middle), upper = choose_cell(t, a, middle + 1, high);
    node_id is_lower = graph_binary(t->g, IR_LE, a->core, graph_constant(t->g, middle));
    return graph_select(t->g, is_lower, lower, upper);
}

/* Constants are peeled off the index, so that loads from one row select on the same conditions. */
static node_id load(const graph_tracer *t, address a) {
    graph *g = t->g;
    graph_node core = g->nodes[a.core];
    if (core.op == IR_CONSTANT)
        return cell_of(t, a.source, a.start + a.stride * graph_value(g, a.core));
    for (int side = 0; side < 2 && (core.op == IR_ADD || core.op == IR_MUL); side++) {
        if (!graph_is_constant(g, core.operands[side]))
            continue;
        double scaled = a.stride * graph_value(g, core.operands[side]);
        return load(t, (address){a.source, core.operands[!side],
                                 core.op == IR_ADD ? a.start + scaled : a.start,
                                 core.op == IR_ADD ? a.stride : scaled});
    }
    double first = -a.start / a.stride,
           last = first + (double)(size_of(t, a.source) - 1) / a.stride;
    double low = fmax(core.range.low, floor(fmin(first, last)));
    double high = fmin(core.range.high, ceil(fmax(first, last)));
    if (!(high - low < MOST_POSSIBILITIES))
        give_up(t);
    return choose_cell(t, &a, low, high);
}

static void write_cells(graph_tracer *t, const ir_node *node) {
    graph *g = t->g;
    const buffer *target = &t->buffers[node->operands[0]->id];
    node_id index = value_of(t, node->operands[1]), value = value_of(t, node->operands[2]);
    interval range = g->nodes[index].range;
    double low = fmax(range.low, 0), high = fmin(range.high, (double)target->size - 1);
    for (size_t at = low <= high ? (size_t)low : target->size; (double)at <= high; at++) {
        node_id is_here = low == high && graph_is_constant(g, index)
                              ? g->one
                              : graph_binary(g, IR_EQ, index, graph_constant(g, (double)at));
        node_id happens = graph_binary(g, IR_AND, t->guard, is_here), old = target->cells[at];
        target->cells[at] =
            node->op == IR_STORE
                ? graph_select(g, happens, value, old)
                : graph_binary(g, IR_ADD, old, graph_select(g, happens, value, g->zero));
    }
}

static void allocate(graph_tracer *t, const ir_node *node) {
    graph *g = t->g;
    /* This may add a node, which moves the others. */
    node_id count = value_of(t, node->operands[0]);
    double size = fmax(g->nodes[count].range.high, 1);
    if (size > MOST_CELLS)
        give_up(t);
    buffer *made = &t->buffers[node->id];
    if (made->size != (size_t)size)
        made->cells = job_block_resize(g->job, made->cells, (size_t)size, sizeof(node_id));
    made->size = (size_t)size;
    graph_spend(g, made->size);
    node_id fill = scalar(g, node->type, ir_fill_value(node));
    for (size_t i = 0; i < made->size; i++)
        made->cells[i] = fill;
}

static void add_term(const graph_tracer *t, node_id term) {
    graph_add_term(t->g, graph_select(t->g, t->guard, term, t->g->zero));
}

static void add_to_output(const graph_tracer *t, node_id index, node_id value) {
    graph *g = t->g;
    if (!graph_is_constant(g, index))
        give_up(t);
    size_t at = (size_t)graph_value(g, index);
    if (at < t->sum_count)
        t->sums[at] =
            graph_binary(g, IR_ADD, t->sums[at], graph_select(g, t->guard, value, g->zero));
    else
        add_term(t, value);
}

static bool trace_product(graph_tracer *t, const ir_node *node) {
    graph *g = t->g;
    ir_node *const *x = node->operands;
    if (!ir_is_matrix_product(node) || t->guard != g->one || !ir_is_constant(x[3]) ||
        !ir_is_constant(x[4]) || !ir_is_constant(x[5]))
        return false;
    int64_t rows = x[3]->low, inner = x[4]->low, columns = x[5]->low;
    for (int64_t cell = 0; cell < rows * columns; cell++) {
        node_id sum = g->zero;
        for (int64_t k = 0, row = cell % rows, column = cell / rows; k < inner; k++) {
            node_id left = cell_of(t, x[1], (double)(k * rows + row));
            node_id right = cell_of(t, x[2], (double)(column * inner + k));
            sum = graph_binary(g, IR_ADD, sum, graph_binary(g, IR_MUL, left, right));
        }
        t->buffers[x[0]->id].cells[cell] = sum;
    }
    return true;
}

static node_id kernel_inputs(const graph_tracer *t, const ir_node *node) {
    graph *g = t->g;
    node_id result = named_function(g, node->detail.kernel->name, t->guard);
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        bool is_read = ir_is_buffer(operand) && !ir_writes_operand(node, i);
        if (!g->names_kernels && ir_is_leaf(operand) && operand->op != IR_ARGUMENT)
            continue;
        for (size_t at = 0; is_read && at < size_of(t, operand); at++)
            result = unknown_function(g, result, cell_of(t, operand, (double)at));
        if (operand->op == IR_FUNCTION)
            result = unknown_function(g, result, graph_constant(g, (double)operand->detail.number));
        else if (!ir_is_buffer(operand))
            result = unknown_function(g, result, value_of(t, operand));
    }
    return result;
}

/* A kernel may reject, so it is a term of its own. */
static void trace_kernel(graph_tracer *t, const ir_node *node) {
    graph *g = t->g;
    if (node->detail.kernel->has_effects)
        give_up(t);
    node_id result = kernel_inputs(t, node);
    for (size_t i = 0, written = 0; i < node->operand_count; i++) {
        const buffer *output = &t->buffers[node->operands[i]->id];
        for (size_t at = 0; ir_writes_operand(node, i) && at < output->size; at++) {
            node_id cell = graph_binary(g, IR_KERNEL, result, graph_constant(g, (double)written++));
            output->cells[at] = graph_select(g, t->guard, cell, output->cells[at]);
        }
    }
    add_term(t, result);
}

static void trace_block(graph_tracer *t, const ir_block *block, node_id condition);

static void trace_for(graph_tracer *t, const ir_node *node) {
    graph *g = t->g;
    node_id count = value_of(t, node->operands[0]);
    double most = g->nodes[count].range.high;
    if (!graph_is_constant(g, count) && most > MOST_POSSIBILITIES)
        give_up(t);
    for (int64_t round = 0; (double)round < most; round++) {
        node_id index = t->values[node->body->index->id] = graph_constant(g, (double)round);
        trace_block(t, node->body, graph_binary(g, IR_LT, index, count));
    }
}

static void trace_while(graph_tracer *t, const ir_node *node) {
    for (node_id flag; (flag = cell_of(t, node->operands[0], 0)) != t->g->zero;) {
        if (!graph_is_constant(t->g, flag))
            give_up(t);
        trace_block(t, node->body, t->g->one);
    }
}

static void trace_node(graph_tracer *t, const ir_node *node) {
    graph *g = t->g;
    ir_node *const *x = node->operands;
    switch (node->op) {
    case IR_ALLOC: allocate(t, node); break;
    case IR_LOAD: t->values[node->id] = load(t, (address){x[0], value_of(t, x[1]), 0, 1}); break;
    case IR_STORE:
    case IR_ACCUMULATE:
        if (x[0]->op == IR_ALLOC)
            write_cells(t, node);
        else
            add_to_output(t, value_of(t, x[1]), value_of(t, x[2]));
        break;
    case IR_CHECK: {
        double failure = node->detail.message->failure == RUN_FATAL ? INFINITY : -INFINITY;
        if (value_of(t, x[0]) != g->one)
            add_term(t, graph_select(g, value_of(t, x[0]), g->zero, graph_constant(g, failure)));
        break;
    }
    case IR_KERNEL:
        if (!trace_product(t, node))
            trace_kernel(t, node);
        break;
    case IR_FOR: trace_for(t, node); break;
    case IR_WHILE: trace_while(t, node); break;
    case IR_IF:
        trace_block(t, node->body, value_of(t, x[0]));
        trace_block(t, node->other, graph_unary(g, IR_NOT, value_of(t, x[0])));
        break;
    case IR_PRINT: break;
    default:
        if (!ir_is_pure(node))
            give_up(t);
        t->values[node->id] = trace_pure(t, node);
    }
}

static void trace_block(graph_tracer *t, const ir_block *block, node_id condition) {
    node_id outer = t->guard;
    t->guard = graph_binary(t->g, IR_AND, outer, condition);
    graph_spend(t->g, block->nodes.count);
    if (t->guard != t->g->zero)
        IR_EACH (node, block)
            trace_node(t, node);
    t->guard = outer;
}

static const node_id *trace(graph *g, const ir_function *function, size_t first_discrete,
                            size_t sum_count) {
    graph_tracer t = {.g = g,
                      .function = function,
                      .first_discrete = first_discrete,
                      .values = JOB_ARRAY(g->job, node_id, function->node_count),
                      .buffers = JOB_ARRAY(g->job, buffer, function->node_count),
                      .guard = g->one,
                      .sums = JOB_ARRAY(g->job, node_id, sum_count),
                      .sum_count = sum_count};
    for (size_t i = 0; i < sum_count; i++)
        t.sums[i] = g->zero;
    trace_block(&t, function->body, g->one);
    for (size_t i = 0; i < sum_count; i++)
        g->nodes[t.sums[i]].is_linked = true;
    graph_link(g);
    return t.sums;
}

void trace_density(graph *g, const ir_function *density, size_t first_discrete) {
    trace(g, density, first_discrete, 0);
}

const node_id *trace_sums(graph *g, const ir_function *function, size_t count) {
    return trace(g, function, 0, count);
}
