/* The functions that take a function. Each older spelling is brought to the modern form. */
#include "compiler/check/checker.h"

typedef enum {
    FORM_PLAIN,     /* The inputs, then the arguments to forward. */
    FORM_TOLERANCE, /* The inputs, the controls, then the arguments to forward. */
    FORM_ADJOINT,   /* The same, with the adjoint method's controls. */
    FORM_THETA      /* The inputs, theta, x_r, x_i, and perhaps the controls. */
} solver_form;

enum { THETA_ARGUMENTS = 3, MOST_CONTROLS = 3, ADJOINT_CONTROLS = 11 };

typedef struct {
    const char *name;
    ast_solver solver;
    solver_form form;
} solver_row;

static const solver_row rows[] = {
    {"ode_rk45", SOLVER_ODE_RK45, FORM_PLAIN},
    {"ode_rk45_tol", SOLVER_ODE_RK45, FORM_TOLERANCE},
    {"ode_ckrk", SOLVER_ODE_CKRK, FORM_PLAIN},
    {"ode_ckrk_tol", SOLVER_ODE_CKRK, FORM_TOLERANCE},
    {"ode_adams", SOLVER_ODE_ADAMS, FORM_PLAIN},
    {"ode_adams_tol", SOLVER_ODE_ADAMS, FORM_TOLERANCE},
    {"ode_bdf", SOLVER_ODE_BDF, FORM_PLAIN},
    {"ode_bdf_tol", SOLVER_ODE_BDF, FORM_TOLERANCE},
    {"ode_adjoint_tol_ctl", SOLVER_ODE_ADJOINT, FORM_ADJOINT},
    {"dae", SOLVER_DAE, FORM_PLAIN},
    {"dae_tol", SOLVER_DAE, FORM_TOLERANCE},
    {"integrate_ode", SOLVER_ODE_RK45, FORM_THETA},
    {"integrate_ode_rk45", SOLVER_ODE_RK45, FORM_THETA},
    {"integrate_ode_adams", SOLVER_ODE_ADAMS, FORM_THETA},
    {"integrate_ode_bdf", SOLVER_ODE_BDF, FORM_THETA},
    {"solve_newton", SOLVER_NEWTON, FORM_PLAIN},
    {"solve_newton_tol", SOLVER_NEWTON, FORM_TOLERANCE},
    {"solve_powell", SOLVER_POWELL, FORM_PLAIN},
    {"solve_powell_tol", SOLVER_POWELL, FORM_TOLERANCE},
    {"algebra_solver", SOLVER_POWELL, FORM_THETA},
    {"algebra_solver_newton", SOLVER_NEWTON, FORM_THETA},
    {"integrate_1d", SOLVER_INTEGRATE, FORM_THETA},
    {"integrate_1d_double_exponential", SOLVER_INTEGRATE, FORM_PLAIN},
    {"integrate_1d_double_exponential_tol", SOLVER_INTEGRATE, FORM_TOLERANCE},
    {"integrate_1d_gauss_kronrod", SOLVER_INTEGRATE, FORM_PLAIN},
    {"integrate_1d_gauss_kronrod_tol", SOLVER_INTEGRATE, FORM_TOLERANCE},
};

/* The defaults are Stan's. A third control is a count of steps. */
static const struct {
    size_t inputs, controls;
    double defaults[MOST_CONTROLS];
} families[] = {[SOLVER_ODE_RK45] = {3, 3, {1e-6, 1e-6, 1e6}},
                [SOLVER_ODE_CKRK] = {3, 3, {1e-6, 1e-6, 1e6}},
                [SOLVER_ODE_ADAMS] = {3, 3, {1e-10, 1e-10, 1e8}},
                [SOLVER_ODE_BDF] = {3, 3, {1e-10, 1e-10, 1e8}},
                [SOLVER_ODE_ADJOINT] = {3, 3, {0}},
                [SOLVER_DAE] = {4, 3, {1e-10, 1e-10, 1e8}},
                [SOLVER_NEWTON] = {1, 3, {1e-3, 1e-6, 200}},
                [SOLVER_POWELL] = {1, 3, {1e-10, 1e-6, 1000}},
                [SOLVER_INTEGRATE] = {2, 1, {0x1p-26}}};

