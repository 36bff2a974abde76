/* The density around the best point found, which is the chain's present one. */
#pragma once

#include "runtime/chain/chain.h"

/* The Hessian is dense, so it is found in at most this many dimensions. */
enum { MOST_HESSIAN_DIMENSIONS = 2000 };

typedef enum {
    AXIS_CURVED,   /* The density falls away as a parabola would. */
    AXIS_LEVEL,    /* It stays level on one side or both. */
    AXIS_IRREGULAR /* It has a corner, an edge or a saddle. */
} axis_kind;

/* A principal axis of the Hessian, scaled to unit diagonal, or a coordinate that has no curvature
 * to speak of. */
typedef struct {
    axis_kind kind;
    double *direction; /* One standard error long if the axis is curved. */
} principal_axis;

typedef struct {
    job *job;
    chain *chain;
    size_t dimension;
    principal_axis *axes; /* One for each dimension, once they have been surveyed. */
    double *hessian, *scales, *curvatures;
    size_t *coordinates;
} newton_state;

/* Evaluates the density so far along a direction, and returns NULL if the model refuses. The point
 * lasts until the next visit. */
point *newton_visit(newton_state *newton, const double *direction, double length);
/* How much lower the density is there; infinite if the model refuses. */
double newton_drop(newton_state *newton, const double *direction, double length);

/* Takes Newton steps along the curved axes, and leaves them surveyed. Returns whether the slope
 * along them has vanished. */
bool newton_polish(newton_state *newton);
