/* The principal axes of the matrix S that solves S Cov(gradient) S = Cov(draw). For a normal
 * posterior Cov(gradient) is the precision, so S is the covariance; in general it is the geometric
 * mean of the two estimates. */
#pragma once

#include "runtime/chain/sample.h"

/* Orthonormal vectors, from the sample's training rows. Fewer than the dimension are sought where
 * the two covariances differ most, in time linear in the dimension. NULL if the rows are too
 * degenerate. */
const double *directions_find(job *job, const warmup_sample *sample, size_t count);

/* In operations. */
double directions_cost(const warmup_sample *sample, size_t count);

/* Replaces the padded rows of a symmetric matrix by its eigenvectors, and returns the eigenvalues;
 * NULL if it is not finite. */
const double *directions_decompose(job *job, double *rows, size_t size);
