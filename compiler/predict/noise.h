/* Draws a loop's plain normal and uniform numbers ahead of it, all at once. That is quicker in
 * itself, and leaves a loop that can run as vector code. */
#pragma once

#include "compiler/ir/ir.h"

const ir_function *noise_draw_ahead(job *job, const ir_function *function);
