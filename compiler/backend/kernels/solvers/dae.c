/* Differential-algebraic equations F(t, y, y', p) = 0, by IDAS, with exact Jacobians.
 *
 * The slopes s of the state obey (dF/dy) s + (dF/dy') s' + dF/dp = 0. Their starting values need
 * not satisfy its algebraic part, but any implicit step does. So we take two short steps in which
 * only the state's error counts, and start again from there with the slopes' errors counting too.
 * The initial rate y' only helps the solver to start, so the solution has no slope by it. */
#include "compiler/backend/kernels/solvers/sundials.h"

#include <idas/idas.h>
#include <string.h>

/* With the slopes' errors counting, a system of higher index may crawl. */
enum { MOST_CHECKED_STEPS = 20000 };

/* IDAS starts with at most a thousandth of the way to its goal, so the first steps are a millionth
 * of the way to the first time, and their error is about the square of that. */
static const double FIRST_GOAL = 1e-3;

typedef struct {
    sundials_space space;
    void *memory;
    N_Vector *states, *rates; /* Each is followed by its slopes. */
    double *point;            /* The state and its rate, as the user's function takes them. */
    double *result;
    bool has_slopes; /* The function's slopes are those at the point. */
} dae;

static void move_to(dae *dae, double time, N_Vector state, N_Vector rate) {
    callback *function = &dae->space.ode->function;
    size_t n = function->result_count, bytes = n * sizeof(double);
    if (dae->has_slopes && time == function->point[0] &&
        memcmp(dae->point, NV_DATA_S(state), bytes) == 0 &&
        memcmp(dae->point + n, NV_DATA_S(rate), bytes) == 0)
        return;
    dae->has_slopes = false;
    function->point[0] = time;
    memcpy(dae->point, NV_DATA_S(state), bytes);
    memcpy(dae->point + n, NV_DATA_S(rate), bytes);
}

static int residual(double time, N_Vector state, N_Vector rate, N_Vector result, void *context) {
    dae *dae = context;
    move_to(dae, time, state, rate);
    run_status status = callback_evaluate(&dae->space.ode->function, dae->point, NV_DATA_S(result));
    return sundials_outcome(&dae->space, status, NV_DATA_S(result));
}

/* IDAS corrects the slopes several times at one point. */
static int differentiate(dae *dae, double time, N_Vector state, N_Vector rate) {
    move_to(dae, time, state, rate);
    if (dae->has_slopes)
        return SUNDIALS_DONE;
    run_status status = callback_differentiate(&dae->space.ode->function, dae->point, dae->result);
    int outcome = sundials_outcome(&dae->space, status, dae->result);
    dae->has_slopes = outcome == SUNDIALS_DONE;
    return outcome;
}

static int jacobian(double time, double rate_weight, N_Vector state, N_Vector rate, N_Vector result,
                    SUNMatrix matrix, void *context, N_Vector spare, N_Vector unused,
                    N_Vector also_unused) {
    (void)result, (void)spare, (void)unused, (void)also_unused;
    const ode *ode = ((dae *)context)->space.ode;
    size_t n = ode->state_count;
    int outcome = differentiate(context, time, state, rate);
    for (size_t i = 0; i < n; i++) {
        const double *row = callback_row(&ode->function, i);
        for (size_t j = 0; j < n; j++)
            SM_ELEMENT_D(matrix, i, j) = row[j] + rate_weight * row[n + j];
    }
    return outcome;
}

static int slope_residuals(int count, double time, N_Vector state, N_Vector rate, N_Vector result,
                           N_Vector *slopes, N_Vector *slope_rates, N_Vector *results,
                           void *context, N_Vector spare, N_Vector unused, N_Vector also_unused) {
    (void)result, (void)spare, (void)unused, (void)also_unused;
    const callback *function = &((dae *)context)->space.ode->function;
    size_t n = function->result_count;
    int outcome = differentiate(context, time, state, rate);
    for (size_t column = 0; column < (size_t)count; column++)
        for (size_t i = 0; i < n; i++) {
            const double *row = callback_row(function, i);
            NV_Ith_S(results[column], i) =
                kernel_dot(row, NV_DATA_S(slopes[column]), n) +
                kernel_dot(row + n, NV_DATA_S(slope_rates[column]), n) +
                (column < function->active_count ? row[2 * n + column] : 0);
        }
    return outcome;
}

