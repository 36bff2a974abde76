/* Kernels that move a whole buffer onto the tape, and back off it. Each takes the buffer and its
 * size, and leaves the tape as a push or a pop of each element would. */
#pragma once

#include "compiler/ir/ir.h"
#include "compiler/ir/primitives.h"

const kernel_info *saving_push(ir_type type);
const kernel_info *saving_pop(ir_type type);
