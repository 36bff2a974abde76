/* Algebraic systems, by GSL's solvers. By the implicit function theorem, f(x, p) = 0 gives dx/dp =
 * -inverse(df/dx) df/dp, so the adjoint is one linear solve, whatever path the search took. */
#include "compiler/backend/kernels/solvers/callback.h"

#include <float.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_multiroots.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { ADJOINT_GUESS = ADJOINT_SOLVER_COUNT, ADJOINT_SOLUTION };

typedef struct {
    callback function;
    run_status status;
    double *spare, *factors;
    lapack_int *pivots;
} equations;

/* The solvers' own vectors are contiguous. */
static int residuals(const gsl_vector *x, void *context, gsl_vector *f) {
    equations *equations = context;
    equations->status = callback_evaluate(&equations->function, x->data, f->data);
    return equations->status == RUN_OK ? GSL_SUCCESS : GSL_EBADFUNC;
}

static int residuals_and_jacobian(const gsl_vector *x, void *context, gsl_vector *f,
                                  gsl_matrix *jacobian) {
    equations *equations = context;
    equations->status =
        callback_differentiate(&equations->function, x->data, f ? f->data : equations->spare);
    for (size_t i = 0; i < x->size; i++)
        memcpy(gsl_matrix_ptr(jacobian, i, 0), callback_row(&equations->function, i),
               x->size * sizeof(double));
    return equations->status == RUN_OK ? GSL_SUCCESS : GSL_EBADFUNC;
}

static int jacobian_alone(const gsl_vector *x, void *context, gsl_matrix *jacobian) {
    return residuals_and_jacobian(x, context, NULL, jacobian);
}

static double length(const gsl_vector *x) {
    double total = 0;
    for (size_t i = 0; i < x->size; i++)
        total = hypot(total, x->data[i]);
    return total;
}

/* Newton's method has a solver of its own, as GSL's crashes if an allocation fails. */
static int newton_open(void *state, size_t n) {
    (void)state, (void)n;
    return GSL_SUCCESS;
}

static void newton_close(void *state) {
    (void)state;
}

static int newton_start(void *state, gsl_multiroot_function_fdf *system, gsl_vector *x,
                        gsl_vector *f, gsl_matrix *jacobian, gsl_vector *step) {
    (void)state, (void)step;
    return residuals_and_jacobian(x, system->params, f, jacobian);
}

/* A step that makes the residual larger is shortened, by the rule that GSL's manual gives. */
static int newton_step(void *state, gsl_multiroot_function_fdf *system, gsl_vector *x,
                       gsl_vector *f, gsl_matrix *jacobian, gsl_vector *step) {
    (void)state;
    equations *equations = system->params;
    lapack_int n = (lapack_int)x->size;
    gsl_matrix_view factors = gsl_matrix_view_array(equations->factors, x->size, x->size);
    gsl_matrix_transpose_memcpy(&factors.matrix, jacobian);
    gsl_vector_memcpy(step, f);
    if (LAPACKE_dgesv_work(LAPACK_COL_MAJOR, n, 1, equations->factors, n, equations->pivots,
                           step->data, n))
        return GSL_EDOM;
    gsl_vector_view trial = gsl_vector_view_array(equations->spare, x->size);
    double before = length(f), share = 1;
    for (;;) {
        for (size_t i = 0; i < x->size; i++)
            equations->spare[i] = x->data[i] - share * step->data[i];
        if (residuals(&trial.vector, equations, f) != GSL_SUCCESS)
            return GSL_EBADFUNC;
        double growth = length(f) / before;
        if (!(growth > 1 && share > DBL_EPSILON))
            break;
        share *= isinf(growth) ? 0.5 : (sqrt(1 + 6 * growth) - 1) / (3 * growth);
    }
    gsl_vector_memcpy(x, &trial.vector);
    gsl_vector_scale(step, -share);
    return jacobian_alone(x, equations, jacobian);
}

static const gsl_multiroot_fdfsolver_type newton = {"newton",     1,           newton_open,
                                                    newton_start, newton_step, newton_close};

