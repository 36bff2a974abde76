/* Derivatives of a model's gradient, and of its location-scale terms, along a direction. Each
 * function overwrites its trial point, and fails if the model refuses the points nearby. */
#pragma once

#include "runtime/chain/chain.h"

/* Sets the Hessian of the log density at an evaluated point, times the direction. It is exact if
 * the model has a rule, and otherwise a central difference. */
bool derivative_of_gradient(chain *chain, const point *at, const double *direction, point *trial,
                            double *product);

/* The same, averaged over so many steps to each side. The trial point is left at the far end. */
bool derivative_across(chain *chain, const double *position, const double *direction, double steps,
                       point *trial, double *product);

/* The same for a step over which the gradient is as good as linear. It costs one gradient, where an
 * exact product costs several and has first to be compiled. */
bool derivative_over_step(chain *chain, const point *at, const double *step, point *trial,
                          double *product);

/* Returns the change in the terms at the chain's position over a short step to another, or NULL. */
const double *derivative_of_terms(chain *chain, const double *terms, size_t count,
                                  const double *moved, double *room);

/* Fills rows, a stride apart, with the Hessian at the chain's point times a sign of 1 or -1, made
 * symmetric. It uses the chain's first two scratch vectors, and returns false if a row fails. */
bool derivative_hessian(chain *chain, double sign, double *rows, size_t stride);
