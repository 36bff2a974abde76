/* The ODE kernels, by forward sensitivity analysis. One solve gives the solution and its Jacobian,
 * so the adjoint is a matrix-vector product. ode_costate instead solves the adjoint equations. */
#include "compiler/backend/kernels/solvers/ode.h"

#include <math.h>
#include <string.h>

enum { ADJOINT_START = ADJOINT_SOLVER_COUNT, ADJOINT_START_TIME, ADJOINT_TIMES, ADJOINT_SOLUTION };

KERNEL_INLINE void slope_rates(size_t n, const ode *ode, size_t first, size_t count,
                               const double *slopes, double *restrict rates) {
    size_t active_count = ode->function.active_count;
    const double *jacobian = ode->function.slopes;
    for (size_t column = first; column < first + count; column++, slopes += n, rates += n)
        for (size_t i = 0; i < n; i++) {
            const double *row = jacobian + i * (n + active_count);
            rates[i] = kernel_dot(row, slopes, n) + (column < active_count ? row[n + column] : 0);
        }
}

void ode_slope_rates(const ode *ode, size_t first, size_t count, const double *slopes,
                     double *rates) {
    KERNEL_SPECIALIZE(slope_rates, ode->state_count, ode, first, count, slopes, rates);
}

run_status ode_rates(ode *ode, double time, const double *values, double *rates) {
    ode->function.point[0] = time;
    if (ode->slope_count == 0)
        return callback_evaluate(&ode->function, values, rates);
    run_status status = callback_differentiate(&ode->function, values, rates);
    ode_slope_rates(ode, 0, ode->slope_count, values + ode->state_count, rates + ode->state_count);
    return status;
}

void ode_record(ode *ode) {
    const kernel_operand *operands = ode->function.operands;
    size_t n = ode->state_count, slopes = n * ode->slope_count, output = ode->next_output++;
    memcpy(operands[ODE_SOLUTION].reals + output * n, ode->values, n * sizeof(double));
    memcpy(operands[ODE_SENSITIVITIES].reals + output * slopes, ode->values + n,
           slopes * sizeof(double));
}

run_status ode_fail_for_steps(const ode *ode) {
    return machine_fail(ode->function.machine, RUN_REJECT,
                        "the solver took %lld steps and did not reach the time %g",
                        (long long)ode->most_steps, ode->times[ode->next_output]);
}

static bool describe(ode *ode, machine *machine, const kernel_operand *operands, bool is_dae) {
    size_t n = (size_t)operands[ODE_STATE_COUNT].integer;
    ode->state_count = n;
    int64_t slopes = operands[ODE_SLOPES].integer;
    ode->slope_count =
        (slopes == ODE_NO_SLOPES ? 0 : (size_t)operands[SOLVER_ACTIVE_COUNT].integer) +
        (slopes == ODE_ALL_SLOPES ? n : 0);
    ode->value_count = n * (1 + ode->slope_count);
    ode->time = operands[ODE_START_TIME].reals[0];
    ode->values = kernel_reals(machine, ode->value_count);
    ode->times = operands[ODE_TIMES].reals;
    ode->time_count = (size_t)operands[ODE_TIME_COUNT].integer;
    ode->next_output = 0;
    ode->relative_tolerance = operands[ODE_RELATIVE_TOLERANCE].real;
    ode->absolute_tolerance = operands[ODE_ABSOLUTE_TOLERANCE].real;
    ode->most_steps = operands[ODE_MOST_STEPS].integer;
    return ode->values && callback_start(&ode->function, machine, operands, is_dae ? 2 * n : n, n);
}

static run_status check_problem(machine *machine, const ode *ode) {
    if (ode->state_count == 0 || ode->time_count == 0)
        return machine_fail(machine, RUN_FATAL, "the state and the times must not be empty");
    if (!vector_is_finite(ode->function.operands[ODE_START].reals, ode->function.state_count))
        return machine_fail(machine, RUN_REJECT, "the initial state must be finite");
    if (!isfinite(ode->time) || !vector_is_finite(ode->times, ode->time_count))
        return machine_fail(machine, RUN_REJECT, "the times must be finite");
    if (ode->times[0] <= ode->time)
        return machine_fail(machine, RUN_REJECT,
                            "the times must come after the initial time, %g, but the first is %g",
                            ode->time, ode->times[0]);
    for (size_t k = 1; k < ode->time_count; k++)
        if (ode->times[k] < ode->times[k - 1])
            return machine_fail(machine, RUN_REJECT,
                                "the times must be in order, but %g comes after %g", ode->times[k],
                                ode->times[k - 1]);
    run_status status = callback_require_tolerance(machine, "relative", ode->relative_tolerance);
    if (status == RUN_OK)
        status = callback_require_tolerance(machine, "absolute", ode->absolute_tolerance);
    return status == RUN_OK ? callback_require_steps(machine, ode->most_steps) : status;
}

run_status ode_begin(ode *ode, machine *machine, const kernel_operand *operands, bool is_dae) {
    if (!describe(ode, machine, operands, is_dae))
        return RUN_FATAL;
    size_t n = ode->state_count, active_count = ode->function.active_count;
    memset(ode->values, 0, ode->value_count * sizeof(double));
    memcpy(ode->values, operands[ODE_START].reals, n * sizeof(double));
    for (size_t i = 0; active_count + i < ode->slope_count; i++)
        ode->values[(1 + active_count + i) * n + i] = 1;
    return check_problem(machine, ode);
}

