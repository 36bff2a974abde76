/* The passes that run after differentiation, in this order. */
#pragma once

#include "compiler/passes/pass.h"

/* Marks the innermost loops whose rounds are independent as running in lanes. The body of such a
 * loop is straight-line, and no result depends on how many rounds are run at a time. */
pass lanes_mark;

/* In those loops, lets the logarithms that are only summed share one logarithm of their product. */
pass lanes_pool;

/* In the loops that stay scalar, keeps what one round leaves for the next in variables. */
pass lanes_carry;

/* Fuses multiplications into additions, if the processor has instructions for that. */
pass lanes_contract;

/* Notes on costly values the condition under which a select needs them. Nothing may follow it. */
pass lanes_demand;
