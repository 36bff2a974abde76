/* The eigenvalue, QR and singular value decompositions. The adjoints are those of Seeger and others
 * (arXiv 1710.08717) and, for singular values, Townsend (2016). */
#include "compiler/backend/kernels/algebra/dense.h"

#include <cblas.h>
#include <float.h>
#include <lapacke.h>
#include <math.h>

/* The size of the rounding error in sorted eigenvalues or singular values. */
static double resolution(const double *values, int count) {
    return count ? DBL_EPSILON * fmax(fabs(values[0]), fabs(values[count - 1])) : 0;
}

/* Vectors with tied values are defined only up to a rotation, so that rotation gets no
 * derivative. */
static double inverse_gap(double gap, double smallest) {
    return fabs(gap) > smallest ? 1 / gap : 0;
}

static double skew(dense a, int i, int j) {
    return *dense_at(a, i, j) - *dense_at(a, j, i);
}

run_status kernel_symmetric_eigen(machine *machine, const kernel_operand *operands) {
    int64_t n = operands[3].integer;
    dense vectors = dense_of(operands[0].reals, n, n), a = dense_of(operands[2].reals, n, n);
    if (!vector_is_finite(a.values, dense_size(a)))
        return dense_refuse_not_finite(machine);
    size_t real_count = 1 + (DENSE_WORK_PER_LINE + 2 * n) * n, integer_count = 3 + 5 * n;
    double *reals = kernel_reals(machine, real_count);
    lapack_int *integers = machine_scratch(machine, integer_count, sizeof *integers);
    if (!reals || !integers)
        return RUN_FATAL;
    dense_copy(vectors, a);
    return dense_require_converged(machine,
                                   LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, 'V', 'L', a.rows,
                                                       vectors.values, a.stride, operands[1].reals,
                                                       reals, real_count, integers, integer_count));
}

run_status kernel_symmetric_eigen_adjoint(machine *machine, const kernel_operand *operands,
                                          double *const *adjoints) {
    int64_t n = operands[3].integer;
    const double *values = operands[1].reals;
    dense vectors = dense_of(operands[0].reals, n, n), spare = dense_of(adjoints[0], n, n);
    dense core = dense_new(machine, n, n);
    if (!core.values)
        return RUN_FATAL;
    dense_multiply(core, 0, 1, dense_transpose(vectors), spare);
    double smallest = resolution(values, core.rows);
    for (int j = 0; j < n; j++) {
        *dense_at(core, j, j) = adjoints[1][j];
        for (int i = j + 1; i < n; i++)
            *dense_at(core, i, j) =
                0.5 * skew(core, i, j) * inverse_gap(values[j] - values[i], smallest);
    }
    dense_mirror_lower(core);
    dense_multiply(spare, 0, 1, vectors, core);
    dense_multiply(dense_of(adjoints[2], n, n), 1, 1, spare, dense_transpose(vectors));
    return RUN_OK;
}

run_status kernel_thin_qr(machine *machine, const kernel_operand *operands) {
    int m = operands[3].integer, n = operands[4].integer, k = MIN(m, n);
    dense q = dense_of(operands[0].reals, m, k), r = dense_of(operands[1].reals, k, n);
    dense packed = dense_new(machine, m, n), work = dense_new(machine, DENSE_WORK_PER_LINE, n + 1);
    double *scales = kernel_reals(machine, k);
    if (!packed.values || !work.values || !scales)
        return RUN_FATAL;
    dense_copy(packed, dense_of(operands[2].reals, m, n));
    LAPACKE_dgeqrf_work(LAPACK_COL_MAJOR, m, n, packed.values, packed.stride, scales, work.values,
                        dense_size(work));
    dense_copy(q, packed);
    LAPACKE_dorgqr_work(LAPACK_COL_MAJOR, m, k, k, q.values, q.stride, scales, work.values,
                        dense_size(work));
    for (int i = 0; i < k; i++) {
        double sign = *dense_at(packed, i, i) < 0 ? -1 : 1;
        cblas_dscal(m, sign, dense_at(q, 0, i), 1);
        for (int j = 0; j < n; j++)
            *dense_at(r, i, j) = j < i ? 0 : sign * *dense_at(packed, i, j);
    }
    return RUN_OK;
}

