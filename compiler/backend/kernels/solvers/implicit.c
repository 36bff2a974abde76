/* The multistep methods of CVODES, with exact Jacobians. Derivatives come from staggered
 * sensitivities, or from the adjoint equations.
 *
 * For y' = f(t, y, p), the costate c obeys c' = -(df/dy)' c, and runs backwards from 0 at the last
 * time. At each output it jumps by that output's adjoint. It ends as the adjoint of the initial
 * state, and the integral of (df/dp)' c is that of p. So the work does not grow with the number of
 * parameters, as that of the sensitivities does. */
#include "compiler/backend/kernels/solvers/sundials.h"

#include <cvodes/cvodes.h>

/* The forward solution is computed again in stretches of this many steps. */
enum { STEPS_PER_CHECKPOINT = 500 };

/* The views of the adjoint method. */
enum { VIEW_STATE, VIEW_COSTATE, VIEW_INTEGRALS, VIEW_COUNT };

static int state_rate(double time, N_Vector state, N_Vector rate, void *context) {
    callback *function = &((sundials_space *)context)->ode->function;
    function->point[0] = time;
    run_status status = callback_evaluate(function, NV_DATA_S(state), NV_DATA_S(rate));
    return sundials_outcome(context, status, NV_DATA_S(rate));
}

static int differentiate(sundials_space *space, double time, N_Vector state, N_Vector spare) {
    callback *function = &space->ode->function;
    function->point[0] = time;
    run_status status = callback_differentiate(function, NV_DATA_S(state), NV_DATA_S(spare));
    return sundials_outcome(space, status, NV_DATA_S(spare));
}

static int state_jacobian(double time, N_Vector state, N_Vector rate, SUNMatrix jacobian,
                          void *context, N_Vector spare, N_Vector unused, N_Vector also_unused) {
    (void)rate, (void)unused, (void)also_unused;
    const ode *ode = ((sundials_space *)context)->ode;
    int result = differentiate(context, time, state, spare);
    for (size_t i = 0; i < ode->state_count; i++)
        for (size_t j = 0; j < ode->state_count; j++)
            SM_ELEMENT_D(jacobian, i, j) = callback_row(&ode->function, i)[j];
    return result;
}

static int slope_rates(int count, double time, N_Vector state, N_Vector rate, N_Vector *slopes,
                       N_Vector *rates, void *context, N_Vector spare, N_Vector unused) {
    (void)rate, (void)unused;
    int result = differentiate(context, time, state, spare);
    for (int column = 0; column < count; column++)
        ode_slope_rates(((sundials_space *)context)->ode, column, 1, NV_DATA_S(slopes[column]),
                        NV_DATA_S(rates[column]));
    return result;
}

static bool set_limits(void *memory, const ode *ode) {
#if SUNDIALS_VERSION_MAJOR < 7
    if (CVodeSetErrFile(memory, NULL))
        return false;
#endif
    return !(CVodeSetMaxHnilWarns(memory, -1) ||
             CVodeSStolerances(memory, ode->relative_tolerance, ode->absolute_tolerance) ||
             CVodeSetMaxNumSteps(memory, ode->most_steps) || CVodeSetMaxErrTestFails(memory, 20) ||
             CVodeSetMaxConvFails(memory, 50));
}

static bool start(sundials_space *space, void **made, bool is_bdf) {
    void *memory = *made = CVodeCreate(is_bdf ? CV_BDF : CV_ADAMS, space->context);
    return memory && sundials_add_solver(space, 0) &&
           !CVodeInit(memory, state_rate, space->ode->time, space->views[0]) &&
           set_limits(memory, space->ode) &&
           !(CVodeSetUserData(memory, space) ||
             CVodeSetLinearSolver(memory, space->linear_solvers[0], space->jacobians[0]) ||
             CVodeSetJacFn(memory, state_jacobian));
}

static bool start_slopes(sundials_space *space, void *memory) {
    int count = (int)space->ode->slope_count;
    return count == 0 ||
           !(CVodeSensInit(memory, count, CV_STAGGERED, slope_rates, space->views + 1) ||
             CVodeSensEEtolerances(memory) || CVodeSetSensErrCon(memory, SUNTRUE));
}

static run_status advance(sundials_space *space, void *memory) {
    ode *ode = space->ode;
    for (; ode->next_output < ode->time_count; ode_record(ode)) {
        double goal = ode->times[ode->next_output];
        if (goal == ode->time)
            continue;
        int flag = CVode(memory, goal, space->views[0], &ode->time, CV_NORMAL);
        if (flag >= 0 && ode->slope_count > 0)
            flag = CVodeGetSens(memory, &ode->time, space->views + 1);
        if (flag < 0)
            return sundials_fail(space, flag == CV_TOO_MUCH_WORK);
    }
    return RUN_OK;
}

run_status ode_advance_implicitly(ode *ode, bool is_bdf) {
    sundials_space space;
    void *memory = NULL;
    bool is_ready = sundials_open(&space, ode, 1 + ode->slope_count) &&
                    sundials_view(&space, ode->values, ode->state_count, 1 + ode->slope_count) &&
                    start(&space, &memory, is_bdf) && start_slopes(&space, memory);
    run_status status =
        is_ready ? advance(&space, memory) : machine_out_of_memory(ode->function.machine);
    CVodeFree(&memory);
    sundials_close(&space);
    return status;
}

