/* What the IR knows of the C that it calls: special functions of scalars, and kernels, which work
 * on whole buffers. Both are opaque to the optimiser, and the same in both engines. */
#pragma once

#include "base/job.h"
#include "base/random.h"
#include "base/status.h"

typedef struct machine machine;

enum { SPECIAL_MAX_ARITY = 8 };

/* Exactly one of pure and random is set. */
typedef struct special_info {
    const char *name;
    int arity;
    double (*pure)(const double *x);
    double (*random)(random_stream *stream, const double *x);
} special_info;

typedef union {
    double real;
    int64_t integer; /* Also the number of a function. */
    double *reals;
    int64_t *integers;
} kernel_operand;

/* A signature has a letter for each operand:
 *   o, O  a buffer of reals, or of integers, that the kernel overwrites in full
 *   a     a buffer of reals that it adds to; only passes after differentiation may use this
 *   b, B  a buffer of reals, or of integers, that it reads
 *   r, i  a real that has no derivative, or an integer
 *   f     a function, for machine_call */
typedef struct kernel_info {
    const char *name;
    const char *signature;
    run_status (*run)(machine *machine, const kernel_operand *operands);
    /* Gets the operands as they were after run, and an adjoint for each `o` and `b` operand, in
     * order. It adds to those of the inputs, any of which may be NULL or the same as another, and
     * may overwrite those of the outputs. NULL for a kernel that has no derivative. */
    run_status (*adjoint)(machine *machine, const kernel_operand *operands,
                          double *const *adjoints);
    /* Whether it prints, draws random numbers, or otherwise must run just as often as written. */
    bool has_effects;
    /* A solver's adjoint costs several times its value. That of an ODE is found during the run. */
    enum { KERNEL_PLAIN, KERNEL_SOLVER, KERNEL_ODE_SOLVER } kind;
} kernel_info;

static inline bool kernel_writes(char letter) {
    return letter == 'o' || letter == 'O' || letter == 'a';
}

static inline bool kernel_has_adjoint(char letter) {
    return letter == 'o' || letter == 'b';
}