run_status kernel_thin_qr_adjoint(machine *machine, const kernel_operand *operands,
                                  double *const *adjoints) {
    int m = operands[3].integer, n = operands[4].integer, k = MIN(m, n);
    if (!adjoints[2] || k == 0)
        return RUN_OK;
    dense q = dense_of(operands[0].reals, m, k), r = dense_of(operands[1].reals, k, k);
    dense q_adjoint = dense_of(adjoints[0], m, k), r_adjoint = dense_of(adjoints[1], k, n);
    dense a = dense_of(operands[2].reals, m, n), a_adjoint = dense_of(adjoints[2], m, n);
    dense core = dense_new(machine, k, k);
    if (!core.values)
        return RUN_FATAL;
    /* In a wide matrix, the columns of R past the square are Q' times those of A. */
    dense extra_adjoint = dense_block(r_adjoint, 0, k, k, n - k);
    dense_multiply(q_adjoint, 1, 1, dense_block(a, 0, k, m, n - k), dense_transpose(extra_adjoint));
    dense_multiply(dense_block(a_adjoint, 0, k, m, n - k), 1, 1, q, extra_adjoint);

    dense_multiply(core, 0, 1, r, dense_transpose(dense_block(r_adjoint, 0, 0, k, k)));
    dense_multiply(core, 1, -1, dense_transpose(q_adjoint), q);
    dense_mirror_lower(core);
    dense_multiply(q_adjoint, 1, 1, q, core);
    cblas_dtrsm(CblasColMajor, CblasRight, CblasUpper, CblasTrans, CblasNonUnit, m, k, 1, r.values,
                r.stride, q_adjoint.values, q_adjoint.stride);
    dense_add(dense_block(a_adjoint, 0, 0, m, k), 1, q_adjoint);
    return RUN_OK;
}

run_status kernel_thin_svd(machine *machine, const kernel_operand *operands) {
    int m = operands[4].integer, n = operands[5].integer, k = MIN(m, n);
    dense a = dense_of(operands[3].reals, m, n), u = dense_of(operands[0].reals, m, k);
    if (!vector_is_finite(a.values, dense_size(a)))
        return dense_refuse_not_finite(machine);
    dense copy = dense_new(machine, m, n), v_rows = dense_new(machine, k, n);
    size_t work_count = 1 + (size_t)MAX(m, n) + (size_t)k * (k + DENSE_WORK_PER_LINE);
    double *work = kernel_reals(machine, work_count);
    if (!copy.values || !v_rows.values || !work)
        return RUN_FATAL;
    dense_copy(copy, a);
    lapack_int outcome = LAPACKE_dgesvd_work(LAPACK_COL_MAJOR, 'S', 'S', m, n, copy.values,
                                             copy.stride, operands[1].reals, u.values, u.stride,
                                             v_rows.values, v_rows.stride, work, work_count);
    dense_copy(dense_of(operands[2].reals, n, k), dense_transpose(v_rows));
    return dense_require_converged(machine, outcome);
}

run_status kernel_thin_svd_adjoint(machine *machine, const kernel_operand *operands,
                                   double *const *adjoints) {
    int m = operands[4].integer, n = operands[5].integer, k = MIN(m, n);
    const double *values = operands[1].reals;
    dense u = dense_of(operands[0].reals, m, k), u_adjoint = dense_of(adjoints[0], m, k);
    dense v = dense_of(operands[2].reals, n, k), v_adjoint = dense_of(adjoints[2], n, k);
    dense left = dense_new(machine, k, k), right = dense_new(machine, k, k);
    dense core = dense_new(machine, k, k), a_adjoint = dense_of(adjoints[3], m, n);
    if (!left.values || !right.values || !core.values)
        return RUN_FATAL;
    dense_multiply(left, 0, 1, dense_transpose(u), u_adjoint);
    dense_multiply(right, 0, 1, dense_transpose(v), v_adjoint);
    double smallest = resolution(values, k);
    for (int j = 0; j < k; j++) {
        double inverse = inverse_gap(values[j], smallest);
        for (int i = 0; i < k; i++)
            *dense_at(core, i, j) = (skew(left, i, j) * values[j] + skew(right, i, j) * values[i]) *
                                        inverse_gap(values[j] - values[i], smallest) *
                                        inverse_gap(values[j] + values[i], smallest) -
                                    *dense_at(left, i, j) * inverse -
                                    *dense_at(right, j, i) * inverse_gap(values[i], smallest);
        *dense_at(core, j, j) += adjoints[1][j];
        cblas_dscal(m, inverse, dense_at(u_adjoint, 0, j), 1);
        cblas_dscal(n, inverse, dense_at(v_adjoint, 0, j), 1);
    }
    dense_multiply(u_adjoint, 1, 1, u, core);
    dense_multiply(a_adjoint, 1, 1, u_adjoint, dense_transpose(v));
    dense_multiply(a_adjoint, 1, 1, u, dense_transpose(v_adjoint));
    return RUN_OK;
}
