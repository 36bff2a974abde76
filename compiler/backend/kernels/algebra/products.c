/* Matrix products and Gram matrices by BLAS. For C = A B, the adjoints are C' B^T and A^T C'. */
#include "compiler/backend/engine/thread_pool.h"
#include "compiler/backend/kernels/algebra/dense.h"

enum { TALL_RATIO = 16, ROWS_WORTH_A_CALL = 32 };

/* C = A B, or its adjoint. A tall product is cut into blocks of rows, for threads to share. */
typedef struct {
    dense c, a, b; /* For the adjoint, c is that of the product. */
    dense a_adjoint, b_adjoint;
    thread_pool_blocks blocks;
} matrix_product;

static matrix_product product_of(const kernel_operand *operands, double *c) {
    int64_t m = operands[3].integer, k = operands[4].integer, n = operands[5].integer;
    double cost = 2 * (double)m * (double)k * (double)n;
    /* BLAS reuses what it loads only across many rows, so a square product stays whole. */
    bool is_tall = m >= TALL_RATIO * MAX(k, n);
    return (matrix_product){
        dense_of(c, m, n), dense_of(operands[1].reals, m, k), dense_of(operands[2].reals, k, n),
        .blocks = thread_pool_cut(m, is_tall ? cost : 0, k * n * ROWS_WORTH_A_CALL)};
}

static dense rows_in(const matrix_product *p, dense a, int64_t block) {
    int64_t first = block * p->blocks.length, count = MIN(p->blocks.length, a.rows - first);
    return a.values ? dense_block(a, (int)first, 0, (int)count, a.columns) : a;
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is a thread_pool_task.
static run_status multiply_rows(machine *worker, const void *context, int64_t block, double *sums) {
    (void)worker, (void)sums;
    const matrix_product *p = context;
    dense_multiply(rows_in(p, p->c, block), 0, 1, rows_in(p, p->a, block), p->b);
    return RUN_OK;
}

static run_status reverse_rows(machine *worker, const void *context, int64_t block, double *sums) {
    (void)worker;
    const matrix_product *p = context;
    dense c_adjoint = rows_in(p, p->c, block);
    dense_multiply(rows_in(p, p->a_adjoint, block), 1, 1, c_adjoint, dense_transpose(p->b));
    dense_multiply(dense_of(p->b_adjoint.values ? sums : NULL, p->b.rows, p->b.columns), 1, 1,
                   dense_transpose(rows_in(p, p->a, block)), c_adjoint);
    return RUN_OK;
}

run_status kernel_matrix_product(machine *machine, const kernel_operand *operands) {
    matrix_product p = product_of(operands, operands[0].reals);
    if (p.blocks.count == 1)
        return multiply_rows(machine, &p, 0, NULL);
    double *totals;
    return thread_pool_run(machine, &(thread_pool_work){multiply_rows, &p, p.blocks.count, 0},
                           &totals);
}

run_status kernel_matrix_product_adjoint(machine *machine, const kernel_operand *operands,
                                         double *const *adjoints) {
    matrix_product p = product_of(operands, adjoints[0]);
    p.a_adjoint = dense_of(adjoints[1], p.a.rows, p.a.columns);
    p.b_adjoint = dense_of(adjoints[2], p.b.rows, p.b.columns);
    if (p.blocks.count == 1)
        return reverse_rows(machine, &p, 0, adjoints[2]);
    thread_pool_work work = {reverse_rows, &p, p.blocks.count, (int64_t)dense_size(p.b)};
    double *totals;
    run_status status = thread_pool_run(machine, &work, &totals);
    if (status == RUN_OK)
        dense_add(p.b_adjoint, 1, dense_of(totals, p.b.rows, p.b.columns));
    return status;
}

run_status kernel_gram(machine *machine, const kernel_operand *operands) {
    (void)machine;
    dense a = dense_of(operands[1].reals, operands[2].integer, operands[3].integer);
    dense left = operands[4].integer ? dense_transpose(a) : a;
    dense gram = dense_of(operands[0].reals, left.rows, left.rows);
    dense_square(gram, 0, 1, left);
    dense_mirror_lower(gram);
    return RUN_OK;
}

run_status kernel_gram_adjoint(machine *machine, const kernel_operand *operands,
                               double *const *adjoints) {
    (void)machine;
    dense a = dense_of(operands[1].reals, operands[2].integer, operands[3].integer);
    dense a_adjoint = dense_of(adjoints[1], a.rows, a.columns);
    bool is_of_columns = operands[4].integer;
    int size = is_of_columns ? a.columns : a.rows;
    dense both = dense_of(adjoints[0], size, size);
    for (int j = 0; j < size; j++)
        for (int i = j; i < size; i++)
            *dense_at(both, i, j) += *dense_at(both, j, i);
    dense_mirror_lower(both);
    dense_multiply(a_adjoint, 1, 1, is_of_columns ? a : both, is_of_columns ? both : a);
    return RUN_OK;
}