static bool allocate(dae *dae, ode *ode) {
    machine *machine = ode->function.machine;
    size_t n = ode->state_count, columns = 1 + ode->slope_count;
    double *rates = kernel_reals(machine, ode->value_count);
    dae->point = kernel_reals(machine, 2 * n);
    dae->result = kernel_reals(machine, n);
    if (!sundials_open(&dae->space, ode, 2 * columns) || !rates || !dae->point || !dae->result)
        return false;
    memset(rates, 0, ode->value_count * sizeof *rates);
    memcpy(rates, ode->function.operands[ODE_START].reals + n, n * sizeof *rates);
    dae->states = dae->space.views;
    dae->rates = dae->space.views + columns;
    return sundials_view(&dae->space, ode->values, n, columns) &&
           sundials_view(&dae->space, rates, n, columns) && sundials_add_solver(&dae->space, 0) &&
           (dae->memory = IDACreate(dae->space.context));
}

static bool configure(dae *dae) {
    const ode *ode = dae->space.ode;
    void *memory = dae->memory;
#if SUNDIALS_VERSION_MAJOR < 7
    if (IDASetErrFile(memory, NULL))
        return false;
#endif
    if (IDAInit(memory, residual, ode->time, dae->states[0], dae->rates[0]) ||
        IDASetUserData(memory, dae) ||
        IDASStolerances(memory, ode->relative_tolerance, ode->absolute_tolerance) ||
        IDASetMaxNumSteps(memory, ode->most_steps) || IDASetMaxErrTestFails(memory, 20) ||
        IDASetLinearSolver(memory, dae->space.linear_solvers[0], dae->space.jacobians[0]) ||
        IDASetJacFn(memory, jacobian))
        return false;
    return ode->slope_count == 0 ||
           !(IDASensInit(memory, (int)ode->slope_count, IDA_STAGGERED, slope_residuals,
                         dae->states + 1, dae->rates + 1) ||
             IDASensEEtolerances(memory) || IDASetSensErrCon(memory, SUNFALSE));
}

/* The first step makes the slopes consistent, and the second their rates. */
static int start_checking_slopes(dae *dae) {
    ode *ode = dae->space.ode;
    void *memory = dae->memory;
    double goal = ode->time + FIRST_GOAL * (ode->times[0] - ode->time);
    int flag = 0;
    for (int step = 0; step < 2 && flag >= 0; step++)
        flag = IDASolve(memory, goal, &ode->time, dae->states[0], dae->rates[0], IDA_ONE_STEP);
    if (flag < 0)
        return flag;
    bool has_failed = IDAGetSensDky(memory, ode->time, 0, dae->states + 1) ||
                      IDAGetSensDky(memory, ode->time, 1, dae->rates + 1) ||
                      IDAReInit(memory, ode->time, dae->states[0], dae->rates[0]) ||
                      IDASensReInit(memory, IDA_STAGGERED, dae->states + 1, dae->rates + 1) ||
                      IDASetSensErrCon(memory, SUNTRUE) ||
                      IDASetMaxNumSteps(memory, MIN(ode->most_steps, MOST_CHECKED_STEPS));
    return has_failed ? IDA_ILL_INPUT : 0;
}

static run_status advance(dae *dae, bool checks_slopes) {
    ode *ode = dae->space.ode;
    double first_time = ode->time;
    int flag = checks_slopes ? start_checking_slopes(dae) : 0;
    while (flag >= 0 && ode->next_output < ode->time_count) {
        flag = IDASolve(dae->memory, ode->times[ode->next_output], &ode->time, dae->states[0],
                        dae->rates[0], IDA_NORMAL);
        if (flag >= 0 && ode->slope_count > 0)
            flag = IDAGetSens(dae->memory, &ode->time, dae->states + 1);
        if (flag >= 0)
            ode_record(ode);
    }
    if (flag >= 0)
        return RUN_OK;
    if (dae->space.status == RUN_OK && ode->time == first_time)
        return machine_fail(ode->function.machine, RUN_REJECT,
                            "the solver could not take a first step; the initial state and its "
                            "rate must make every residual zero");
    return sundials_fail(&dae->space, flag == IDA_TOO_MUCH_WORK);
}

static run_status solve(machine *machine, const kernel_operand *operands, bool checks_slopes) {
    ode ode;
    run_status status = ode_begin(&ode, machine, operands, true);
    if (status != RUN_OK)
        return status;
    dae dae = {0};
    status = allocate(&dae, &ode) && configure(&dae)
                 ? advance(&dae, checks_slopes && ode.slope_count > 0)
                 : machine_out_of_memory(machine);
    IDAFree(&dae.memory);
    sundials_close(&dae.space);
    return status;
}

/* If the slopes cannot meet the tolerances, they follow the steps that the state needs, as they
 * always do in Stan. */
run_status kernel_dae(machine *machine, const kernel_operand *operands) {
    run_status status = solve(machine, operands, true);
    bool may_retry = status == RUN_REJECT && operands[ODE_SLOPES].integer != ODE_NO_SLOPES;
    return may_retry ? solve(machine, operands, false) : status;
}
