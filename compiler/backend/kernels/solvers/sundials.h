/* What the solvers that use SUNDIALS share: its context, vectors and linear solvers. */
#pragma once

#include "compiler/backend/kernels/solvers/ode.h"

#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

/* What SUNDIALS wants from a callback. After a retry it takes a shorter step. */
enum { SUNDIALS_DONE = 0, SUNDIALS_RETRY = 1, SUNDIALS_STOP = -1 };

typedef struct {
    ode *ode;
    run_status status; /* Of the last call of the user's function. */
    SUNContext context;
    N_Vector *views;
    size_t view_count;
    /* The second of each is for a problem that runs backwards. */
    SUNMatrix jacobians[2];
    SUNLinearSolver linear_solvers[2];
} sundials_space;

/* Each of these three returns false when memory is short. Close the space even then. */
bool sundials_open(sundials_space *space, ode *ode, size_t most_views);
/* Adds a view of each column of the values. */
bool sundials_view(sundials_space *space, double *values, size_t rows, size_t columns);
/* Makes a Jacobian for the state, which must be the first view. Its solver takes a longer vector as
 * several columns. */
bool sundials_add_solver(sundials_space *space, int number);
void sundials_close(sundials_space *space);

/* Notes the status of a call of the user's function, and says how the solver should go on. */
int sundials_outcome(sundials_space *space, run_status status, const double *result);
/* Says why the solver stopped short. */
run_status sundials_fail(const sundials_space *space, bool is_out_of_steps);
