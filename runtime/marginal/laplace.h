/* Laplace's approximation to the latent values, given the hyperparameters: a normal at their mode.
 * It gives the hyperparameters' marginal density, and whitened coordinates in which the latent
 * values can be carried from one setting of the hyperparameters to another. This header is all that
 * the search, the long moves and the audit know of how that is done. */
#pragma once

#include "runtime/marginal/partition.h"

#include <math.h>

/* Where Newton's method starts. Both have an entry for each element of the position. */
typedef struct {
    double *position;
    double *widths; /* Each latent value's standard deviation, given all the others. */
} latent_point;

typedef struct {
    latent_point mode;
    double hypers[MOST_HYPERPARAMETERS];
    double lp;             /* At the mode. */
    double log_volume;     /* Of a whitened unit cube. */
    double predicted_gain; /* The part of that which was not evaluated. */
    bool is_sound;         /* Newton's method converged, to a maximum. */
    double *cells;         /* Of the factor. */
    double *spreads;       /* The inverse roots of its pivots. */
    double *factors;       /* The latent form's, where they are needed later. */
} laplace;

/* The working memory of one thread. */
typedef struct laplace_space laplace_space;

/* The chain lends its workspace, and counts the gradients. Its points are left alone. */
laplace_space *laplace_space_new(job *job, const partition *partition, chain *chain);
laplace *laplace_new(job *job, const laplace_space *space);
void laplace_copy(const laplace_space *space, laplace *to, const laplace *from);
latent_point latent_point_copy(job *job, const laplace_space *space, latent_point from);

/* Lets later fits stop this far below the mode, in log density. They start out precise. */
void laplace_allow_error(laplace_space *space, double error);

/* The operations spent in the space so far. */
double laplace_work(const laplace_space *space);

/* The result is a function of the hyperparameters and the anchor alone, and whitens one to one even
 * where it is not sound. Returns false if the model refuses the anchor. */
bool laplace_fit(laplace_space *space, laplace *fit, const double *hypers, latent_point from);

/* A fit only predicts the density at its mode, which rounding can spoil. This evaluates it, and
 * makes the fit unsound if it is not as predicted. */
void laplace_confirm(laplace_space *space, laplace *fit);
/* Whether the model's own rounding errors at the mode are small. Far down a funnel, a density that
 * is written out by hand can be all rounding error, with peaks of any height. */
bool laplace_is_precise(laplace_space *space, const laplace *fit);
/* False if there is a kink at the mode or near it, as a double exponential has. The curvature at
 * the mode then says nothing of the volume. */
bool laplace_is_smooth(laplace_space *space, const laplace *fit);

/* The log of the hyperparameters' marginal density, less a constant. */
static inline double laplace_log_mass(const laplace *fit) {
    return fit->is_sound ? fit->lp + fit->log_volume : -INFINITY;
}

/* Whitened vectors have an entry for each latent value. Colouring sets the whole position. */
void laplace_whiten(const laplace_space *space, const laplace *fit, const double *position,
                    double *whitened);
void laplace_colour(const laplace_space *space, const laplace *fit, const double *whitened,
                    double *position);
/* As chain_evaluate, for a point with the fit's hyperparameters. Their own slopes may be left 0. */
bool laplace_evaluate(const laplace_space *space, const laplace *fit, point *point);
/* The same, but a fatal error only refuses the point. */
bool laplace_try(const laplace_space *space, const laplace *fit, point *point);
/* Turns a gradient by the position into one by the whitened values. */
void laplace_pull_back(const laplace_space *space, const laplace *fit, const double *gradient,
                       double *pulled);

/* How far the log density is from the approximation's at a typical draw from that: zero for a
 * normal, and infinite if most such draws are refused. */
double laplace_misfit(laplace_space *space, const laplace *fit, random_stream *random);

/* Whether the terms of the latent form that are not concave are few, and too weak beside the rest
 * to make a second mode. The partition must have an assembly. */
bool laplace_outweighs_convex_terms(job *scratch, laplace_space *space, const laplace *fit);
