/* A matrix product is written out. A solution is a product with the inverse, which takes a factor
 * for each of its cells where substitution would take one for each path. Any other kernel must read
 * only hyperparameters, and its outputs are factors. */
#include "compiler/forms/latent/symbolic_kernels.h"

#include "compiler/backend/kernels/kernel.h"
#include "compiler/forms/latent/hyper_code.h"

#include <string.h>

/* A product of factors with fewer multiplications is written out too, which keeps its zeros. */
enum { SMALL_PRODUCT = 1 << 12 };

typedef struct {
    const symbolic_buffer *buffer;
    size_t row_stride, column_stride;
} matrix_view;

static size_t size_at(const symbolic_buffer *operands, size_t position) {
    return (size_t)MAX(operands[position].cells->integer, 0);
}

static bool is_latent(const symbolic_buffer *buffer) {
    for (size_t i = 0; !buffer->data && i < buffer->size; i++)
        if (buffer->cells[i].node)
            return true;
    return false;
}

static void require_cells(const latent_graph *g, const symbolic_buffer *buffer, size_t rows,
                          size_t columns) {
    if ((double)rows * (double)columns > (double)buffer->size)
        latent_graph_give_up(g, "a matrix is of the wrong size");
}

static void multiply(latent_graph *g, const symbolic_buffer *out, matrix_view a, matrix_view b,
                     size_t rows, size_t inner, size_t columns) {
    require_cells(g, out, rows, columns);
    require_cells(g, a.buffer, rows, inner);
    require_cells(g, b.buffer, inner, columns);
    symbolic *parts = JOB_BLOCK(g->job, symbolic, inner);
    for (size_t j = 0; j < columns; j++)
        for (size_t i = 0; i < rows; i++) {
            latent_graph_spend(g, inner);
            size_t count = 0;
            for (size_t k = 0; k < inner; k++) {
                symbolic left = symbolic_cell(a.buffer, i * a.row_stride + k * a.column_stride);
                if (symbolic_is_zero(left))
                    continue;
                symbolic right = symbolic_cell(b.buffer, k * b.row_stride + j * b.column_stride);
                parts[count] = symbolic_multiply(g, left, right);
                count += !symbolic_is_zero(parts[count]);
            }
            out->cells[j * rows + i] = symbolic_sum(g, parts, count);
        }
    job_block_free(g->job, parts);
}

static void run_on_factors(latent_graph *g, const engine *engine, const kernel_info *kernel,
                           const symbolic_buffer *operands) {
    LIST(symbolic) inputs = {0};
    size_t output_count = 0;
    bool is_known = true;
    for (size_t i = 0; kernel->signature[i]; i++) {
        char letter = kernel->signature[i];
        if (strchr("bBoO", letter))
            LIST_PUSH_BLOCK(g->job, inputs, symbolic_of((double)operands[i].size, 0, 0));
        latent_graph_spend(g, operands[i].size);
        output_count += kernel_writes(letter) ? operands[i].size : 0;
        for (size_t k = 0; !kernel_writes(letter) && k < operands[i].size; k++) {
            symbolic x = symbolic_cell(&operands[i], k);
            if (x.node)
                latent_graph_give_up(g, "a kernel is not linear in the latent values");
            if (!x.factor && letter != 'b' && letter != 'r')
                x.number = (double)x.integer;
            is_known &= !x.factor;
            LIST_PUSH_BLOCK(g->job, inputs, x);
        }
    }
    double *known = is_known ? JOB_BLOCK(g->job, double, output_count + inputs.count) : NULL;
    int32_t first = 0;
    if (known)
        hyper_code_run_kernel(engine, kernel, inputs.items, &(double){1}, known,
                              known + output_count);
    else
        first = hyper_kernel(&g->factors, kernel, inputs.items, inputs.count, output_count);
    for (size_t i = 0, next = 0; kernel->signature[i]; i++)
        for (size_t k = 0; kernel_writes(kernel->signature[i]) && k < operands[i].size; k++) {
            symbolic *cell = &operands[i].cells[k];
            *cell = known ? symbolic_of(known[next++], 0, 0) : symbolic_of(1, first++, 0);
            if (known && kernel->signature[i] == 'O')
                cell->integer = isfinite(cell->number) ? (int64_t)cell->number : 0;
        }
    job_block_free(g->job, known);
    job_block_free(g->job, inputs.items);
}

