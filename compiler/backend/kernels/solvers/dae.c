/* Differential-algebraic equations F(t, y, y', p) = 0, by IDAS, with exact Jacobians.
 *
 * The slopes s of the state obey (dF/dy) s + (dF/dy') s' + dF/dp = 0. We solve them with the state
 * as one system, since IDAS's own sensitivities keep to first order if the state is at rest.
 * Newton's method takes the state's Jacobian for each column, and leaves out the coupling between
 * them.
 *
 * The slopes' starting values need not satisfy the algebraic equations, but any implicit step does.
 * So we take two short steps in which only the state's error counts, and start again from there.
 * The initial rate y' only helps the solver to start, so the solution has no slope by it.
 *
 * A variable of index 2, such as a constraint's force, is fixed only by the rates of the others.
 * Its error is theirs divided by the step, so it is weighed by the step (Hairer and Wanner, Solving
 * Ordinary Differential Equations II, VII.4). Otherwise shorter steps would only look worse. */
#include "compiler/backend/kernels/solvers/sundials.h"

#include <float.h>
#include <idas/idas.h>
#include <math.h>
#include <string.h>

/* IDAS starts with at most a thousandth of the way to its goal, so the first steps are a millionth
 * of the way to the first time, and their error is about the square of that. */
static const double FIRST_GOAL = 1e-3;

/* An algebraic slope may be a difference of the others in its column, and so no more precise. */
static const double SLOPE_ROUNDING = 1000 * DBL_EPSILON;

enum { VIEW_STATE, VIEW_VALUES, VIEW_RATES, VIEW_COUNT };

typedef struct {
    sundials_space space;
    void *memory;
    double *point; /* The state and its rate, as the user's function takes them, and its result. */
    double first_time;
    bool *has_index_two;
    bool checks_slopes;
} dae;

static int call(dae *dae, double time, N_Vector values, N_Vector rates, double *result,
                bool needs_slopes) {
    callback *function = &dae->space.ode->function;
    size_t n = function->result_count;
    function->point[0] = time;
    memcpy(dae->point, NV_DATA_S(values), n * sizeof(double));
    memcpy(dae->point + n, NV_DATA_S(rates), n * sizeof(double));
    run_status status = needs_slopes ? callback_differentiate(function, dae->point, result)
                                     : callback_evaluate(function, dae->point, result);
    return sundials_outcome(&dae->space, status, result);
}

static int residuals(double time, N_Vector values, N_Vector rates, N_Vector results,
                     void *context) {
    const ode *ode = ((dae *)context)->space.ode;
    size_t n = ode->state_count;
    int outcome = call(context, time, values, rates, NV_DATA_S(results), ode->slope_count > 0);
    for (size_t column = 0, at = n; column < ode->slope_count; column++, at += n)
        for (size_t i = 0; i < n; i++) {
            const double *row = callback_row(&ode->function, i);
            NV_Ith_S(results, at + i) =
                kernel_dot(row, NV_DATA_S(values) + at, n) +
                kernel_dot(row + n, NV_DATA_S(rates) + at, n) +
                (column < ode->function.active_count ? row[2 * n + column] : 0);
        }
    return outcome;
}

static int jacobian(double time, double rate_weight, N_Vector values, N_Vector rates,
                    N_Vector results, SUNMatrix matrix, void *context, N_Vector spare,
                    N_Vector unused, N_Vector also_unused) {
    (void)results, (void)unused, (void)also_unused;
    const ode *ode = ((dae *)context)->space.ode;
    size_t n = ode->state_count;
    int outcome = call(context, time, values, rates, NV_DATA_S(spare), true);
    for (size_t i = 0; i < n; i++) {
        const double *row = callback_row(&ode->function, i);
        for (size_t j = 0; j < n; j++)
            SM_ELEMENT_D(matrix, i, j) = row[j] + rate_weight * row[n + j];
    }
    return outcome;
}

/* They are those whose rate no equation reads, and whose value no algebraic equation reads. */
static void find_index_two(dae *dae) {
    const ode *ode = dae->space.ode;
    N_Vector *views = dae->space.views;
    size_t n = ode->state_count;
    bool is_known =
        call(dae, ode->time, views[VIEW_VALUES], views[VIEW_RATES], dae->point + 2 * n, true) == 0;
    for (size_t j = 0; j < n; j++)
        dae->has_index_two[j] = is_known;
    for (size_t i = 0; is_known && i < n; i++) {
        const double *row = callback_row(&ode->function, i);
        bool is_algebraic = kernel_dot(row + n, row + n, n) == 0;
        for (size_t j = 0; j < n; j++)
            dae->has_index_two[j] &= row[is_algebraic ? j : n + j] == 0;
    }
}