static run_status solve_explicitly(machine *machine, const kernel_operand *operands,
                                   ode_pair pair) {
    ode ode;
    run_status status = ode_begin(&ode, machine, operands, false);
    return status == RUN_OK ? ode_advance_explicitly(&ode, pair, false) : status;
}

/* An implicit step costs many explicit ones, and a problem given to these solvers is often stiff
 * for only some values of its parameters. So the explicit pair goes first, for as long as it does
 * well. */
static run_status solve_implicitly(machine *machine, const kernel_operand *operands, bool is_bdf) {
    ode ode;
    run_status status = ode_begin(&ode, machine, operands, false);
    if (status == RUN_OK)
        status = ode_advance_explicitly(&ode, ODE_DORMAND_PRINCE, true);
    if (status == RUN_OK && ode.next_output < ode.time_count)
        status = ode_advance_implicitly(&ode, is_bdf);
    return status;
}

run_status kernel_ode_rk45(machine *machine, const kernel_operand *operands) {
    return solve_explicitly(machine, operands, ODE_DORMAND_PRINCE);
}

run_status kernel_ode_ckrk(machine *machine, const kernel_operand *operands) {
    return solve_explicitly(machine, operands, ODE_CASH_KARP);
}

run_status kernel_ode_adams(machine *machine, const kernel_operand *operands) {
    return solve_implicitly(machine, operands, false);
}

run_status kernel_ode_bdf(machine *machine, const kernel_operand *operands) {
    return solve_implicitly(machine, operands, true);
}

run_status kernel_ode_costate(machine *machine, const kernel_operand *operands) {
    return solve_implicitly(machine, operands, true);
}

/* Adds to a time's adjoint the weighted rate of the state there. */
static run_status add_time_slope(ode *ode, double time, const double *state, double sign,
                                 const double *weights, double *adjoint) {
    ode->function.point[0] = time;
    run_status status = callback_evaluate(&ode->function, state, ode->values);
    *adjoint += sign * kernel_dot(weights, ode->values, ode->state_count);
    return status;
}

static run_status weigh_sensitivities(ode *ode, const double *weights, double *totals) {
    const double *slopes = ode->function.operands[ODE_SENSITIVITIES].reals;
    size_t n = ode->state_count;
    for (size_t k = 0; k < ode->time_count; k++)
        for (size_t column = 0; column < ode->slope_count; column++, slopes += n)
            totals[column] += kernel_dot(weights + k * n, slopes, n);
    return RUN_OK;
}

/* The method gives the adjoints of the active reals, and then of the initial state. */
static run_status pass_back(machine *machine, const kernel_operand *operands,
                            double *const *adjoints,
                            run_status (*method)(ode *, const double *, double *)) {
    ode ode;
    if (!describe(&ode, machine, operands, false))
        return RUN_FATAL;
    size_t n = ode.state_count, active_count = ode.function.active_count;
    double *totals = kernel_reals(machine, active_count + n);
    if (!totals)
        return RUN_FATAL;
    memset(totals, 0, (active_count + n) * sizeof *totals);
    memcpy(ode.values, operands[ODE_START].reals, n * sizeof(double));
    const double *weights = adjoints[ADJOINT_SOLUTION];
    run_status status = method(&ode, weights, totals);
    for (size_t k = 0; adjoints[ADJOINT_TIMES] && k < ode.time_count && status == RUN_OK; k++)
        status = add_time_slope(&ode, ode.times[k], operands[ODE_SOLUTION].reals + k * n, 1,
                                weights + k * n, adjoints[ADJOINT_TIMES] + k);
    for (size_t k = 0; adjoints[ADJOINT_ACTIVE] && k < active_count; k++)
        adjoints[ADJOINT_ACTIVE][k] += totals[k];
    for (size_t i = 0; adjoints[ADJOINT_START] && i < n; i++)
        adjoints[ADJOINT_START][i] += totals[active_count + i];
    if (status != RUN_OK || !adjoints[ADJOINT_START_TIME])
        return status;
    return add_time_slope(&ode, operands[ODE_START_TIME].reals[0], operands[ODE_START].reals, -1,
                          totals + active_count, adjoints[ADJOINT_START_TIME]);
}

run_status kernel_ode_adjoint(machine *machine, const kernel_operand *operands,
                              double *const *adjoints) {
    return pass_back(machine, operands, adjoints, weigh_sensitivities);
}

run_status kernel_ode_costate_adjoint(machine *machine, const kernel_operand *operands,
                                      double *const *adjoints) {
    return pass_back(machine, operands, adjoints, ode_solve_adjoint);
}

/* The times of a DAE are data. */
run_status kernel_dae_adjoint(machine *machine, const kernel_operand *operands,
                              double *const *adjoints) {
    double *wanted[] = {[ADJOINT_ACTIVE] = adjoints[ADJOINT_ACTIVE],
                        [ADJOINT_START] = adjoints[ADJOINT_START],
                        [ADJOINT_SOLUTION] = adjoints[ADJOINT_SOLUTION]};
    return pass_back(machine, operands, wanted, weigh_sensitivities);
}