/* Sets the rates to minus the costate times the slopes, from the one at `first` on. */
static int pull_back(sundials_space *space, double time, N_Vector state, N_Vector costate,
                     size_t first, N_Vector rates) {
    callback *function = &space->ode->function;
    double *result = space->ode->values;
    function->point[0] = time;
    run_status status = callback_pull_back(function, NV_DATA_S(state), NV_DATA_S(costate), result);
    for (sunindextype i = 0; i < NV_LENGTH_S(rates); i++)
        NV_Ith_S(rates, i) = -function->slopes[first + i];
    return sundials_outcome(space, status, function->slopes);
}

static int costate_rate(double time, N_Vector state, N_Vector costate, N_Vector rate,
                        void *context) {
    return pull_back(context, time, state, costate, 0, rate);
}

static int integrands(double time, N_Vector state, N_Vector costate, N_Vector rates,
                      void *context) {
    return pull_back(context, time, state, costate, (size_t)NV_LENGTH_S(state), rates);
}

static int costate_jacobian(double time, N_Vector state, N_Vector costate, N_Vector rate,
                            SUNMatrix jacobian, void *context, N_Vector spare, N_Vector unused,
                            N_Vector also_unused) {
    (void)costate, (void)rate, (void)unused, (void)also_unused;
    const ode *ode = ((sundials_space *)context)->ode;
    int result = differentiate(context, time, state, spare);
    for (size_t j = 0; j < ode->state_count; j++)
        for (size_t i = 0; i < ode->state_count; i++)
            SM_ELEMENT_D(jacobian, i, j) = -callback_row(&ode->function, j)[i];
    return result;
}

static bool start_backwards(sundials_space *space, void *memory, int *which) {
    const ode *ode = space->ode;
    if (!sundials_add_solver(space, 1) || CVodeCreateB(memory, CV_BDF, which) ||
        CVodeInitB(memory, *which, costate_rate, ode->time, space->views[VIEW_COSTATE]) ||
        !set_limits(CVodeGetAdjCVodeBmem(memory, *which), ode) ||
        CVodeSetUserDataB(memory, *which, space) ||
        CVodeSetLinearSolverB(memory, *which, space->linear_solvers[1], space->jacobians[1]) ||
        CVodeSetJacFnB(memory, *which, costate_jacobian))
        return false;
    return ode->function.active_count == 0 ||
           !(CVodeQuadInitB(memory, *which, integrands, space->views[VIEW_INTEGRALS]) ||
             CVodeQuadSStolerancesB(memory, *which, ode->relative_tolerance,
                                    ode->absolute_tolerance) ||
             CVodeSetQuadErrConB(memory, *which, SUNTRUE));
}

/* The costate has jumped, so the method starts again. */
static int step_back(sundials_space *space, void *memory, int which, double goal) {
    N_Vector costate = space->views[VIEW_COSTATE], integrals = space->views[VIEW_INTEGRALS];
    bool has_integrals = space->ode->function.active_count > 0;
    double reached;
    int flag = CVodeReInitB(memory, which, space->ode->time, costate);
    if (flag >= 0 && has_integrals)
        flag = CVodeQuadReInitB(memory, which, integrals);
    if (flag >= 0)
        flag = CVodeB(memory, goal, CV_NORMAL);
    if (flag >= 0)
        flag = CVodeGetB(memory, which, &reached, costate);
    return flag >= 0 && has_integrals ? CVodeGetQuadB(memory, which, &reached, integrals) : flag;
}

static run_status go_forth_and_back(sundials_space *space, void *memory, const double *weights) {
    ode *ode = space->ode;
    double first_time = ode->time, *costate = NV_DATA_S(space->views[VIEW_COSTATE]);
    int which;
    for (; ode->next_output < ode->time_count; ode->next_output++) {
        int checkpoints,
            flag = CVodeF(memory, ode->times[ode->next_output], space->views[VIEW_STATE],
                          &ode->time, CV_NORMAL, &checkpoints);
        if (flag < 0)
            return sundials_fail(space, flag == CV_TOO_MUCH_WORK);
    }
    if (!start_backwards(space, memory, &which))
        return machine_out_of_memory(ode->function.machine);
    while (ode->next_output > 0) {
        size_t output = --ode->next_output;
        for (size_t i = 0; i < ode->state_count; i++)
            costate[i] += weights[output * ode->state_count + i];
        double goal = output > 0 ? ode->times[output - 1] : first_time;
        int flag = goal == ode->time ? 0 : step_back(space, memory, which, goal);
        if (flag < 0)
            return sundials_fail(space, flag == CV_TOO_MUCH_WORK);
        ode->time = goal;
    }
    return RUN_OK;
}

run_status ode_solve_adjoint(ode *ode, const double *weights, double *totals) {
    size_t n = ode->state_count, active_count = ode->function.active_count;
    sundials_space space;
    void *memory = NULL;
    bool is_ready =
        sundials_open(&space, ode, VIEW_COUNT) && sundials_view(&space, ode->values, n, 1) &&
        sundials_view(&space, totals + active_count, n, 1) &&
        sundials_view(&space, totals, active_count, 1) && start(&space, &memory, true) &&
        !CVodeAdjInit(memory, STEPS_PER_CHECKPOINT, CV_HERMITE);
    run_status status = is_ready ? go_forth_and_back(&space, memory, weights)
                                 : machine_out_of_memory(ode->function.machine);
    CVodeFree(&memory);
    sundials_close(&space);
    return status;
}
