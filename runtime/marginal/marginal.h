/* The hyperparameters' marginal density, with the latent values integrated out, and its peaks.
 * Unlike the joint density it is bounded, and it is high where the mass is. */
#pragma once

#include "runtime/marginal/laplace.h"

/* A padded vector with an entry for each hyperparameter. */
typedef double hyper_vector[MOST_HYPERPARAMETERS];
_Static_assert(MOST_HYPERPARAMETERS % VECTOR_LANES == 0, "it serves as a padded vector");

/* A climber on that density. */
typedef struct {
    job *job;
    chain *chain;
    const partition *partition;
    laplace_space *space;
    laplace *here, *trial;
    double most_work; /* Past this, every fit fails. */
} marginal;

typedef struct {
    latent_point mode;
    hyper_vector hypers, widths; /* The latter are standard deviations. */
    const double *covariance;    /* With padded rows. */
    const metric *shape;         /* That whitens it; NULL if there are no hyperparameters. */
    double log_density, log_mass;
    double misfit;   /* Of the latent values there. */
    bool is_scanned; /* A scan from a greater peak passes through it. */
} peak;

marginal *marginal_new(job *job, const partition *partition, chain *chain, double most_work);
bool marginal_is_spent(const marginal *marginal);
void marginal_gather(const partition *partition, const double *position, double *hypers);

/* Whether the mass of a fit means anything. Under indicators it only guides proposals, and a hidden
 * spike leaves a dent that would pass for a kink, so any sound fit will do. */
bool marginal_believes(marginal *marginal, const laplace *fit);

/* Exchanges the two fits. */
void marginal_take_trial(marginal *m);
/* Puts the climber there. Returns false if the model refuses it. */
bool marginal_enter(marginal *marginal, const double *hypers, latent_point from);
/* The log density at the climber's place. */
double marginal_level(const marginal *marginal);
/* Moves there if it is higher, and says whether it is. */
bool marginal_prefer(marginal *marginal, const double *hypers, latent_point from);

/* Climbs along an axis until less than the tolerance is left to gain, and corrects a guess at the
 * standard deviation along it, in units of the axis. */
void marginal_climb_line(marginal *marginal, const double *axis, double *width, double tolerance);

/* Whether the climber is near the top of the peak, latent values included. */
bool marginal_is_at(marginal *marginal, const peak *peak);

/* Climbs from where it is. Returns the index of a known peak if it comes to one; or their count,
 * having filled in a new peak; or SIZE_MAX if it finds no top. */
size_t marginal_climb(marginal *marginal, const peak *known, size_t count, peak *found);

/* The squared distance of the hyperparameters from a peak, in its standard deviations. */
double peak_distance(const peak *peak, const double *hypers);
