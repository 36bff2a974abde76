/* The density around the best point found, which is the chain's present one. */
#pragma once

#include "runtime/chain/chain.h"

/* The Hessian is dense, so it is found in at most this many dimensions. */
enum { MOST_HESSIAN_DIMENSIONS = 2000 };

typedef enum {
    AXIS_CURVED, /* The density falls away as a parabola would. */
    AXIS_LEVEL,  /* It stays level on one side or both. */
    AXIS_ROUGH   /* It has a corner, an edge or a saddle. */
} axis_kind;

/* A principal axis of the Hessian, scaled to unit diagonal, or a coordinate that has no curvature
 * to speak of. */
typedef struct {
    axis_kind kind;
    double *direction; /* One standard error long if the axis is curved. */
} axis;

typedef struct {
    job *job;
    chain *chain;
    size_t dimension;
    axis *axes; /* One for each dimension, once they have been surveyed. */
    double *hessian, *scales, *curvatures;
    size_t *coordinates;
} summit;

/* How much lower the density is there; infinite if the model refuses. */
double summit_drop(summit *summit, const double *direction, double length);

/* Takes Newton steps along the curved axes, and leaves them surveyed. Returns whether the slope
 * along them has vanished. */
bool summit_polish(summit *summit);

/* Fails if the model has failed or the user has interrupted. */
void summit_check(const summit *summit);
