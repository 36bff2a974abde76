/* The log likelihood of an embedded Laplace approximation, and its derivatives by the latent
 * values.
 */
#pragma once

#include "compiler/backend/kernels/kernel_functions.h"
#include "compiler/backend/kernels/solvers/solvers.h"

enum { LIKELIHOOD_MOST_DIRECTIONS = 2 };

typedef struct {
    machine *machine;
    const kernel_operand *operands;
    size_t count, block_size;
    size_t slope_count; /* Slopes are by the latent values, and then by the active reals. */
    double *probe, *slopes;
    /* For differences: the prior's and the posterior's widths, and room for each order. */
    double prior_width, width;
    bool has_differenced;
    double *moved[LIKELIHOOD_MOST_DIRECTIONS], *terms[LIKELIHOOD_MOST_DIRECTIONS];
} likelihood;

/* Returns false when memory is short. */
bool likelihood_start(likelihood *f, machine *machine, const kernel_operand *operands);

run_status likelihood_evaluate(likelihood *f, const double *latent, double *value);
/* The slopes of its derivative along this many directions in turn. With none, its gradient. */
run_status likelihood_slopes(likelihood *f, const double *latent, size_t order,
                             const double *const *directions, double *slopes);
/* Sets the probe to 1 at this place in every block, and to 0 elsewhere. */
void likelihood_set_probe(likelihood *f, size_t place);
/* Minus the diagonal blocks of the Hessian, one below another, in a matrix with block_size columns.
 */
run_status likelihood_curvature(likelihood *f, const double *latent, double *blocks);

/* Rejects if the Hessian has more than the blocks that likelihood_curvature gave at this point. */
run_status likelihood_check_blocks(likelihood *f, const double *latent, const double *blocks);
