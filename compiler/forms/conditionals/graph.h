/* A density with its loops run and its data filled in: one node for each distinct scalar. Integers
 * and booleans are reals here. Ranges are those of real arithmetic, which neither overflows nor
 * underflows; they settle the guards that the library puts around its formulas. */
#pragma once

#include "base/hash.h"
#include "compiler/backend/special/special.h"
#include "compiler/ir/ir.h"
#include "runtime/model/conditionals.h"

enum { GRAPH_MOST_OPERANDS = 4 };

/* Operands come before their users. The first nodes are the state's elements. */
typedef uint32_t node_id;
typedef LIST(node_id) node_ids;

typedef struct {
    /* Also IR_ARGUMENT for an element, and IR_KERNEL for any unknown function of its operands. */
    ir_op op;
    uint8_t count;
    bool is_opaque;     /* It needs a kernel's result. */
    bool is_continuous; /* It depends on a continuous element. */
    bool is_linked;     /* A term needs it. */
    uint16_t branches;  /* Of a tree of selects on discrete values; otherwise 1. */
    union {
        node_id operands[GRAPH_MOST_OPERANDS];
        double low_parts[2]; /* For a constant, 0 and then the low part of its wide value. */
    };
    ir_detail detail;
    interval range;  /* The whole line if it may be NaN. */
    uint32_t stamp;  /* The last focus that it depended on. */
    uint32_t weight; /* How many times it is added to the density. */
} graph_node;

typedef struct {
    job *job;
    graph_node *nodes;
    size_t count, capacity;
    hash_table ids;
    size_t steps;
    size_t most_steps; /* Zero for the usual budget. */
    node_id zero, one;
    /* Whether unknown functions take their names and constant inputs as operands too, so that two
     * of them are one node only if they are equal. */
    bool names_kernels;
    bool
        is_wide; /* While set, new constants keep their low parts, as do their sums and products. */
    uint32_t *first_user, stamp;
    node_id *users;
    size_t focus_size;
    node_ids focused,
        terms; /* The linked nodes that depend on the focus, and the terms of those. */
} graph;

/* Any function of this module fails the job once the graph has cost too much time or memory. */
graph *graph_new(job *job, const interval *ranges, size_t count, size_t first_discrete);
void graph_spend(graph *g, size_t steps);

node_id graph_constant(graph *g, double value);
node_id graph_wide_constant(graph *g, wide exact);
/* Takes as many operands as the operation does. */
node_id graph_apply(graph *g, ir_op op, ir_detail detail, const node_id *operands, size_t count);
node_id graph_unary(graph *g, ir_op op, node_id x);
node_id graph_binary(graph *g, ir_op op, node_id x, node_id y);
node_id graph_select(graph *g, node_id condition, node_id then, node_id otherwise);

/* log(inv_logit(x)), in the one form that every spelling of it takes. */
node_id graph_log_share(graph *g, node_id x);

/* Declares that so many elements sum to 1. */
void graph_note_simplex(graph *g, node_id first, size_t count);
void graph_add_term(graph *g, node_id term);

/* Ends the terms. From then on, graph_focus can find what depends on some elements. */
void graph_link(graph *g);
void graph_focus(graph *g, const size_t *elements, size_t count);
/* The same for one element. Returns false, with the focus unfinished, if more nodes depend on it.
 */
bool graph_focus_within(graph *g, size_t element, size_t most_nodes);
/* For a linked node, or one built from such nodes in a few steps. */
bool graph_varies(const graph *g, node_id id);

/* The value of an operation. */
double graph_evaluate(ir_op op, ir_detail detail, const double *operands, size_t count);

static inline bool graph_is_constant(const graph *g, node_id id) {
    return g->nodes[id].op == IR_CONSTANT;
}

static inline bool graph_calls(const graph_node *node, double (*special)(const double *)) {
    return node->op == IR_SPECIAL && node->detail.special->pure == special;
}

static inline double graph_value(const graph *g, node_id id) {
    return g->nodes[id].detail.constant.real;
}

static inline wide graph_wide_value(const graph *g, node_id id) {
    return (wide){graph_value(g, id), g->nodes[id].low_parts[1]};
}

static inline bool graph_is_finite(const graph *g, node_id id) {
    return g->nodes[id].range.low >= -STATE_HUGE && g->nodes[id].range.high <= STATE_HUGE;
}

static inline bool graph_is_positive(const graph *g, node_id id) {
    return g->nodes[id].range.low > 0;
}

/* Puts each node after its operands, which always have lower ids. */
void graph_sort(node_ids ids);
