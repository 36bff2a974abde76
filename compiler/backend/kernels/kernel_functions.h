/* The functions behind the rows of kernels.def. */
#pragma once

#include "base/vector.h"
#include "compiler/backend/kernels/kernel.h"

typedef run_status kernel_run(machine *machine, const kernel_operand *operands);
typedef run_status kernel_adjoint(machine *machine, const kernel_operand *operands,
                                  double *const *adjoints);

#define KERNEL(name, signature)                                                                    \
    kernel_run kernel_##name;                                                                      \
    kernel_adjoint kernel_##name##_adjoint;
#define KERNEL_WITH(name, signature, adjoint, kind) kernel_run kernel_##name;
#include "compiler/backend/kernels/kernels.def"

kernel_adjoint kernel_cholesky_adjoint, kernel_ode_adjoint, kernel_ode_costate_adjoint,
    kernel_dae_adjoint, kernel_root_adjoint, kernel_integrate_1d_adjoint,
    kernel_laplace_marginal_adjoint;

/* Room for reals until the kernel returns, or NULL, which calls for RUN_FATAL. */
static inline double *kernel_reals(machine *machine, size_t count) {
    return machine_scratch(machine, count, sizeof(double));
}

double kernel_long_sum(const double *values, size_t count);

/* A quicker test, for every gradient. Finite values fail it too if their sum overflows. */
static inline bool kernel_sum_is_finite(const double *values, size_t count) {
    enum { FEWEST_WORTH_A_CALL = 32 };
    typedef double pair __attribute__((vector_size(2 * sizeof(double)), aligned(8)));
    if (count >= FEWEST_WORTH_A_CALL)
        return __builtin_isfinite(kernel_long_sum(values, count));
    pair sums = {count % 2 ? values[0] : 0, 0};
    for (const double *at = values + count % 2; at < values + count; at += 2)
        sums += *(const pair *)at;
    return __builtin_isfinite(sums[0] + sums[1]);
}

/* For vectors too short to be worth a call to BLAS. */
static inline double kernel_dot(const double *a, const double *b, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += a[i] * b[i];
    return total;
}

#define KERNEL_INLINE static inline __attribute__((always_inline))

/* Calls a KERNEL_INLINE function with a count as its first argument. For the commonest counts it is
 * a constant, so that the loops over it unroll. */
#define KERNEL_SPECIALIZE(function, count, ...)                                                    \
    ((count) == 1   ? function(1, __VA_ARGS__)                                                     \
     : (count) == 2 ? function(2, __VA_ARGS__)                                                     \
     : (count) == 3 ? function(3, __VA_ARGS__)                                                     \
     : (count) == 4 ? function(4, __VA_ARGS__)                                                     \
                    : function(count, __VA_ARGS__))
