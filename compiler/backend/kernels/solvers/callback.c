#include "compiler/backend/kernels/solvers/callback.h"

#include <math.h>
#include <string.h>

/* A derivative takes these after its function's arguments. */
enum { STATE_ADJOINT = SOLVER_ARGUMENT_COUNT, ACTIVE_ADJOINT, RESULT_ADJOINT, ARGUMENT_COUNT };

static size_t slope_count(const callback *callback, size_t rows) {
    return rows * (callback->state_count + callback->active_count);
}

bool callback_start(callback *callback, machine *machine, const kernel_operand *operands,
                    size_t state_count, size_t result_count) {
    size_t active_count = (size_t)operands[SOLVER_ACTIVE_COUNT].integer;
    callback->machine = machine;
    callback->operands = operands;
    callback->state_count = state_count;
    callback->active_count = active_count;
    callback->result_count = result_count;
    callback->point[0] = callback->point[1] = 0;
    callback->seed = kernel_reals(machine, result_count);
    callback->slopes = kernel_reals(machine, slope_count(callback, result_count));
    return callback->seed && callback->slopes;
}

static size_t prepare(callback *callback, const double *state, double *result, void **arguments) {
    arguments[SOLVER_ARGUMENT_POINT] = callback->point;
    arguments[SOLVER_ARGUMENT_STATE] = (void *)state;
    arguments[SOLVER_ARGUMENT_ACTIVE] = callback->operands[SOLVER_ACTIVE].reals;
    arguments[SOLVER_ARGUMENT_PASSIVE] = callback->operands[SOLVER_PASSIVE].reals;
    arguments[SOLVER_ARGUMENT_INTEGERS] = callback->operands[SOLVER_INTEGERS].integers;
    arguments[SOLVER_ARGUMENT_RESULT] = result;
    return (size_t)callback->operands[SOLVER_FUNCTION].integer;
}

run_status callback_evaluate(callback *callback, const double *state, double *result) {
    void *arguments[SOLVER_ARGUMENT_COUNT];
    size_t function = prepare(callback, state, result, arguments);
    return machine_call(callback->machine, function, arguments);
}

/* With weights it finds one row, and otherwise one for each result. */
KERNEL_INLINE run_status find_slopes(callback *callback, const double *state, const double *weights,
                                     double *result, bool is_careful) {
    void *arguments[ARGUMENT_COUNT];
    size_t function = prepare(callback, state, result, arguments), count = callback->result_count;
    size_t rows = weights ? 1 : count;
    memset(callback->slopes, 0, slope_count(callback, rows) * sizeof(double));
    arguments[RESULT_ADJOINT] = callback->seed;
    run_status status = RUN_OK;
    for (size_t row = 0; row < rows && status == RUN_OK; row++) {
        for (size_t i = 0; i < count; i++)
            callback->seed[i] = weights ? weights[i] : i == row;
        arguments[STATE_ADJOINT] = callback_row(callback, row);
        arguments[ACTIVE_ADJOINT] = callback_row(callback, row) + callback->state_count;
        status = is_careful ? machine_call_lazy_derivative(callback->machine, IR_CAREFUL, function,
                                                           arguments)
                            : machine_call_derivative(callback->machine, function, arguments);
    }
    return status;
}

KERNEL_INLINE run_status differentiate(callback *callback, const double *state,
                                       const double *weights, double *result) {
    size_t count = slope_count(callback, weights ? 1 : callback->result_count);
    run_status status = find_slopes(callback, state, weights, result, false);
    if (status == RUN_OK && !kernel_sum_is_finite(callback->slopes, count) &&
        vector_is_finite(result, callback->result_count))
        status = find_slopes(callback, state, weights, result, true);
    /* A derivative is always optimised, so only the function can say why a check failed. */
    if (status != RUN_OK)
        (void)callback_evaluate(callback, state, result);
    return status;
}

run_status callback_differentiate(callback *callback, const double *state, double *result) {
    return differentiate(callback, state, NULL, result);
}

run_status callback_pull_back(callback *callback, const double *state, const double *weights,
                              double *result) {
    return differentiate(callback, state, weights, result);
}

run_status callback_require_tolerance(machine *machine, const char *kind, double tolerance) {
    if (tolerance > 0 && isfinite(tolerance))
        return RUN_OK;
    return machine_fail(machine, RUN_REJECT,
                        "the %s tolerance must be positive and finite, but it is %g", kind,
                        tolerance);
}

run_status callback_require_steps(machine *machine, int64_t most_steps) {
    if (most_steps > 0)
        return RUN_OK;
    return machine_fail(machine, RUN_REJECT,
                        "the greatest number of steps must be positive, but it is %lld",
                        (long long)most_steps);
}
