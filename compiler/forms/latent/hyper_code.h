/* Computes the factors that a form uses. */
#pragma once

#include "compiler/forms/latent/hyper_graph.h"

/* Adjacent nodes that differ only in their operands, which follow one another from the first's. No
 * node reads another of its run. A kernel's run is itself and its outputs. */
typedef struct {
    hyper_node first;
    size_t length;
} hyper_run;

typedef struct {
    const engine *engine; /* The model's, since a kernel may call its functions. */
    const hyper_run *runs;
    const symbolic *operands;
    const int32_t *results; /* The node of each factor. */
    size_t run_count, node_count, factor_count, scratch_size;
    double cost;
} hyper_code;

/* Keeps the nodes that the numbered factors need. */
hyper_code hyper_code_new(job *job, const hyper_graph *g, const engine *engine);
void hyper_code_run(const hyper_code *code, const double *position, double *factors,
                    double *scratch);

/* Runs a kernel on operands as hyper_kernel takes them, given the value of each factor. The room
 * has a place for each operand. */
void hyper_code_run_kernel(const engine *engine, const struct kernel_info *kernel,
                           const symbolic *operands, const double *values, double *outputs,
                           double *room);
