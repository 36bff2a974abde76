/* Power scaling: how a posterior would change if its prior or its likelihood were raised to a power
 * (Kallioinen, Paananen, Bürkner and Vehtari, 2024). The draws are reweighted, not redrawn. */
#pragma once

#include "runtime/page/spread.h"

/* Above this, a value counts as sensitive. */
#define POWER_THRESHOLD 0.05

typedef struct {
    double power;
    const double *weights; /* For each draw, with a sum of 1. */
    bool is_reliable;
} power_weights;

/* Takes the log of the prior or the likelihood in each draw, which is finite. */
power_weights power_weigh(job *job, const double *log_densities, size_t count, double power);

/* Just below and just above a power of 1. */
typedef struct {
    power_weights weaker, stronger;
} power_probe;

power_probe power_probe_new(job *job, const double *log_densities, size_t count);

/* How fast the distribution of a column moves as the power doubles. Its spread holds every draw. */
double power_sensitivity(const power_probe *probe, const spread *spread);