static bool is_ode(ast_solver solver) {
    return solver <= SOLVER_DAE;
}

const char *solver_function_name(checker *checker, const ast_expression *node, size_t position) {
    const ast_expression *given = node->operands.items[position];
    const char *name =
        given->kind == EXPRESSION_VARIABLE ? call_normalised_name(checker, given->text) : "";
    if (!function_user(checker, name))
        check_fail(checker, given->where, "%s of %s must name a function from the functions block",
                   position == 0 ? "the first argument" : "this argument", node->text);
    if (has_suffix(name, "_rng") || has_suffix(name, "_lp") || has_suffix(name, "_jacobian"))
        check_fail(checker, given->where, "%s cannot take an _rng, _lp or _jacobian function",
                   node->text);
    return name;
}

/* Checks every argument but the first, which it returns as the name of the user's function. */
static const char *check_arguments(checker *checker, const ast_expression *node, size_t fewest) {
    if (node->operands.count < fewest)
        check_fail(checker, node->where, "%s takes at least %zu arguments, but has %zu", node->text,
                   fewest, node->operands.count);
    const char *name = solver_function_name(checker, node, 0);
    expression_check_all(checker,
                         (ast_expressions){node->operands.items + 1, node->operands.count - 1, 0});
    return name;
}

ast_expression *solver_call_given(checker *checker, const ast_expression *node, size_t position,
                                  ast_expressions arguments, ast_type result) {
    const char *name = solver_function_name(checker, node, position);
    overload chosen =
        overload_among(function_user(checker, name), arguments, false, checker->frame->is_extended);
    if (!chosen.definition || !type_equal(chosen.definition->function.result, result))
        check_fail(checker, node->operands.items[position]->where,
                   "%s needs %s to take (%s) and return %s", node->text, name,
                   type_list(checker, arguments), type_phrase(checker, result));
    return overload_call(checker, chosen, name, node->where, arguments);
}

/* Calls the library's definition that takes these arguments and then the user's function. */
static ast_expression *call_template(checker *checker, const char *name, const char *shown,
                                     ast_expressions arguments, const ast_expression *given) {
    LIST_PUSH(checker->job, arguments,
              template_tree(checker, given->where, given->function, (ast_expressions){0}));
    return template_call(checker, template_find(checker, name, arguments.count), shown,
                         given->where, arguments);
}

/* A call of the user's function as the solver makes it, with placeholders for what it varies. */
static ast_expression *call_as_solver(checker *checker, const ast_expression *node,
                                      const solver_row *row, const char *name,
                                      ast_expression *const *forwarded, size_t count) {
    bool has_array_state = is_ode(row->solver) && row->form == FORM_THETA;
    ast_type state = row->solver == SOLVER_INTEGRATE ? REAL_TYPE : VECTOR_TYPE;
    if (has_array_state)
        state = ARRAY_TYPE(TYPE_REAL, 1);
    ast_expressions arguments = {0};
    if (is_ode(row->solver) || row->solver == SOLVER_INTEGRATE)
        LIST_PUSH(checker->job, arguments, node_placeholder(checker, node->where, REAL_TYPE));
    size_t states = row->solver == SOLVER_DAE ? 2 : 1;
    for (size_t i = 0; i < states; i++)
        LIST_PUSH(checker->job, arguments, node_placeholder(checker, node->where, state));
    LIST_PUSH_ALL(checker->job, arguments, forwarded, count);
    ast_expression *call = solver_call_given(checker, node, 0, arguments, state);
    if (has_array_state)
        return call_template(checker, "_rate", name, call->operands, call);
    for (size_t i = 1; i <= states; i++)
        if (!type_equal(call->operands.items[arguments.count - count - i]->type, state))
            check_fail(checker, node->where, "%s needs %s to take its state as %s", node->text,
                       name, type_phrase(checker, state));
    return call;
}

