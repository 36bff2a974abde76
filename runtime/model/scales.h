/* Between constrained values and the unconstrained ones of Stan 2.39. */
#pragma once

#include "runtime/model/model.h"

double scale_constrain(interval bounds, double free, double *log_jacobian);

/* A simplex of this size has one free value fewer. */
void simplex_constrain(const double *free, size_t size, double *shares);
void simplex_unconstrain(const double *shares, size_t size, double *free);

/* The linear part of that: between so many values that sum to zero and their coordinates in
 * Helmert's orthonormal basis, which lie a stride apart. */
void helmert_expand(const double *free, size_t stride, size_t size, double *values);
void helmert_project(const double *values, size_t size, double *free, size_t stride);
