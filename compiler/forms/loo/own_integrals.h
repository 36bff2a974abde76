/* The function of a draw that integrates each own effect out of its row's likelihood. */
#pragma once

#include "compiler/forms/conditionals/node_code.h"
#include "runtime/predict/outcomes.h"

/* The terms of the density that read one element. */
typedef struct {
    size_t element; /* Its place in the output row, and so its register. */
    interval support;
    tape prior, joint; /* All but the row's likelihood, and those with the whole of it. */
    bool is_prior_quadratic, is_joint_quadratic;
} own_integral;

typedef LIST(own_integral) own_integral_list;

/* The writer must have written the tapes in this order, from a state that is the output row. */
const draw_function *own_integrals_function(job *job, own_integral_list integrals,
                                            const tape_writer *writer, size_t row_size,
                                            const bool *reads);

/* Between a support that has a bound and the real line. */
double own_unconstrain(interval support, double u);
double own_constrain(interval support, double x, double *log_jacobian);
