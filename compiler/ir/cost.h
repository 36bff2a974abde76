/* A static estimate of how long IR takes to run. */
#pragma once

#include "compiler/ir/ir.h"

/* In simple scalar operations of native code. It is good to a factor of a few. */
double ir_function_cost(const ir_program *program, const ir_function *function);

/* The rounds that all its loops run, for comparing forms of one program. */
double ir_function_rounds(const ir_function *function);

/* Whether a loop could run for a good part of a second, so that it has to look for interrupts. */
bool ir_may_run_long(const ir_node *loop);

/* Of a node and those inside it. */
double ir_node_cost(const ir_program *program, const ir_function *function, const ir_node *node);

/* Of one operation, in additions. */
int ir_operation_cost(const ir_node *node);

/* The line of the user's program that costs most in a function, and its share of the whole. */
span ir_costliest_line(job *job, const ir_program *program, const ir_function *function,
                       double *share);
