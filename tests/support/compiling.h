/* Compiles a program from text, with JSON or CSV text as its data, and evaluates it. */
#pragma once

#include "compiler/model/compile.h"

typedef struct {
    job *job;
    const char *error; /* NULL if it compiled; nothing below is set otherwise. */
    compiled_model *compiled;
    const model *model;
    workspace *work;
    double lp, lp_jacobian, *gradient, *row; /* From the last evaluation. */
} test_model;

/* A name that ends in .stan makes it a Stan program. The data may be NULL. */
test_model *compiling_open(const char *name, const char *program, const char *data);
/* The same, but the test fails if the program does not compile. */
test_model *compiling_require(const char *name, const char *program, const char *data);
void compiling_close(test_model *m);

run_status compiling_density(test_model *m, const double *position);
run_status compiling_output(test_model *m, const double *position);
/* The values of a variable in the last output row. */
const double *compiling_values(const test_model *m, const char *name);
/* Fails the test unless the gradient agrees with finite differences. */
void compiling_check_gradient(test_model *m, const double *position, double tolerance);

typedef enum {
    HESSIAN_AGREES,
    HESSIAN_NOT_EXACT,
    HESSIAN_UNCHECKED,
    HESSIAN_WRONG
} hessian_outcome;

/* Compares the exact product with central differences of the gradient over several shares of the
 * direction, of which one must agree. It is unchecked if they do not agree among themselves, as at
 * a kink. A wrong element is printed. */
hessian_outcome compiling_check_hessian(job *job, const model *model, workspace *work,
                                        const double *position, const double *direction);
