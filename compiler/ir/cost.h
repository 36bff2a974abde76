/* A guess at how long IR takes to run, from its text alone. */
#pragma once

#include "compiler/ir/ir.h"

/* In simple scalar operations of native code. It is good to a factor of a few. */
double ir_function_cost(const ir_program *program, const ir_function *function);
