/* Keeping a build short. Both engines give the same bits, so whatever would cost more to build than
 * it is worth can be left to the evaluator: a whole function, or a loop in lanes. */
#pragma once

#include "compiler/ir/ir.h"

typedef struct {
    const ir_function *function; /* NULL if it is left to the evaluator. */
    bool *is_delegated;          /* By node id: the loops in lanes that the evaluator runs. */
} budgeted_function;

/* Returns an entry for each routine. */
const budgeted_function *budget_choose(job *job, const ir_program *program);

/* The time that a C compiler spends on a node and those inside it, in scalar operations. */
double budget_cost(const budgeted_function *function, const ir_node *node);
