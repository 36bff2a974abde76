/* The latent values as a model of their own, whitened by a Laplace approximation, with the
 * hyperparameters fixed. The map is affine, so its Jacobian is a constant. */
#pragma once

#include "runtime/marginal/laplace.h"

typedef struct {
    model model;
    chain *chain; /* On that model, with the identity for its metric. */
    chain *base;  /* Lends its workspace, and counts the gradients. */
    const laplace_space *space;
    const laplace *fit;      /* For the caller to set. */
    point seen;              /* The base's, at the latest evaluation. */
    const double *seen_from; /* The whitened vector that it was made from. */
    metric identity;
} latent_view;

latent_view *latent_view_new(job *job, chain *base, const laplace_space *space, size_t latent_count,
                             int max_depth);
