#include "compiler/kernels/algebra/dense.h"

run_status kernel_matrix_product(machine *machine, const kernel_operand *operands) {
    (void)machine;
    int64_t m = operands[3].integer, k = operands[4].integer, n = operands[5].integer;
    dense_multiply(dense_of(operands[0].reals, m, n), 0, 1, dense_of(operands[1].reals, m, k),
                   dense_of(operands[2].reals, k, n));
    return RUN_OK;
}

run_status kernel_matrix_product_adjoint(machine *machine, const kernel_operand *operands,
                                         double *const *adjoints) {
    (void)machine;
    int64_t m = operands[3].integer, k = operands[4].integer, n = operands[5].integer;
    dense a = dense_of(operands[1].reals, m, k), b = dense_of(operands[2].reals, k, n);
    dense c_adjoint = dense_of(adjoints[0], m, n);
    dense_multiply(dense_of(adjoints[1], m, k), 1, 1, c_adjoint, dense_transpose(b));
    dense_multiply(dense_of(adjoints[2], k, n), 1, 1, dense_transpose(a), c_adjoint);
    return RUN_OK;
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
