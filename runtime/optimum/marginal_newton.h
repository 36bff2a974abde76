/* The climb to the top of the marginal density, and the shape of that top. */
#pragma once

#include "runtime/optimum/marginal_density.h"
#include "runtime/optimum/newton.h"

typedef struct {
    axis_kind kind;
    hyper_vector direction;  /* One standard error long if the axis is curved. */
    double slope, curvature; /* In units of that. */
} marginal_axis;

typedef enum {
    HYPER_INSIDE,
    HYPER_AT_LOW_END, /* The density levels off at its highest as the position goes that way. */
    HYPER_AT_HIGH_END,
    HYPER_UNDETERMINED,
    HYPER_RUNNING_AWAY /* The density was still rising, far from the start. */
} hyper_state;

typedef struct {
    bool has_converged;
    marginal_axis axes[MOST_HYPERPARAMETERS];
    hyper_state states[MOST_HYPERPARAMETERS];
} marginal_top;

/* Leaves the density at the best place found. */
marginal_top marginal_newton(marginal_density *density);