static ast_expression *input_of(checker *checker, const solver_row *row, size_t position,
                                ast_expression *value) {
    if (row->solver == SOLVER_INTEGRATE)
        return node_require(checker, value, REAL_TYPE, "a limit of integration");
    if (row->solver == SOLVER_DAE && position == 1)
        return node_require(checker, value, VECTOR_TYPE, "the initial rate");
    if (row->solver == SOLVER_DAE && position > 1 && overload_is_active(checker, value))
        check_fail(checker, value->where,
                   "the times of %s must be data, but this may depend on parameters", row->name);
    position -= row->solver == SOLVER_DAE && position > 1;
    if (position == 1)
        return node_require(checker, value, REAL_TYPE, "the initial time");
    if (position == 2)
        return node_require(checker, value, ARRAY_TYPE(TYPE_REAL, 1), "the times");
    bool is_array = is_ode(row->solver) && row->form == FORM_THETA;
    value = node_require(checker, value, is_array ? ARRAY_TYPE(TYPE_REAL, 1) : VECTOR_TYPE,
                         "the starting value");
    return node_convert(checker, value, VECTOR_TYPE);
}

static ast_expression *control_of(checker *checker, size_t position, ast_expression *value) {
    if (position + 1 < MOST_CONTROLS)
        return node_require(checker, value, REAL_TYPE, "a tolerance");
    if (type_equal(value->type, REAL_TYPE))
        return call_library(checker, "to_int", value->where, LIST_OF(checker, value));
    return node_require(checker, value, INT_TYPE, "the limit on steps");
}

/* The library checks the adjoint method's controls, and reduces them to the usual three. */
static ast_expression **reduce_adjoint_controls(checker *checker, const ast_expression *node,
                                                ast_expression **given) {
    enum { TOLERANCES = 6 };
    ast_expression *x[ADJOINT_CONTROLS];
    for (size_t i = 0; i < ADJOINT_CONTROLS; i++)
        x[i] = i >= TOLERANCES ? node_require(checker, given[i], INT_TYPE, "this control")
               : i == 1 || i == 3
                   ? node_require(checker, given[i], VECTOR_TYPE, "this absolute tolerance")
                   : node_require(checker, given[i], REAL_TYPE, "a tolerance");
    ast_expressions controls =
        LIST_OF(checker,
                call_library(checker, "_tightest", node->where, LIST_OF(checker, x[0], x[2], x[4])),
                call_library(checker, "_tightest", node->where, LIST_OF(checker, x[1], x[3], x[5])),
                call_library(checker, "_adjoint_steps", node->where,
                             node_list(checker, x + TOLERANCES, ADJOINT_CONTROLS - TOLERANCES)));
    for (size_t i = 0; i < controls.count; i++)
        controls.items[i]->text = node->text;
    return controls.items;
}

/* The inputs and the controls, in the order of ast_solver. The controls may be NULL. */
static ast_expressions fixed_operands(checker *checker, const ast_expression *node,
                                      const solver_row *row, ast_expression **given_controls) {
    ast_expressions operands = {0};
    ast_expression *rate = NULL;
    for (size_t i = 0; i < families[row->solver].inputs; i++) {
        ast_expression *input = input_of(checker, row, i, node->operands.items[1 + i]);
        if (row->solver == SOLVER_DAE && i == 1)
            rate = input;
        else
            LIST_PUSH(checker->job, operands, input);
    }
    if (row->form == FORM_ADJOINT)
        given_controls = reduce_adjoint_controls(checker, node, given_controls);
    /* An integral's absolute tolerance and its limit on levels are checked, but not needed. */
    size_t count = row->form == FORM_TOLERANCE ? MOST_CONTROLS : families[row->solver].controls;
    for (size_t i = 0; i < count; i++) {
        double fallback = families[row->solver].defaults[i];
        ast_expression *value = i + 1 < MOST_CONTROLS
                                    ? node_real(checker, node->where, fallback)
                                    : node_integer(checker, node->where, (int64_t)fallback);
        LIST_PUSH(checker->job, operands,
                  given_controls ? control_of(checker, i, given_controls[i]) : value);
    }
    if (rate)
        LIST_PUSH(checker->job, operands, rate);
    return operands;
}