static void zero_triangle(symbolic *cells, size_t n, bool is_upper) {
    for (size_t j = 0; j < n; j++)
        for (size_t i = 0; i < j; i++)
            cells[is_upper ? j * n + i : i * n + j] = symbolic_of(0, 0, 0);
}

/* The right-hand side is at this position, and the order and the count of its columns follow. */
static void solve(latent_graph *g, const engine *engine, const kernel_info *kernel,
                  const symbolic_buffer *operands, size_t right) {
    size_t n = size_at(operands, right + 1);
    require_cells(g, &operands[right - 1], n, n);
    symbolic_buffer *inverting =
        job_copy(g->job, operands, strlen(kernel->signature), sizeof *operands);
    inverting[0] = (symbolic_buffer){JOB_BLOCK(g->job, symbolic, n * n), .size = n * n};
    inverting[right] = (symbolic_buffer){JOB_ZEROED_BLOCK(g->job, symbolic, n * n), .size = n * n};
    inverting[right + 2] = operands[right + 1];
    for (size_t i = 0; i < n; i++)
        inverting[right].cells[i * n + i].number = 1;
    run_on_factors(g, engine, kernel, inverting);
    if (kernel == kernel_find("triangular_solve"))
        zero_triangle(inverting[0].cells, n, !size_at(operands, right + 3));
    multiply(g, operands, (matrix_view){inverting, 1, n}, (matrix_view){&operands[right], 1, n}, n,
             n, size_at(operands, right + 2));
    job_block_free(g->job, inverting[0].cells);
    job_block_free(g->job, inverting[right].cells);
}

static bool write_out_product(latent_graph *g, const symbolic_buffer *x) {
    size_t m = size_at(x, 3), k = size_at(x, 4), n = size_at(x, 5);
    if ((double)m * (double)k * (double)n > SMALL_PRODUCT && !is_latent(&x[1]) && !is_latent(&x[2]))
        return false;
    multiply(g, x, (matrix_view){&x[1], 1, m}, (matrix_view){&x[2], 1, k}, m, k, n);
    return true;
}

static void write_out_gram(latent_graph *g, const symbolic_buffer *x) {
    size_t m = size_at(x, 2), n = size_at(x, 3);
    matrix_view plain = {&x[1], 1, m}, transposed = {&x[1], m, 1};
    if (size_at(x, 4))
        multiply(g, x, transposed, plain, n, m, n);
    else
        multiply(g, x, plain, transposed, m, n, m);
}

void symbolic_kernel(latent_graph *g, const engine *engine, const struct kernel_info *kernel,
                     const symbolic_buffer *operands) {
    for (size_t i = 0; kernel->signature[i]; i++)
        if (kernel->has_effects || kernel->signature[i] == 'a' ||
            (kernel->signature[i] == 'i' && !symbolic_is_known(*operands[i].cells)))
            latent_graph_give_up(g, "the course of a kernel depends on parameters");
    if (kernel == kernel_find("matrix_product") && write_out_product(g, operands))
        return;
    if (kernel == kernel_find("gram") && is_latent(&operands[1]))
        write_out_gram(g, operands);
    else if (kernel == kernel_find("triangular_solve") && is_latent(&operands[2]))
        solve(g, engine, kernel, operands, 2);
    else if (kernel == kernel_find("general_solve") && is_latent(&operands[4]))
        solve(g, engine, kernel, operands, 4);
    else
        run_on_factors(g, engine, kernel, operands);
    if (kernel == kernel_find("cholesky")) {
        require_cells(g, operands, size_at(operands, 2), size_at(operands, 2));
        zero_triangle(operands[0].cells, size_at(operands, 2), true);
    }
}
