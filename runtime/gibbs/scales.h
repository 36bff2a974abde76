/* Between constrained values and the unconstrained ones of Stan 2.39. */
#pragma once

#include "runtime/model.h"

double scale_constrain(interval bounds, double free, double *log_jacobian);
double scale_unconstrain(interval bounds, double value);

/* A simplex of this size has one free value fewer. */
void simplex_constrain(const double *free, size_t size, double *shares);
void simplex_unconstrain(const double *shares, size_t size, double *free);
