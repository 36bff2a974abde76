/* A stand-in's normal near a peak, as a quadratic in the hyperparameters. Where the data determine
 * those well, it is as good as a factorisation and costs a small part of one. */
#pragma once

#include "runtime/marginal/marginal.h"

typedef struct interpolant interpolant;

/* It overwrites the climber's fits. Returns NULL unless it would be both accurate and cheaper. */
const interpolant *interpolant_new(job *job, marginal *marginal, const assembly *frozen,
                                   const peak *peak, random_stream random);

/* As stand_in_fit. Returns false if the hyperparameters are too far from the peak. */
bool interpolant_fit(const interpolant *interpolant, laplace_space *space, laplace *fit,
                     const double *hypers);
double interpolant_cost(const interpolant *interpolant);
/* The operations in one fit if the interpolant passes its tests, without building it. */
double interpolant_hoped_cost(const marginal *marginal, const assembly *frozen);
