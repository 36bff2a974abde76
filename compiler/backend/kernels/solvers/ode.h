/* An initial value problem together with its forward sensitivities, and the methods that advance
 * it.
 */
#pragma once

#include "compiler/backend/kernels/solvers/callback.h"

typedef struct {
    callback function;
    /* The values are columns as long as the state: the state itself, its slopes by each active
     * real, and then, if they are wanted, its slopes by each element of the initial state. */
    size_t state_count, slope_count, value_count;
    double time, *values;
    const double *times;
    size_t time_count, next_output;
    double relative_tolerance, absolute_tolerance;
    int64_t most_steps; /* From one output to the next. */
} ode;

/* Describes and checks the problem, and sets the initial values. */
run_status ode_begin(ode *ode, machine *machine, const kernel_operand *operands, bool is_dae);

/* The rates of some columns of slopes, at the point where the function was last differentiated. */
void ode_slope_rates(const ode *ode, size_t first, size_t count, const double *slopes,
                     double *rates);
/* The rates of all the values. */
run_status ode_rates(ode *ode, double time, const double *values, double *rates);

/* Takes the values as the next output. */
void ode_record(ode *ode);
run_status ode_fail_for_steps(const ode *ode);

typedef enum { ODE_DORMAND_PRINCE, ODE_CASH_KARP } ode_pair;

/* Advances by an explicit pair. With may_stop, it leaves a problem that proves hard unfinished, and
 * that is no error. */
run_status ode_advance_explicitly(ode *ode, ode_pair pair, bool may_stop);
/* Finishes the problem with the BDF or Adams methods of CVODES. */
run_status ode_advance_implicitly(ode *ode, bool is_bdf);
/* From the adjoints of the outputs, finds those of the active reals and then of the initial state.
 * The totals must start as zeros. */
run_status ode_solve_adjoint(ode *ode, const double *weights, double *totals);
