/* Proposes all the hyperparameters at once, from a normal copula on their scanned densities. */
#pragma once

#include "runtime/marginal/exploration.h"

typedef struct {
    size_t count;
    const profile *margins[MOST_HYPERPARAMETERS];
    const metric *correlation;
} copula;

/* Of the greatest peak, all of whose scans must exist. Returns NULL if it has no such copula. */
const copula *copula_new(job *job, const exploration *exploration);

/* The proposal keeps this correlation with the present place: 0 makes it independent. Returns the
 * log of the Hastings ratio, which is not finite if no move may be made. */
double copula_propose(const copula *copula, const double *from, double persistence,
                      random_stream *random, double *to);
