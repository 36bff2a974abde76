/* Kernels on symbolic values. */
#pragma once

#include "compiler/forms/latent/symbolic.h"

/* A buffer of the density, or one scalar operand of a kernel. */
typedef struct {
    symbolic *cells;
    const ir_scalar *data; /* In place of the cells. */
    size_t size;
} symbolic_buffer;

static inline symbolic symbolic_cell(const symbolic_buffer *buffer, size_t at) {
    return buffer->data ? (symbolic){.integer = buffer->data[at].integer} : buffer->cells[at];
}

/* Sets the cells of the operands that the kernel writes. Gives up unless it is a product or a
 * solution that can be written out, or reads no latent value. */
void symbolic_kernel(latent_graph *g, const engine *engine, const struct kernel_info *kernel,
                     const symbolic_buffer *operands);
