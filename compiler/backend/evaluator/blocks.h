/* The evaluator's loops in lanes: each step runs on a whole block of rounds before the next. */
#pragma once

#include "compiler/backend/machine/machine_state.h"

typedef struct blocks_loop blocks_loop;

/* Gives the register that holds a value from outside the loop, or the one with zero for NULL. */
typedef uint32_t blocks_register_finder(void *context, const ir_node *node);

/* The numbers are as for lanes_plan_new. */
const blocks_loop *blocks_prepare(job *job, const ir_node *node, uint32_t *numbers,
                                  blocks_register_finder *find, void *context);

/* How many scalars of aligned memory the loop needs to work in. */
int64_t blocks_scratch_count(const blocks_loop *loop);

run_status blocks_run(const blocks_loop *loop, const kernel_operand *registers, ir_scalar *scratch,
                      machine *machine);
