#include "compiler/backend/kernels/kernel_functions.h"

#include "base/vector.h"

#include <math.h>
#include <string.h>

static const kernel_info kernels[] = {
#define KERNEL_WITH(name, signature, adjoint, kind)                                                \
    {#name, signature, kernel_##name, adjoint, false, kind},
#define KERNEL(name, signature) KERNEL_WITH(name, signature, kernel_##name##_adjoint, KERNEL_PLAIN)
#include "compiler/backend/kernels/kernels.def"
};

const kernel_info *kernel_find(const char *name) {
    for (size_t k = 0; k < COUNT_OF(kernels); k++)
        if (strcmp(kernels[k].name, name) == 0)
            return &kernels[k];
    return NULL;
}

VECTORISED double kernel_long_sum(const double *values, size_t count) {
    const size_t step = VECTOR_LANES;
    lanes sums = {0};
    for (; count >= 4 * step; count -= 4 * step, values += 4 * step)
        sums += LANES(values, 0) + LANES(values, step) + LANES(values, 2 * step) +
                LANES(values, 3 * step);
    for (; count >= step; count -= step, values += step)
        sums += LANES(values, 0);
    double sum = LANES_SUM(sums);
    while (count > 0)
        sum += values[--count];
    return sum;
}
