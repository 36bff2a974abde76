/* Dense computations on a finite chain of at most MOST_DENSE_STATES: powers by repeated squaring,
 * mixing time and spectrum. `shares` is the chain's unique stationary distribution. */
#pragma once

#include "runtime/markov/transition_matrix.h"

/* The transition matrix for this many steps, row-major. */
double *powers_raise(job *job, const transitions *chain, uint64_t steps);

/* The total variation distance, for any number of states. */
double powers_distance(const double *distribution, const double *shares, size_t count);

typedef struct {
    double worst, from_start;
} powers_distances;

/* Fills in the distances after no steps, one stride, two strides and so on. */
void powers_follow_distances(job *job, const transitions *chain, const double *shares,
                             uint64_t stride, size_t start, powers_distances *distances,
                             size_t length);

/* The first step whose worst total variation distance is at most 1/4, or NaN if that is past 2^50.
 */
double powers_mixing_time(job *job, const transitions *chain, const double *shares);

/* The second largest modulus among the eigenvalues. */
double powers_second_eigenvalue(job *job, const transitions *chain, bool is_reversible);

/* The limit of n times the variance of the function's average over n steps. */
double powers_asymptotic_variance(job *job, const transitions *chain, const double *shares,
                                  const double *function, double expectation);