/* IDAS takes the root mean square of the weighted errors, so more columns need larger weights. */
static int weigh_errors(N_Vector values, N_Vector weights, void *context) {
    const dae *dae = context;
    const ode *ode = dae->space.ode;
    size_t n = ode->state_count;
    double scale = sqrt((double)(1 + ode->slope_count)), step = 0;
    IDAGetLastStep(dae->memory, &step);
    double share = fmin(1, step / (ode->times[ode->time_count - 1] - dae->first_time));
    for (size_t at = 0; at < ode->value_count; at += n) {
        const double *column = NV_DATA_S(values) + at;
        double least = ode->absolute_tolerance;
        for (size_t i = 0; at > 0 && i < n; i++)
            least = MAX(least, SLOPE_ROUNDING * fabs(column[i]));
        for (size_t i = 0; i < n; i++)
            NV_Ith_S(weights, at + i) =
                at == 0 || dae->checks_slopes
                    ? scale * (dae->has_index_two[i] ? share : 1) /
                          (least + ode->relative_tolerance * fabs(column[i]))
                    : 0;
    }
    return 0;
}

static bool allocate(dae *dae, ode *ode) {
    machine *machine = ode->function.machine;
    sundials_space *space = &dae->space;
    size_t n = ode->state_count;
    double *rates = kernel_reals(machine, ode->value_count);
    dae->point = kernel_reals(machine, 3 * n);
    dae->has_index_two = machine_scratch(machine, n, sizeof(bool));
    if (!sundials_open(space, ode, VIEW_COUNT) || !rates || !dae->point || !dae->has_index_two)
        return false;
    memset(rates, 0, ode->value_count * sizeof *rates);
    memcpy(rates, ode->function.operands[ODE_START].reals + n, n * sizeof *rates);
    return sundials_view(space, ode->values, n, 1) &&
           sundials_view(space, ode->values, ode->value_count, 1) &&
           sundials_view(space, rates, ode->value_count, 1) && sundials_add_solver(space, 0) &&
           (dae->memory = IDACreate(space->context));
}

static bool configure(dae *dae) {
    const sundials_space *space = &dae->space;
    void *memory = dae->memory;
#if SUNDIALS_VERSION_MAJOR < 7
    if (IDASetErrFile(memory, NULL))
        return false;
#endif
    return !(IDAInit(memory, residuals, space->ode->time, space->views[VIEW_VALUES],
                     space->views[VIEW_RATES]) ||
             IDASetUserData(memory, dae) || IDAWFtolerances(memory, weigh_errors) ||
             IDASetMaxNumSteps(memory, space->ode->most_steps) ||
             IDASetMaxErrTestFails(memory, 20) ||
             IDASetLinearSolver(memory, space->linear_solvers[0], space->jacobians[0]) ||
             IDASetJacFn(memory, jacobian));
}

static int head_for(dae *dae, double goal, int task) {
    N_Vector *views = dae->space.views;
    return IDASolve(dae->memory, goal, &dae->space.ode->time, views[VIEW_VALUES], views[VIEW_RATES],
                    task);
}

/* The first step makes the slopes consistent, and the second their rates. For index 2 the second
 * makes only the slopes consistent, but no equation reads their rates. */
static int start_checking_slopes(dae *dae) {
    const ode *ode = dae->space.ode;
    N_Vector *views = dae->space.views;
    double goal = ode->time + FIRST_GOAL * (ode->times[0] - ode->time);
    int flag = 0;
    for (int step = 0; step < 2 && flag >= 0; step++)
        flag = head_for(dae, goal, IDA_ONE_STEP);
    for (size_t at = ode->state_count; at < ode->value_count; at++)
        if (dae->has_index_two[at % ode->state_count])
            NV_Ith_S(views[VIEW_RATES], at) = 0;
    dae->checks_slopes = true;
    return flag < 0 ? flag
                    : IDAReInit(dae->memory, ode->time, views[VIEW_VALUES], views[VIEW_RATES]);
}

static run_status advance(dae *dae) {
    ode *ode = dae->space.ode;
    find_index_two(dae);
    int flag = ode->slope_count > 0 ? start_checking_slopes(dae) : 0;
    while (flag >= 0 && ode->next_output < ode->time_count)
        if ((flag = head_for(dae, ode->times[ode->next_output], IDA_NORMAL)) >= 0)
            ode_record(ode);
    if (flag >= 0)
        return RUN_OK;
    if (dae->space.status == RUN_OK && ode->time == dae->first_time && flag != IDA_TOO_MUCH_WORK)
        return machine_fail(ode->function.machine, RUN_REJECT,
                            "the solver could not take a first step; the initial state and its "
                            "rate must make every residual zero");
    return sundials_fail(&dae->space, flag == IDA_TOO_MUCH_WORK);
}

run_status kernel_dae(machine *machine, const kernel_operand *operands) {
    ode ode;
    run_status status = ode_begin(&ode, machine, operands, true);
    if (status != RUN_OK)
        return status;
    dae dae = {.first_time = ode.time};
    status =
        allocate(&dae, &ode) && configure(&dae) ? advance(&dae) : machine_out_of_memory(machine);
    IDAFree(&dae.memory);
    sundials_close(&dae.space);
    return status;
}
