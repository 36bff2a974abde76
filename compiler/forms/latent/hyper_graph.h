/* The factors: functions of the hyperparameters alone, with a node for each distinct one. */
#pragma once

#include "base/hash.h"
#include "compiler/backend/engine/engine.h"
#include "runtime/model/latent_form.h"

/* number * factor * node, where the node is a function of the latent values (see symbolic.h).
 * Factor 0 and node 0 are the number 1. A known integer or boolean is held as one; any other is a
 * real. */
typedef struct {
    union {
        double number;
        int64_t integer;
    };
    int32_t factor, node;
} symbolic;

static inline bool symbolic_is_known(symbolic x) {
    return !(x.factor | x.node);
}

static inline symbolic symbolic_of(double number, int32_t factor, int32_t node) {
    return (symbolic){.number = number, .factor = factor, .node = node};
}

typedef struct {
    /* Also IR_ARGUMENT for an element of the position, and IR_NONE for a kernel's output. The
     * outputs follow their kernel. */
    ir_op op;
    uint32_t count : 31;
    uint32_t may_vanish : 1; /* It may be zero on a whole region, as a condition is. */
    size_t first;            /* Among the operands. For an output, it is the kernel. */
    ir_detail detail;
} hyper_node;

typedef struct {
    job *job;
    LIST(hyper_node) nodes;
    LIST(symbolic) operands;
    hash_table ids;
    int32_t *numbers; /* By node, its place among the form's factors, or 0. */
    size_t number_capacity;
    LIST(int32_t) numbered;
} hyper_graph;

hyper_graph hyper_graph_new(job *job);
int32_t hyper_element(hyper_graph *g, size_t element);
/* In IR_MUL, zero outweighs an infinity or a NaN, so that a condition can mask a factor. */
int32_t hyper_apply(hyper_graph *g, ir_op op, ir_detail detail, const symbolic *operands,
                    size_t count);
int32_t hyper_reciprocal(hyper_graph *g, int32_t factor);
int32_t hyper_multiply(hyper_graph *g, int32_t a, int32_t b);

static inline int32_t hyper_product(hyper_graph *g, int32_t a, int32_t b) {
    return a && b ? hyper_multiply(g, a, b) : a | b;
}

/* A kernel's operands are, for each letter of its signature, a scalar as a real, or a buffer's size
 * and then any cells that it reads. Returns the first of its outputs, which are NaN if it fails. */
int32_t hyper_kernel(hyper_graph *g, const struct kernel_info *kernel, const symbolic *operands,
                     size_t count, size_t output_count);

/* The factor's number in the form. Only the factors that have one are ever computed. */
int32_t hyper_number(hyper_graph *g, int32_t factor);
