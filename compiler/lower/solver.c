/* Calls of the kernels that call a user's function in turn; solvers.h gives their operands. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/backend/kernels/solvers/solvers.h"
#include "compiler/lower/lowering.h"
#include "compiler/passes/pass.h"

#include <string.h>

/* In multiplications for each step. Above it, the adjoint equations beat the sensitivities. */
#define MOST_SENSITIVITY_WORK 5000.0

/* The user's function takes this many reals, and then this many vectors as long as the state. */
static const struct {
    const char *kernel;
    int points, states;
} solvers[] = {
    [SOLVER_ODE_RK45] = {"ode_rk45", 1, 1},
    [SOLVER_ODE_CKRK] = {"ode_ckrk", 1, 1},
    [SOLVER_ODE_ADAMS] = {"ode_adams", 1, 1},
    [SOLVER_ODE_BDF] = {"ode_bdf", 1, 1},
    [SOLVER_ODE_ADJOINT] = {"ode_costate", 1, 1},
    [SOLVER_DAE] = {"dae", 1, 2},
    [SOLVER_NEWTON] = {"solve_newton", 0, 1},
    [SOLVER_POWELL] = {"solve_powell", 0, 1},
    [SOLVER_INTEGRATE] = {"integrate_1d", 2, 0},
    [SOLVER_LAPLACE_MARGINAL] = {"laplace_marginal", 0, 1},
    [SOLVER_LAPLACE_POSTERIOR] = {"laplace_posterior", 0, 1},
};

static bool is_laplace(ast_solver solver) {
    return solver >= SOLVER_LAPLACE_MARGINAL;
}

static int64_t size_if_constant(const ir_node *size) {
    return ir_is_constant(size) ? size->low : -1;
}

static ir_node *function_operand(lowering *l, size_t number) {
    return ir_emit(&l->b, IR_FUNCTION, IR_INT, (ir_detail){.number = number}, NULL, 0);
}

/* The last value of the request is the size of the state. */
static void lower_callback_body(lowering *l, const ast_expression *solve,
                                const pack_request *load) {
    ir_builder *b = &l->b;
    ir_node *buffers[SOLVER_ARGUMENT_COUNT], *zero = ir_int(b, 0);
    for (size_t i = 0; i < SOLVER_ARGUMENT_COUNT; i++)
        buffers[i] = ir_argument_buffer(b, i);
    const value **forwarded = packing_unpack(l, load, &buffers[SOLVER_ARGUMENT_ACTIVE]);
    int states = solvers[solve->solver].states;
    value state = {.rank = states > 0, .extents = {forwarded[load->count - 1]->scalar}};
    value_list arguments = {0};
    for (int i = 0; i < solvers[solve->solver].points; i++)
        LIST_PUSH(l->job, arguments,
                  value_of(l, ir_load(b, buffers[SOLVER_ARGUMENT_POINT], ir_int(b, i))));
    for (int i = 0; i < states; i++)
        LIST_PUSH(
            l->job, arguments,
            value_view(l, &state, buffers[SOLVER_ARGUMENT_STATE], i ? state.extents[0] : zero));
    LIST_PUSH_ALL(l->job, arguments, forwarded, load->count - 1);
    const value *result = call_once(l, solve, arguments.items);
    if (is_laplace(solve->solver)) {
        ir_accumulate(b, buffers[SOLVER_ARGUMENT_RESULT], zero, value_scalar(l, result, IR_REAL));
        return;
    }
    const value *place = value_view(l, &state, buffers[SOLVER_ARGUMENT_RESULT], zero);
    value_match(l, place, result, state.rank, "the state", "the result of the function");
    value_store(l, place, result);
}

