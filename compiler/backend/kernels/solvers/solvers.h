/* The kernels that call a user's function: ODEs, algebraic systems and integrals.
 *
 * The user's function is an ir_function that always needs its derivative, with the arguments of
 * solver_argument. Forwarded arguments that are known data are compiled into it. The others are
 * packed end to end: reals by which a derivative may be wanted in `active`, other reals in
 * `passive`, and integers in `integers`. Each active real makes a solve dearer, so where nothing is
 * differentiated, as in generated quantities, all of them should be passive.
 *
 * The kernels check tolerances, times and finiteness. The caller checks the size of the user's
 * result. */
#pragma once

typedef enum {
    SOLVER_ARGUMENT_POINT,    /* Input reals: the time of an ODE, or x and xc of an integrand. */
    SOLVER_ARGUMENT_STATE,    /* Active reals: the state or the unknowns; none for an integrand. */
    SOLVER_ARGUMENT_ACTIVE,   /* Active reals. */
    SOLVER_ARGUMENT_PASSIVE,  /* Input reals. */
    SOLVER_ARGUMENT_INTEGERS, /* Input integers. */
    SOLVER_ARGUMENT_RESULT,   /* Output reals: as many as the state has, or one for an integrand. */
    SOLVER_ARGUMENT_COUNT
} solver_argument;

/* Every solver's operands start with these. The letters are those of its signature. */
enum {
    SOLVER_FUNCTION,     /* f */
    SOLVER_ACTIVE,       /* b */
    SOLVER_ACTIVE_COUNT, /* i */
    SOLVER_PASSIVE,      /* b, which gets no adjoint. */
    SOLVER_INTEGERS,     /* B */
    SOLVER_OPERAND_COUNT
};

/* ode_rk45, ode_ckrk, ode_adams and ode_bdf. */
enum {
    ODE_START = SOLVER_OPERAND_COUNT, /* b: the initial state. */
    ODE_STATE_COUNT,                  /* i */
    ODE_START_TIME,                   /* b: one real. */
    ODE_START_IS_ACTIVE,              /* i: 1 if the initial state or time may need an adjoint. */
    ODE_TIMES,                        /* b */
    ODE_TIME_COUNT,                   /* i */
    ODE_RELATIVE_TOLERANCE,           /* r */
    ODE_ABSOLUTE_TOLERANCE,           /* r */
    ODE_MOST_STEPS,                   /* i */
    ODE_SOLUTION,                     /* o: the state at the first time, at the second, ... */
    /* o: kept for the adjoint. It has room for
     * time_count * state_count * (active_count + start_is_active * state_count) reals. */
    ODE_SENSITIVITIES,
    ODE_OPERAND_COUNT
};

/* solve_newton and solve_powell. */
enum {
    ROOT_GUESS = SOLVER_OPERAND_COUNT, /* b, which gets no adjoint. */
    ROOT_COUNT,                        /* i */
    ROOT_STEP_TOLERANCE,               /* r */
    ROOT_FUNCTION_TOLERANCE,           /* r */
    ROOT_MOST_STEPS,                   /* i */
    ROOT_SOLUTION,                     /* o */
    ROOT_OPERAND_COUNT
};

/* integrate_1d. */
enum {
    INTEGRAL_LIMITS = SOLVER_OPERAND_COUNT, /* b: the lower and the upper limit. */
    INTEGRAL_RELATIVE_TOLERANCE,            /* r */
    INTEGRAL_VALUE,                         /* o: one real. */
    INTEGRAL_OPERAND_COUNT
};
