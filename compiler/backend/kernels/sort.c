/* The kernel that gives the order of a sort. */
#include "compiler/backend/kernels/kernel_functions.h"

#include "base/platform/platform.h"

#include <math.h>
#include <stdlib.h>

static int compare_positions(const void *first, const void *second, void *context) {
    const double *values = context;
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    if (values[a - 1] != values[b - 1])
        return values[a - 1] < values[b - 1] ? -1 : 1;
    return (a > b) - (a < b);
}

run_status kernel_sort_order(machine *machine, const kernel_operand *operands) {
    int64_t *order = operands[0].integers, count = operands[2].integer;
    double *values = operands[1].reals;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(values[i]))
            return machine_fail(machine, RUN_REJECT, "element %lld is not a number",
                                (long long)i + 1);
        order[i] = i + 1;
    }
    platform_sort(order, (size_t)count, sizeof *order, compare_positions, values);
    return RUN_OK;
}