static ir_node *lower_callback(lowering *caller, const ast_expression *solve,
                               const pack_request *load, const pack *packed) {
    int64_t state = size_if_constant(load->values[load->count - 1]->scalar);
    bool is_sum = is_laplace(solve->solver),
         is_scalar = is_sum || solve->solver == SOLVER_INTEGRATE;
    ir_argument arguments[SOLVER_ARGUMENT_COUNT] = {
        {"point", IR_REAL, IR_INPUT, solvers[solve->solver].points},
        {"state", IR_REAL, IR_ACTIVE, state < 0 ? state : solvers[solve->solver].states * state},
        {"active", IR_REAL, IR_ACTIVE, size_if_constant(packed->sizes[PACK_ACTIVE])},
        {"passive", IR_REAL, IR_INPUT, size_if_constant(packed->sizes[PACK_PASSIVE])},
        {"integers", IR_INT, IR_INPUT, size_if_constant(packed->sizes[PACK_INTEGERS])},
        {"result", IR_REAL, is_sum ? IR_SUM : IR_OUTPUT, is_scalar ? 1 : state},
    };
    lowering *l = function_begin(caller->unit, caller->assembly, PURPOSE_CALLBACK, "callback",
                                 arguments, SOLVER_ARGUMENT_COUNT);
    l->b.where = caller->b.where;
    l->b.function->is_callback = true;
    lower_callback_body(l, solve, load);
    function_end(l, true);
    return function_operand(caller, l->number);
}

static bool is_passive(const lowering *l, const ast_expression *operand, const value *v) {
    return (l->purpose != PURPOSE_DENSITY && l->purpose != PURPOSE_CALLBACK) || operand->is_data ||
           value_is_known(v);
}

static ir_node *join_state_and_rate(lowering *l, const value *state, const value *rate) {
    ir_builder *b = &l->b;
    value_match(l, state, rate, 1, "the initial state", "its rate");
    ir_node *count = state->extents[0];
    ir_node *both = ir_alloc(b, IR_REAL, ir_binary(b, IR_IADD, count, count), IR_FILL_NONE, NULL);
    value_store(l, value_view(l, value_shape(l, state), both, ir_int(b, 0)), state);
    value_store(l, value_view(l, value_shape(l, state), both, count), rate);
    return both;
}

/* The two methods agree to the tolerances, so a small problem takes the quicker. */
static ast_solver choose_method(ast_solver solver, const ir_node *state_count,
                                const ir_node *active_count) {
    double n = (double)state_count->high, work = n * n * (n + (double)active_count->high);
    return solver == SOLVER_ODE_ADJOINT && work <= MOST_SENSITIVITY_WORK ? SOLVER_ODE_BDF : solver;
}

static const value *add_ode_operands(lowering *l, const ast_expression *solve, ast_solver method,
                                     const value **given, ir_node **x) {
    ir_builder *b = &l->b;
    bool start_is_active =
        !is_passive(l, solve->operands.items[0], given[0]) ||
        (method != SOLVER_DAE && !is_passive(l, solve->operands.items[1], given[1]));
    int slopes = method == SOLVER_ODE_ADJOINT ? ODE_NO_SLOPES
                 : start_is_active            ? ODE_ALL_SLOPES
                                              : ODE_ACTIVE_SLOPES;
    x[ODE_START] = method == SOLVER_DAE ? join_state_and_rate(l, given[0], given[6])
                                        : value_whole(l, given[0])->buffer;
    x[ODE_STATE_COUNT] = given[0]->extents[0];
    x[ODE_START_TIME] = value_whole(l, given[1])->buffer;
    x[ODE_SLOPES] = ir_int(b, slopes);
    x[ODE_TIMES] = value_whole(l, given[2])->buffer;
    x[ODE_TIME_COUNT] = given[2]->extents[0];
    x[ODE_RELATIVE_TOLERANCE] = value_scalar(l, given[3], IR_REAL);
    x[ODE_ABSOLUTE_TOLERANCE] = value_scalar(l, given[4], IR_REAL);
    x[ODE_MOST_STEPS] = value_scalar(l, given[5], IR_INT);
    value *shape = value_shape_of_array(l, given[0], x[ODE_TIME_COUNT]);
    const value *solution = value_new(l, shape, IR_FILL_NONE, NULL);
    ir_node *inputs = slopes == ODE_NO_SLOPES ? ir_int(b, 0) : x[SOLVER_ACTIVE_COUNT];
    if (slopes == ODE_ALL_SLOPES)
        inputs = ir_binary(b, IR_IADD, inputs, x[ODE_STATE_COUNT]);
    x[ODE_SOLUTION] = solution->buffer;
    x[ODE_SENSITIVITIES] =
        value_new(l, value_shape_of_array(l, shape, inputs), IR_FILL_NONE, NULL)->buffer;
    return solution;
}