/* However the search ends, its result stands if the residual is small enough. */
static run_status search(equations *equations, gsl_multiroot_fdfsolver *solver) {
    const kernel_operand *operands = equations->function.operands;
    size_t n = equations->function.state_count;
    double step_tolerance = operands[ROOT_STEP_TOLERANCE].real;
    double tolerance = operands[ROOT_FUNCTION_TOLERANCE].real;
    gsl_multiroot_function_fdf system = {residuals, jacobian_alone, residuals_and_jacobian, n,
                                         equations};
    gsl_vector_view guess = gsl_vector_view_array(operands[ROOT_GUESS].reals, n);
    int flag = gsl_multiroot_fdfsolver_set(solver, &system, &guess.vector);
    int64_t steps = 0;
    for (; flag == GSL_SUCCESS && equations->status == RUN_OK; steps++) {
        double residual = length(solver->f);
        bool has_settled = steps > 0 && residual <= tolerance &&
                           length(solver->dx) <= step_tolerance * length(solver->x);
        if (has_settled || residual == 0 || !isfinite(residual) ||
            steps == operands[ROOT_MOST_STEPS].integer)
            break;
        flag = gsl_multiroot_fdfsolver_iterate(solver);
    }
    if (equations->status != RUN_OK)
        return equations->status;
    if (!(length(solver->f) <= tolerance))
        return machine_fail(equations->function.machine, RUN_REJECT,
                            "no solution was found: after %lld steps the residual is %g, and the "
                            "function tolerance is %g",
                            (long long)steps, length(solver->f), tolerance);
    memcpy(operands[ROOT_SOLUTION].reals, solver->x->data, n * sizeof(double));
    return RUN_OK;
}

static bool describe(equations *equations, machine *machine, const kernel_operand *operands) {
    size_t n = (size_t)operands[ROOT_COUNT].integer;
    equations->status = RUN_OK;
    equations->spare = kernel_reals(machine, n);
    equations->factors = kernel_reals(machine, n * n);
    equations->pivots = machine_scratch(machine, n, sizeof(lapack_int));
    return equations->spare && equations->factors && equations->pivots &&
           callback_start(&equations->function, machine, operands, n, n);
}

static run_status solve(machine *machine, const kernel_operand *operands,
                        const gsl_multiroot_fdfsolver_type *method) {
    size_t n = (size_t)operands[ROOT_COUNT].integer;
    if (n == 0)
        return machine_fail(machine, RUN_FATAL, "the guess must not be empty");
    if (!vector_is_finite(operands[ROOT_GUESS].reals, n))
        return machine_fail(machine, RUN_REJECT, "the guess must be finite");
    run_status status = callback_require_steps(machine, operands[ROOT_MOST_STEPS].integer);
    if (status == RUN_OK)
        status =
            callback_require_tolerance(machine, "function", operands[ROOT_FUNCTION_TOLERANCE].real);
    if (status != RUN_OK)
        return status;
    equations equations;
    if (!describe(&equations, machine, operands))
        return RUN_FATAL;
    gsl_multiroot_fdfsolver *solver = gsl_multiroot_fdfsolver_alloc(method, n);
    if (!solver)
        return machine_out_of_memory(machine);
    status = search(&equations, solver);
    gsl_multiroot_fdfsolver_free(solver);
    return status;
}

run_status kernel_solve_newton(machine *machine, const kernel_operand *operands) {
    return solve(machine, operands, &newton);
}

run_status kernel_solve_powell(machine *machine, const kernel_operand *operands) {
    return solve(machine, operands, gsl_multiroot_fdfsolver_hybridsj);
}

run_status kernel_root_adjoint(machine *machine, const kernel_operand *operands,
                               double *const *adjoints) {
    if (!adjoints[ADJOINT_ACTIVE])
        return RUN_OK;
    size_t n = (size_t)operands[ROOT_COUNT].integer;
    equations equations;
    callback *function = &equations.function;
    if (!describe(&equations, machine, operands))
        return RUN_FATAL;
    run_status status =
        callback_differentiate(function, operands[ROOT_SOLUTION].reals, equations.spare);
    if (status != RUN_OK)
        return status;
    /* Read by columns, the rows of slopes are the transposed Jacobian that is needed. */
    double *weights = adjoints[ADJOINT_SOLUTION];
    if (LAPACKE_dgesv_work(LAPACK_COL_MAJOR, n, 1, function->slopes, n + function->active_count,
                           equations.pivots, weights, n))
        return machine_fail(machine, RUN_REJECT,
                            "the solution has no derivative, as the system is singular there");
    for (size_t i = 0; i < n; i++)
        for (size_t k = 0; k < function->active_count; k++)
            adjoints[ADJOINT_ACTIVE][k] -= weights[i] * callback_row(function, i)[n + k];
    return RUN_OK;
}
