/* Arithmetic on values that depend on the position. Numbers and factors stay outside a node
 * wherever they can, so that many rows share one factor. Unlike factors, equal nodes are not
 * merged, and those of a loop's round are given back once its terms have been taken.
 *
 * The latent values are taken to be finite, which settles the library's guards against infinities.
 * Any function here fails the job once the work has passed its budget. */
#pragma once

#include "compiler/forms/latent/hyper_graph.h"

typedef enum { DEGREE_CONSTANT, DEGREE_AFFINE, DEGREE_QUADRATIC, DEGREE_GENERAL } latent_degree;

/* An affine node that is the result of so many stores may be part of a long recurrence. */
enum { SYMBOLIC_DEEP = 8 };

/* Operands come before their users. IR_ARGUMENT is an unknown, and every other affine node is an
 * IR_ADD, which may have any number of operands. */
typedef struct {
    uint8_t op, degree;
    uint8_t special;   /* For IR_SPECIAL, its place in the graph's list. */
    uint8_t depth : 7; /* The most stores on a path to it, up to SYMBOLIC_DEEP. */
    uint8_t is_stored : 1;
    uint32_t first, count; /* Among the operands. */
    uint32_t mark;         /* For whoever is walking the graph. */
} latent_node;

/* Nodes 1 to unknown_count are the latent elements, in order. */
typedef struct {
    job *job;
    hyper_graph factors;
    size_t unknown_count;
    LIST(latent_node) nodes;
    LIST(symbolic) operands;
    LIST(const struct special_info *) specials;
    size_t steps; /* The operations of the density that have been run. */
} latent_graph;

latent_graph *latent_graph_new(job *job, size_t unknown_count);
_Noreturn void latent_graph_give_up(const latent_graph *g, const char *reason);
void latent_graph_spend(latent_graph *g, size_t steps);
int32_t latent_graph_add_unknown(latent_graph *g);
/* Gives back all but the first nodes. */
void latent_graph_truncate(latent_graph *g, size_t count);

static inline latent_degree symbolic_degree(const latent_graph *g, symbolic x) {
    return g->nodes.items[x.node].degree;
}

static inline const symbolic *latent_node_operands(const latent_graph *g, const latent_node *node) {
    return g->operands.items + node->first;
}

static inline bool latent_node_is_deep(const latent_node *node) {
    return node->is_stored && node->depth >= SYMBOLIC_DEEP;
}

static inline bool symbolic_is_zero(symbolic x) {
    return symbolic_is_known(x) && x.number == 0;
}

/* x times the number and the factor of another. */
static inline symbolic symbolic_scale(latent_graph *g, symbolic x, symbolic by) {
    double number = x.number * by.number;
    if (x.number == 0 || by.number == 0 || number == 0)
        return symbolic_of(0, 0, 0);
    return symbolic_of(number, hyper_product(&g->factors, x.factor, by.factor), x.node);
}

/* In these, every operand and result is a real, a known boolean too. */
symbolic symbolic_add(latent_graph *g, symbolic a, symbolic b);
symbolic symbolic_sum(latent_graph *g, const symbolic *parts, size_t count);
symbolic symbolic_multiply(latent_graph *g, symbolic a, symbolic b);
symbolic symbolic_select(latent_graph *g, symbolic condition, symbolic a, symbolic b);
symbolic symbolic_apply(latent_graph *g, ir_op op, ir_detail detail, const symbolic *x,
                        size_t count);