static const value *add_root_operands(lowering *l, const value **given, ir_node **x) {
    x[ROOT_GUESS] = value_whole(l, given[0])->buffer;
    x[ROOT_COUNT] = given[0]->extents[0];
    x[ROOT_STEP_TOLERANCE] = value_scalar(l, given[1], IR_REAL);
    x[ROOT_FUNCTION_TOLERANCE] = value_scalar(l, given[2], IR_REAL);
    x[ROOT_MOST_STEPS] = value_scalar(l, given[3], IR_INT);
    const value *solution = value_new(l, given[0], IR_FILL_NONE, NULL);
    x[ROOT_SOLUTION] = solution->buffer;
    return solution;
}

static const value *add_integral_operands(lowering *l, const value **given, ir_node **x) {
    ir_builder *b = &l->b;
    x[INTEGRAL_LIMITS] = ir_alloc(b, IR_REAL, ir_int(b, 2), IR_FILL_NONE, NULL);
    for (int i = 0; i < 2; i++)
        ir_store(b, x[INTEGRAL_LIMITS], ir_int(b, i), value_scalar(l, given[i], IR_REAL));
    x[INTEGRAL_RELATIVE_TOLERANCE] = value_scalar(l, given[2], IR_REAL);
    const value *integral = value_new(l, given[0], IR_FILL_NONE, NULL);
    x[INTEGRAL_VALUE] = integral->buffer;
    return integral;
}

static const ir_function *with_forwarded_as(job *job, const ir_function *callback, ir_role role) {
    ir_function *copy = job_copy(job, callback, 1, sizeof *copy);
    ir_argument *arguments =
        job_copy(job, callback->arguments, callback->argument_count, sizeof *arguments);
    arguments[SOLVER_ARGUMENT_ACTIVE].role = role;
    copy->arguments = arguments;
    return copy;
}

/* Adds the callback's tangent by its state alone to the program. NULL if there is no rule. */
static ir_node *add_tangent(lowering *l, const ir_node *callback) {
    ir_program *program = &l->assembly->program;
    const ir_function *function = program->entries.items[callback->detail.number].function;
    const ir_function *tangent =
        pass_tangent(&(optimiser){.job = l->job}, with_forwarded_as(l->job, function, IR_INPUT));
    if (!tangent)
        return NULL;
    ir_entry entry = {.function = with_forwarded_as(l->job, tangent, IR_ACTIVE),
                      .needs_derivative = true};
    LIST_PUSH(l->job, program->entries, entry);
    return function_operand(l, program->entries.count - 1);
}

