/* The functions behind the rows of kernels.def. */
#pragma once

#include "compiler/kernels/kernel.h"

typedef run_status kernel_run(machine *machine, const kernel_operand *operands);
typedef run_status kernel_adjoint(machine *machine, const kernel_operand *operands,
                                  double *const *adjoints);

#define KERNEL(name, signature)                                                                    \
    kernel_run kernel_##name;                                                                      \
    kernel_adjoint kernel_##name##_adjoint;
#define KERNEL_WITH(name, signature, adjoint) kernel_run kernel_##name;
#include "compiler/kernels/kernels.def"

kernel_adjoint kernel_ode_adjoint, kernel_root_adjoint;

/* Room for reals until the kernel returns, or NULL, which calls for RUN_FATAL. */
static inline double *kernel_reals(machine *machine, size_t count) {
    return machine_scratch(machine, count, sizeof(double));
}

bool kernel_all_finite(const double *values, size_t count);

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
