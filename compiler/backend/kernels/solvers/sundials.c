#include "compiler/backend/kernels/solvers/sundials.h"

#include "compiler/backend/kernels/solvers/vector_operations.h"

#include <lapacke.h>

_Static_assert(sizeof(sunindextype) >= sizeof(lapack_int), "our pivots fit in the solver's");

/* SUNDIALS would print its errors. We word our own from its statuses. Before version 7, each solver
 * is silenced instead. */
static bool open_context(SUNContext *context) {
#if SUNDIALS_VERSION_MAJOR >= 7
    return !SUNContext_Create(SUN_COMM_NULL, context) && !SUNContext_ClearErrHandlers(*context);
#else
    return !SUNContext_Create(NULL, context);
#endif
}

bool sundials_open(sundials_space *space, ode *ode, size_t most_views) {
    *space = (sundials_space){.ode = ode};
    space->views = machine_scratch(ode->function.machine, most_views, sizeof(N_Vector));
    return space->views && open_context(&space->context);
}

bool sundials_view(sundials_space *space, double *values, size_t rows, size_t columns) {
    for (size_t k = 0; k < columns; k++) {
        N_Vector view = N_VMake_Serial((sunindextype)rows, values + k * rows, space->context);
        if (!view)
            return false;
        vector_operations_install(view);
        space->views[space->view_count++] = view;
    }
    return true;
}

static lapack_int *pivots_of(SUNLinearSolver solver) {
    return (lapack_int *)((SUNLinearSolverContent_Dense)solver->content)->pivots;
}

/* These two replace the dense solver's own steps, which Debian builds with no optimisation. */
static int factor(SUNLinearSolver solver, SUNMatrix matrix) {
    lapack_int n = (lapack_int)SM_ROWS_D(matrix);
    return LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, n, n, SM_DATA_D(matrix), n, pivots_of(solver))
               ? SUNLS_LUFACT_FAIL
               : 0;
}

/* A state is mostly too short to be worth a call to LAPACK in every step. */
KERNEL_INLINE void substitute(size_t n, const double *restrict factors, const lapack_int *pivots,
                              double *restrict x) {
    for (size_t j = 0; j < n; j++) {
        double moved = x[pivots[j] - 1];
        x[pivots[j] - 1] = x[j];
        x[j] = moved;
    }
    for (size_t j = 0; j < n; j++)
        for (size_t i = j + 1; i < n; i++)
            x[i] -= factors[j * n + i] * x[j];
    for (size_t j = n; j-- > 0;) {
        x[j] /= factors[j * n + j];
        for (size_t i = 0; i < j; i++)
            x[i] -= factors[j * n + i] * x[j];
    }
}

static int solve(SUNLinearSolver solver, SUNMatrix factors, N_Vector solution, N_Vector given,
                 double tolerance) {
    (void)tolerance;
    size_t n = (size_t)SM_ROWS_D(factors);
    N_VScale(1, given, solution);
    for (size_t at = 0; at < (size_t)NV_LENGTH_S(solution); at += n)
        KERNEL_SPECIALIZE(substitute, n, SM_DATA_D(factors), pivots_of(solver),
                          NV_DATA_S(solution) + at);
    return 0;
}

bool sundials_add_solver(sundials_space *space, int number) {
    sunindextype n = (sunindextype)space->ode->state_count;
    SUNMatrix jacobian = space->jacobians[number] = SUNDenseMatrix(n, n, space->context);
    SUNLinearSolver solver = space->linear_solvers[number] =
        jacobian ? SUNLinSol_Dense(space->views[0], jacobian, space->context) : NULL;
    if (!solver)
        return false;
    solver->ops->setup = factor;
    solver->ops->solve = solve;
    return true;
}

void sundials_close(sundials_space *space) {
    for (size_t k = 0; k < COUNT_OF(space->jacobians); k++) {
        SUNLinSolFree(space->linear_solvers[k]);
        SUNMatDestroy(space->jacobians[k]);
    }
    for (size_t k = 0; k < space->view_count; k++)
        N_VDestroy(space->views[k]);
    if (space->context)
        SUNContext_Free(&space->context);
}

int sundials_outcome(sundials_space *space, run_status status, const double *result) {
    space->status = status;
    if (status != RUN_OK)
        return status == RUN_FATAL ? SUNDIALS_STOP : SUNDIALS_RETRY;
    return vector_is_finite(result, space->ode->state_count) ? SUNDIALS_DONE : SUNDIALS_RETRY;
}

run_status sundials_fail(const sundials_space *space, bool is_out_of_steps) {
    const ode *ode = space->ode;
    if (space->status != RUN_OK)
        return space->status;
    if (is_out_of_steps)
        return ode_fail_for_steps(ode);
    return machine_fail(ode->function.machine, RUN_REJECT,
                        "the solver could not meet its tolerances after the time %g", ode->time);
}