static ast_expression *check_solver(checker *checker, const ast_expression *node,
                                    const solver_row *row) {
    size_t inputs = families[row->solver].inputs, controls = families[row->solver].controls;
    size_t written = row->form == FORM_ADJOINT     ? ADJOINT_CONTROLS
                     : row->form == FORM_TOLERANCE ? MOST_CONTROLS
                                                   : 0;
    size_t first_forwarded = 1 + inputs + written;
    size_t fewest = first_forwarded + (row->form == FORM_THETA ? THETA_ARGUMENTS : 0);
    const char *name = check_arguments(checker, node, fewest);
    ast_expression **given = node->operands.items;
    size_t count = node->operands.count, forwarded = count - first_forwarded;
    ast_expression **given_controls = written ? given + 1 + inputs : NULL;
    if (row->form == FORM_THETA && count > fewest) {
        if (count != fewest + controls)
            check_fail(checker, node->where, "%s takes %zu or %zu arguments, but has %zu",
                       node->text, fewest, fewest + controls, count);
        given_controls = given + fewest;
        forwarded = THETA_ARGUMENTS;
    }

    ast_expressions operands = fixed_operands(checker, node, row, given_controls);
    ast_expression *call =
        call_as_solver(checker, node, row, name, given + first_forwarded, forwarded);
    LIST_PUSH_ALL(checker->job, operands, call->operands.items + call->operands.count - forwarded,
                  forwarded);

    ast_type type = ARRAY_TYPE(call->type.base, is_ode(row->solver));
    ast_expression *solved = node_new(checker, EXPRESSION_SOLVER, node->where, type, operands);
    solved->solver = row->solver;
    solved->function = call->function;
    solved->fixed_count = operands.count - forwarded;
    solved->text = node->text;
    bool gives_arrays = is_ode(row->solver) && row->form == FORM_THETA;
    return gives_arrays ? node_convert(checker, solved, ARRAY_TYPE(TYPE_REAL, 2)) : solved;
}

/* One call on the whole array gives the same sum as any split of it. */
static ast_expression *check_reduce_sum(checker *checker, const ast_expression *node) {
    check_arguments(checker, node, 3);
    ast_expression **given = node->operands.items;
    if (given[1]->type.depth == 0)
        check_fail(checker, given[1]->where, "%s slices an array, but this is %s", node->text,
                   type_phrase(checker, given[1]->type));
    (void)node_require(checker, given[2], INT_TYPE, "the grain size");
    ast_expression *last =
        builtin_apply(checker, BUILTIN_SIZE, node->where, LIST_OF(checker, given[1]));
    ast_expression *first = node_integer(checker, node->where, 1);
    ast_expressions arguments = LIST_OF(checker, given[1], first, last);
    LIST_PUSH_ALL(checker->job, arguments, given + 3, node->operands.count - 3);
    ast_expression *call = solver_call_given(checker, node, 0, arguments, REAL_TYPE);
    call->text = given[0]->text; /* It may end in _lupdf. */
    return call;
}

static ast_expression *check_map_rect(checker *checker, const ast_expression *node) {
    check_arguments(checker, node, 5);
    if (node->operands.count > 5)
        check_fail(checker, node->where, "map_rect takes 5 arguments, but has %zu",
                   node->operands.count);
    ast_expression *vector = node_placeholder(checker, node->where, VECTOR_TYPE);
    ast_expression *reals = node_placeholder(checker, node->where, ARRAY_TYPE(TYPE_REAL, 1));
    ast_expression *ints = node_placeholder(checker, node->where, ARRAY_TYPE(TYPE_INT, 1));
    const ast_expression *call = solver_call_given(
        checker, node, 0, LIST_OF(checker, vector, vector, reals, ints), VECTOR_TYPE);
    return call_template(checker, "_map_rect", node->text,
                         node_list(checker, node->operands.items + 1, node->operands.count - 1),
                         call);
}

ast_expression *solver_check(checker *checker, ast_expression *node) {
    if (checker->frame->is_library)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (same_text(node->text, rows[i].name))
            return check_solver(checker, node, &rows[i]);
    if (same_text(node->text, "reduce_sum") || same_text(node->text, "reduce_sum_static"))
        return check_reduce_sum(checker, node);
    if (same_text(node->text, "map_rect"))
        return check_map_rect(checker, node);
    return laplace_check(checker, node, call_normalised_name(checker, node->text));
}
