/* The affine maps of a latent form: between its unknowns and the position, and to its predictors.
 * A vector of unknowns has one more entry, for the constant: 1 for a point, and 0 for a difference
 * of two points. */
#pragma once

#include "runtime/model/latent_form.h"

void unknowns_from_position(const latent_form *form, const double *factors, const double *position,
                            double *unknowns);
/* Sets the latent elements alone. */
void unknowns_to_position(const latent_form *form, const double *factors, const double *unknowns,
                          double *position);
/* The same for a difference from a position, in a form that has rows for its elements. */
void unknowns_move_position(const latent_form *form, const double *factors, const double *unknowns,
                            const double *from, double *to);
/* Turns a gradient by the position into one by the unknowns. */
void unknowns_pull_back(const latent_form *form, const double *factors, const double *gradient,
                        double *pulled);
/* How far an unknown moves its own element. The map's Jacobian is the product of these. */
double unknowns_stretch(const latent_form *form, const double *factors, size_t unknown);

void unknowns_predict(const latent_form *form, const double *factors, const double *unknowns,
                      double *predictors);
/* The log density's gradient by the unknowns, given each term's slope at its predictor. */
void unknowns_gradient(const latent_form *form, const double *factors, const double *unknowns,
                       const double *slopes, double *gradient);
