/* Draws a loop's random numbers ahead of it, all at once, after a loop that finds their arguments.
 * That is quicker in itself, and leaves loops that can run as vector code. */
#pragma once

#include "compiler/ir/ir.h"

const ir_function *noise_draw_ahead(job *job, const ir_function *function);
