/* A normal approximation to the latent values that needs no Newton's method. Each term of the
 * latent form that is not quadratic has a fixed parabola standing in for it, so one factorisation
 * gives the approximation at any hyperparameters. With no such terms it is exact. */
#pragma once

#include "runtime/marginal/laplace.h"

typedef struct {
    const assembly *assembly; /* NULL if the parabolas give no proper normal. */
    /* Whether they supply next to none of the precision, as the Student-t prior of an intercept
     * that the data determine does. The normal's own draws are then good proposals. */
    bool is_nearly_exact;
} stand_in;

/* Learns the parabolas about a fit, which it overwrites. The partition must have a latent form. */
stand_in stand_in_learn(job *job, laplace_space *space, laplace *fit, random_stream random);

/* As laplace_fit, but the result has neither widths nor a density. */
bool stand_in_fit(laplace_space *space, const assembly *frozen, laplace *fit, const double *hypers);
/* The operations that it takes. */
double stand_in_cost(const assembly *frozen);
