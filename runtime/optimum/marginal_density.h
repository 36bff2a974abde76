/* The marginal density of the hyperparameters as they are declared, and a first guess at its mode.
 */
#pragma once

#include "runtime/marginal/marginal.h"
#include "runtime/optimum/optimum.h"

typedef struct {
    marginal climber;
    double level, trial_level; /* The log densities at its two fits. */
    chain *jacobian;           /* Its density is the hyperparameters' log Jacobian. */
    hyper_vector widths;       /* Guesses at the standard deviations. */
    bool has_rivals;           /* The starts led to more than one peak. */
    latent_point first_start;
} marginal_density;

/* Starts near the mode. Fails, with the reason, if the latent values cannot be integrated out. */
marginal_density marginal_density_new(job *job, const model *model, const optimum_options *options);

/* Another, which starts where the search for peaks did. Its level may be minus infinity. */
marginal_density marginal_density_restarted(const marginal_density *density);

/* The log density so far from here along a direction, which becomes the trial. It is minus infinity
 * where the model refuses or Laplace's method fails. */
double marginal_density_try(marginal_density *density, const double *direction, double length);
void marginal_density_take_trial(marginal_density *density);

/* Fails unless Laplace's method holds here. */
void marginal_density_check(marginal_density *density, uint64_t seed);
