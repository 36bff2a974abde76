/* The kernels that call a user's function: ODEs, DAEs, algebraic systems, integrals and Laplace's
 * method.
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
    SOLVER_ARGUMENT_RESULT, /* Output reals, one for each equation or integrand; a likelihood's sum.
                             */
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

/* What an ODE's sensitivities are by: nothing, the active reals, or the initial state too. */
enum { ODE_NO_SLOPES, ODE_ACTIVE_SLOPES, ODE_ALL_SLOPES };

/* The ODEs, and dae, whose function takes the state and then its rate as one. */
enum {
    ODE_START = SOLVER_OPERAND_COUNT, /* b: the initial state, and then for a DAE its rate. */
    ODE_STATE_COUNT,                  /* i */
    ODE_START_TIME,                   /* b: one real. */
    ODE_SLOPES,                       /* i: ODE_ALL_SLOPES if the start may need an adjoint. */
    ODE_TIMES,                        /* b */
    ODE_TIME_COUNT,                   /* i */
    ODE_RELATIVE_TOLERANCE,           /* r */
    ODE_ABSOLUTE_TOLERANCE,           /* r */
    ODE_MOST_STEPS,                   /* i */
    ODE_SOLUTION,                     /* o: the state at the first time, at the second, ... */
    /* o: kept for the adjoint. It has room for time_count * state_count reals for each slope. */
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

/* laplace_marginal and laplace_posterior. */
enum {
    LAPLACE_TANGENT = SOLVER_OPERAND_COUNT, /* f: the likelihood's, along one more argument. */
    LAPLACE_SECOND_TANGENT,                 /* f: that one's, along yet another. */
    LAPLACE_HAS_TANGENTS,                   /* i: if 0, those two are not to be called. */
    LAPLACE_COVARIANCE,                     /* b */
    LAPLACE_COUNT,                          /* i: its rows. */
    LAPLACE_COLUMNS,                        /* i */
    LAPLACE_BLOCK_SIZE,                     /* i */
    LAPLACE_GUESS,                          /* b, which gets no adjoint. */
    LAPLACE_GUESS_COUNT,                    /* i: 0 to start from zeros. */
    LAPLACE_TOLERANCE,                      /* r */
    LAPLACE_MOST_STEPS,                     /* i */
    LAPLACE_VALUE,                          /* o: the log marginal density. */
    LAPLACE_WEIGHTS, /* o: kept for the adjoint; one for each latent value. */
    LAPLACE_OPERAND_COUNT,
    /* The posterior has these two outputs instead. */
    LAPLACE_MEAN = LAPLACE_VALUE,
    LAPLACE_FACTOR = LAPLACE_WEIGHTS
};
