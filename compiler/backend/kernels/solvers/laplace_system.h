/* The matrix I + W K of Laplace's method, for a prior covariance K and a block diagonal curvature
 * W. Nothing here inverts K, which is often singular to rounding. */
#pragma once

#include "compiler/backend/kernels/algebra/dense.h"

#include <lapacke.h>

typedef struct {
    dense covariance;
    dense curvature; /* The blocks of W, one below another. The caller fills it in. */
    /* K and W split into independent parts along their diagonals. Each starts where one ends. */
    int *starts, part_count;
    dense factors; /* Only the parts on its diagonal are set. */
    bool is_symmetric;
    double *roots, *work;
    lapack_int *pivots;
    double log_determinant;
} laplace_system;

/* Returns false when memory is short. */
bool laplace_system_start(laplace_system *system, machine *machine, dense covariance,
                          int block_size);
/* One part's block of a matrix that is as large as K. */
dense laplace_system_part(const laplace_system *system, dense whole, int part);
/* product = K x */
void laplace_system_multiply(const laplace_system *system, double *product, const double *x);

/* Returns false if the determinant of a part is not positive. */
bool laplace_system_factor(laplace_system *system);
/* x = inverse(I + W K) x */
void laplace_system_solve(const laplace_system *system, double *x);
/* Sets a part's block to that of the posterior covariance, which is inverse(I + K W) K. */
void laplace_system_posterior(const laplace_system *system, int part, dense block);
/* Replaces the factors by inverse(I + W K). */
void laplace_system_invert(laplace_system *system);
