/* A cheap density that is close to the posterior, and whose tails are heavy whatever it has been
 * fitted to; and a Markov kernel that is reversible for it. */
#pragma once

#include "runtime/surrogate/spline.h"

typedef struct {
    t_mixture mixture;
    spline spline;
    double log_total; /* Of the exponential of the spline. */
    int steps;        /* In a move. */
} surrogate;

/* The mixture is left for the caller to fill. Until a fit, that is the surrogate. */
surrogate *surrogate_new(job *job, size_t dimension);

/* Refits it to the places and log densities in the window. A move may then cost about so many
 * operations. */
void surrogate_fit(job *job, surrogate *surrogate, const window *evaluated, double most_cost,
                   random_stream *random);

/* Up to a constant. */
double surrogate_log_density(const surrogate *surrogate, const double *place);

/* Returns the log density at `from` less that at `to`, or NaN if it has stayed where it was. */
double surrogate_move(const surrogate *surrogate, const double *from, random_stream *random,
                      double *to);

void surrogate_transfer(archive *archive, surrogate *surrogate);
