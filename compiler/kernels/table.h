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
