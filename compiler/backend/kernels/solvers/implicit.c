/* The multistep methods of CVODES, with exact Jacobians and staggered sensitivities. */
#include "compiler/backend/kernels/solvers/ode.h"
#include "compiler/backend/kernels/solvers/vector_operations.h"

#include <cvodes/cvodes.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

/* What CVODES wants from a callback. After a retry it takes a shorter step. */
enum { CALL_DONE = 0, CALL_RETRY = 1, CALL_STOP = -1 };

typedef struct {
    ode *ode;
    run_status status; /* Of the last call of the user's function. */
    SUNContext context;
    N_Vector *columns; /* Views of the values. */
    size_t column_count;
    SUNMatrix jacobian;
    SUNLinearSolver linear_solver;
    void *memory;
} implicit_integrator;

/* CVODES would print its errors and warnings. We word our own from its statuses. */
#if SUNDIALS_VERSION_MAJOR >= 7
#define NO_COMMUNICATOR SUN_COMM_NULL
static int silence(implicit_integrator *integrator) {
    return SUNContext_ClearErrHandlers(integrator->context) ||
           CVodeSetMaxHnilWarns(integrator->memory, -1);
}
#else
#define NO_COMMUNICATOR NULL
static int silence(implicit_integrator *integrator) {
    return CVodeSetErrFile(integrator->memory, NULL);
}
#endif

static int outcome(implicit_integrator *integrator, run_status status, N_Vector rate) {
    integrator->status = status;
    if (status != RUN_OK)
        return status == RUN_FATAL ? CALL_STOP : CALL_RETRY;
    return vector_is_finite(NV_DATA_S(rate), integrator->ode->state_count) ? CALL_DONE : CALL_RETRY;
}

static int state_rate(double time, N_Vector state, N_Vector rate, void *context) {
    implicit_integrator *integrator = context;
    callback *function = &integrator->ode->function;
    function->point[0] = time;
    return outcome(integrator, callback_evaluate(function, NV_DATA_S(state), NV_DATA_S(rate)),
                   rate);
}

static int differentiate(implicit_integrator *integrator, double time, N_Vector state,
                         N_Vector spare) {
    callback *function = &integrator->ode->function;
    function->point[0] = time;
    run_status status = callback_differentiate(function, NV_DATA_S(state), NV_DATA_S(spare));
    return outcome(integrator, status, spare);
}

static int state_jacobian(double time, N_Vector state, N_Vector rate, SUNMatrix jacobian,
                          void *context, N_Vector spare, N_Vector unused, N_Vector also_unused) {
    (void)rate, (void)unused, (void)also_unused;
    const ode *ode = ((implicit_integrator *)context)->ode;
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
        ode_slope_rates(((implicit_integrator *)context)->ode, column, 1, NV_DATA_S(slopes[column]),
                        NV_DATA_S(rates[column]));
    return result;
}

static bool allocate(implicit_integrator *integrator, bool is_bdf) {
    const ode *ode = integrator->ode;
    size_t n = ode->state_count;
    integrator->columns =
        machine_scratch(ode->function.machine, 1 + ode->slope_count, sizeof(N_Vector));
    if (!integrator->columns || SUNContext_Create(NO_COMMUNICATOR, &integrator->context))
        return false;
    for (size_t k = 0; k <= ode->slope_count; k++, integrator->column_count++)
        if (!(integrator->columns[k] = N_VMake_Serial(n, ode->values + k * n, integrator->context)))
            return false;
    for (size_t k = 0; k < integrator->column_count; k++)
        vector_operations_install(integrator->columns[k]);
    return (integrator->jacobian = SUNDenseMatrix(n, n, integrator->context)) &&
           (integrator->linear_solver = SUNLinSol_Dense(
                integrator->columns[0], integrator->jacobian, integrator->context)) &&
           (integrator->memory = CVodeCreate(is_bdf ? CV_BDF : CV_ADAMS, integrator->context));
}

static bool configure(implicit_integrator *integrator) {
    const ode *ode = integrator->ode;
    void *memory = integrator->memory;
    if (silence(integrator) || CVodeInit(memory, state_rate, ode->time, integrator->columns[0]) ||
        CVodeSetUserData(memory, integrator) ||
        CVodeSStolerances(memory, ode->relative_tolerance, ode->absolute_tolerance) ||
        CVodeSetMaxNumSteps(memory, ode->most_steps) || CVodeSetMaxErrTestFails(memory, 20) ||
        CVodeSetMaxConvFails(memory, 50) ||
        CVodeSetLinearSolver(memory, integrator->linear_solver, integrator->jacobian) ||
        CVodeSetJacFn(memory, state_jacobian))
        return false;
    return ode->slope_count == 0 ||
           !(CVodeSensInit(memory, ode->slope_count, CV_STAGGERED, slope_rates,
                           integrator->columns + 1) ||
             CVodeSensEEtolerances(memory) || CVodeSetSensErrCon(memory, SUNTRUE));
}

static void release(implicit_integrator *integrator) {
    CVodeFree(&integrator->memory);
    SUNLinSolFree(integrator->linear_solver);
    SUNMatDestroy(integrator->jacobian);
    for (size_t k = 0; k < integrator->column_count; k++)
        N_VDestroy(integrator->columns[k]);
    if (integrator->context)
        SUNContext_Free(&integrator->context);
}

static run_status advance(implicit_integrator *integrator) {
    ode *ode = integrator->ode;
    for (; ode->next_output < ode->time_count; ode_record(ode)) {
        double goal = ode->times[ode->next_output];
        if (goal == ode->time)
            continue;
        int flag = CVode(integrator->memory, goal, integrator->columns[0], &ode->time, CV_NORMAL);
        if (flag >= 0 && ode->slope_count > 0)
            flag = CVodeGetSens(integrator->memory, &ode->time, integrator->columns + 1);
        if (flag >= 0)
            continue;
        if (integrator->status != RUN_OK)
            return integrator->status;
        if (flag == CV_TOO_MUCH_WORK)
            return ode_fail_for_steps(ode);
        return machine_fail(ode->function.machine, RUN_REJECT,
                            "the solver could not meet its tolerances after the time %g",
                            ode->time);
    }
    return RUN_OK;
}

run_status ode_advance_implicitly(ode *ode, bool is_bdf) {
    implicit_integrator integrator = {.ode = ode};
    run_status status = allocate(&integrator, is_bdf) && configure(&integrator)
                            ? advance(&integrator)
                            : machine_out_of_memory(ode->function.machine);
    release(&integrator);
    return status;
}
