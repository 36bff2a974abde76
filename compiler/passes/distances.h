/* Keeps a bounded value's exact distance from its bounds, where rounding would lose it. */
#pragma once

#include "compiler/ir/ir.h"

/* Removes every `near` from a function as it was lowered. With is_textbook, it adds no term that is
 * zero in real arithmetic. */
const ir_function *distances_apply(job *job, const ir_function *function, bool is_textbook);