static const value *add_laplace_operands(lowering *l, const ast_expression *solve,
                                         const value **given, ir_node **x) {
    const value *covariance = given[0], **options = given[2]->parts;
    ir_node *first = add_tangent(l, x[SOLVER_FUNCTION]);
    /* Only the adjoint needs third derivatives. */
    bool has_adjoint = solve->solver == SOLVER_LAPLACE_MARGINAL &&
                       (l->purpose == PURPOSE_DENSITY || l->purpose == PURPOSE_CALLBACK);
    ir_node *second = first && has_adjoint ? add_tangent(l, first) : first;
    x[LAPLACE_TANGENT] = second ? first : x[SOLVER_FUNCTION];
    x[LAPLACE_SECOND_TANGENT] = second ? second : x[SOLVER_FUNCTION];
    x[LAPLACE_HAS_TANGENTS] = ir_int(&l->b, second != NULL);
    x[LAPLACE_COVARIANCE] = value_whole(l, covariance)->buffer;
    x[LAPLACE_COUNT] = covariance->extents[0];
    x[LAPLACE_COLUMNS] = covariance->extents[1];
    x[LAPLACE_BLOCK_SIZE] = value_scalar(l, given[1], IR_INT);
    x[LAPLACE_GUESS] = value_whole(l, options[0])->buffer;
    x[LAPLACE_GUESS_COUNT] = options[0]->extents[0];
    x[LAPLACE_TOLERANCE] = value_scalar(l, options[1], IR_REAL);
    x[LAPLACE_MOST_STEPS] = value_scalar(l, options[2], IR_INT);
    const value *vector = value_new(
        l, &(value){.kind = VALUE_VIEW, .type = IR_REAL, .rank = 1, .extents = {x[LAPLACE_COUNT]}},
        IR_FILL_NONE, NULL);
    if (solve->solver == SOLVER_LAPLACE_MARGINAL) {
        const value *density = value_new(l, value_of(l, ir_real(&l->b, 0)), IR_FILL_NONE, NULL);
        x[LAPLACE_VALUE] = density->buffer;
        x[LAPLACE_WEIGHTS] = vector->buffer;
        return density;
    }
    const value *parts[] = {vector, value_new(l, covariance, IR_FILL_NONE, NULL)};
    x[LAPLACE_MEAN] = parts[0]->buffer;
    x[LAPLACE_FACTOR] = parts[1]->buffer;
    return value_with_leaves(l, value_shape_of_type(l, solve->type), parts);
}

const value *lower_solver(lowering *l, const ast_expression *solve) {
    const value **given = lower_operands(l, solve);
    bool is_integral = solve->solver == SOLVER_INTEGRATE;
    size_t count = solve->operands.count - solve->fixed_count;
    bool *passive = JOB_ARRAY(l->job, bool, count + 1);
    pack_request load = {JOB_ARRAY(l->job, const value *, count + 1), count + 1, passive, true};
    for (size_t i = 0, k = solve->fixed_count; i < count; i++, k++) {
        load.values[i] = given[k];
        passive[i] = is_passive(l, solve->operands.items[k], given[k]);
    }
    load.values[count] = value_of(l, is_integral ? ir_int(&l->b, 0) : given[0]->extents[0]);
    pack packed = packing_pack(l, &load);
    ir_node *x[LAPLACE_OPERAND_COUNT] = {
        [SOLVER_FUNCTION] = lower_callback(l, solve, &load, &packed),
        [SOLVER_ACTIVE] = packed.buffers[PACK_ACTIVE],
        [SOLVER_ACTIVE_COUNT] = packed.sizes[PACK_ACTIVE],
        [SOLVER_PASSIVE] = packed.buffers[PACK_PASSIVE],
        [SOLVER_INTEGERS] = packed.buffers[PACK_INTEGERS],
    };
    ast_solver method =
        choose_method(solve->solver, load.values[count]->scalar, x[SOLVER_ACTIVE_COUNT]);
    const value *result = is_integral            ? add_integral_operands(l, given, x)
                          : is_laplace(method)   ? add_laplace_operands(l, solve, given, x)
                          : method <= SOLVER_DAE ? add_ode_operands(l, solve, method, given, x)
                                                 : add_root_operands(l, given, x);
    const kernel_info *kernel = kernel_find(solvers[method].kernel);
    ir_emit(&l->b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = kernel}, x, strlen(kernel->signature));
    return value_read(l, result);
}
