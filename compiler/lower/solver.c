/* Calls of the kernels that call a user's function in turn; solvers.h gives their operands. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/backend/kernels/solvers/solvers.h"
#include "compiler/lower/lowering.h"

#include <string.h>

static const char *const KERNEL_NAMES[] = {
    [SOLVER_ODE_RK45] = "ode_rk45",      [SOLVER_ODE_CKRK] = "ode_ckrk",
    [SOLVER_ODE_ADAMS] = "ode_adams",    [SOLVER_ODE_BDF] = "ode_bdf",
    [SOLVER_NEWTON] = "solve_newton",    [SOLVER_POWELL] = "solve_powell",
    [SOLVER_INTEGRATE] = "integrate_1d",
};

static bool is_ode(ast_solver solver) {
    return solver <= SOLVER_ODE_BDF;
}

static int64_t size_if_constant(const ir_node *size) {
    return ir_is_constant(size) ? size->low : -1;
}

/* The last value of the request is the size of the state. */
static void lower_callback_body(lowering *l, const ast_expression *solve,
                                const pack_request *load) {
    ir_builder *b = &l->b;
    ir_node *buffers[SOLVER_ARGUMENT_COUNT], *zero = ir_int(b, 0);
    for (size_t i = 0; i < SOLVER_ARGUMENT_COUNT; i++)
        buffers[i] = ir_argument_buffer(b, i);
    const value **forwarded = packing_unpack(l, load, &buffers[SOLVER_ARGUMENT_ACTIVE]);
    bool is_integral = solve->solver == SOLVER_INTEGRATE;
    value state = {.rank = !is_integral, .extents = {forwarded[load->count - 1]->scalar}};
    value_list arguments = {0};
    for (int i = 0; i < (is_integral ? 2 : is_ode(solve->solver)); i++)
        LIST_PUSH(l->job, arguments,
                  value_of(l, ir_load(b, buffers[SOLVER_ARGUMENT_POINT], ir_int(b, i))));
    if (!is_integral)
        LIST_PUSH(l->job, arguments, value_view(l, &state, buffers[SOLVER_ARGUMENT_STATE], zero));
    LIST_PUSH_ALL(l->job, arguments, forwarded, load->count - 1);
    const value *result = call_once(l, solve, arguments.items);
    const value *place = value_view(l, &state, buffers[SOLVER_ARGUMENT_RESULT], zero);
    value_match(l, place, result, state.rank, "the state", "the result of the function");
    value_store(l, place, result);
}

static ir_node *lower_callback(lowering *caller, const ast_expression *solve,
                               const pack_request *load, const pack *packed) {
    int64_t state = size_if_constant(load->values[load->count - 1]->scalar);
    bool is_integral = solve->solver == SOLVER_INTEGRATE;
    ir_argument arguments[SOLVER_ARGUMENT_COUNT] = {
        {"point", IR_REAL, IR_INPUT, is_integral ? 2 : is_ode(solve->solver)},
        {"state", IR_REAL, IR_ACTIVE, state},
        {"active", IR_REAL, IR_ACTIVE, size_if_constant(packed->sizes[PACK_ACTIVE])},
        {"passive", IR_REAL, IR_INPUT, size_if_constant(packed->sizes[PACK_PASSIVE])},
        {"integers", IR_INT, IR_INPUT, size_if_constant(packed->sizes[PACK_INTEGERS])},
        {"result", IR_REAL, IR_OUTPUT, is_integral ? 1 : state},
    };
    lowering *l = function_begin(caller->unit, caller->assembly, PURPOSE_CALLBACK, "callback",
                                 arguments, SOLVER_ARGUMENT_COUNT);
    l->b.where = caller->b.where;
    lower_callback_body(l, solve, load);
    function_end(l, true);
    return ir_emit(&caller->b, IR_FUNCTION, IR_INT, (ir_detail){.number = l->number}, NULL, 0);
}

static bool is_passive(const lowering *l, const ast_expression *operand, const value *v) {
    return (l->purpose != PURPOSE_DENSITY && l->purpose != PURPOSE_CALLBACK) || operand->is_data ||
           value_is_known(v);
}

static const value *add_ode_operands(lowering *l, const ast_expression *solve, const value **given,
                                     ir_node **x) {
    ir_builder *b = &l->b;
    bool start_is_active = !is_passive(l, solve->operands.items[0], given[0]) ||
                           !is_passive(l, solve->operands.items[1], given[1]);
    x[ODE_START] = value_whole(l, given[0])->buffer;
    x[ODE_STATE_COUNT] = given[0]->extents[0];
    x[ODE_START_TIME] = value_whole(l, given[1])->buffer;
    x[ODE_START_IS_ACTIVE] = ir_int(b, start_is_active);
    x[ODE_TIMES] = value_whole(l, given[2])->buffer;
    x[ODE_TIME_COUNT] = given[2]->extents[0];
    x[ODE_RELATIVE_TOLERANCE] = value_scalar(l, given[3], IR_REAL);
    x[ODE_ABSOLUTE_TOLERANCE] = value_scalar(l, given[4], IR_REAL);
    x[ODE_MOST_STEPS] = value_scalar(l, given[5], IR_INT);
    value *shape = value_shape_of_array(l, given[0], x[ODE_TIME_COUNT]);
    const value *solution = value_new(l, shape, IR_FILL_NONE, NULL);
    ir_node *inputs = ir_binary(b, IR_IADD, x[SOLVER_ACTIVE_COUNT],
                                start_is_active ? x[ODE_STATE_COUNT] : ir_int(b, 0));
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
    ir_node *x[ODE_OPERAND_COUNT] = {
        [SOLVER_FUNCTION] = lower_callback(l, solve, &load, &packed),
        [SOLVER_ACTIVE] = packed.buffers[PACK_ACTIVE],
        [SOLVER_ACTIVE_COUNT] = packed.sizes[PACK_ACTIVE],
        [SOLVER_PASSIVE] = packed.buffers[PACK_PASSIVE],
        [SOLVER_INTEGERS] = packed.buffers[PACK_INTEGERS],
    };
    const value *result = is_integral             ? add_integral_operands(l, given, x)
                          : is_ode(solve->solver) ? add_ode_operands(l, solve, given, x)
                                                  : add_root_operands(l, given, x);
    const kernel_info *kernel = kernel_find(KERNEL_NAMES[solve->solver]);
    ir_emit(&l->b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = kernel}, x, strlen(kernel->signature));
    return value_read(l, result);
}
