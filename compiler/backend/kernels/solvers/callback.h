/* Calling the user's function from a solver. */
#pragma once

#include "compiler/backend/kernels/kernel_functions.h"
#include "compiler/backend/kernels/solvers/solvers.h"

/* Where a solver finds the adjoints of the operands that all of them have. */
enum { ADJOINT_ACTIVE, ADJOINT_PASSIVE, ADJOINT_SOLVER_COUNT };

typedef struct {
    machine *machine;
    const kernel_operand *operands;
    size_t state_count, active_count, result_count;
    double point[2];
    double *seed;
    /* After callback_differentiate, a row for each result: its slopes by the state, and then by the
     * active reals. */
    double *slopes;
} callback;

/* Returns false when memory is short. */
bool callback_start(callback *callback, machine *machine, const kernel_operand *operands,
                    size_t state_count, size_t result_count);

run_status callback_evaluate(callback *callback, const double *state, double *result);
run_status callback_differentiate(callback *callback, const double *state, double *result);
/* Sets only the first row of the slopes, to the sum of all the rows with these weights. */
run_status callback_pull_back(callback *callback, const double *state, const double *weights,
                              double *result);

static inline double *callback_row(const callback *callback, size_t result) {
    return callback->slopes + result * (callback->state_count + callback->active_count);
}

/* Rejects a tolerance that is not positive and finite. */
run_status callback_require_tolerance(machine *machine, const char *kind, double tolerance);
run_status callback_require_steps(machine *machine, int64_t most_steps);
