/* The peak of one of a latent form's terms that are not quadratic. */
#pragma once

#include "runtime/sparse/assembly.h"

typedef struct {
    double place, curvature;
} term_peak;

/* Sets the weights and the predictors. The unknowns are scratch, with room for the constant. */
void term_peak_prepare(const assembly *assembly, const assembly_values *at, const double *position,
                       double *unknowns);

/* Returns false unless the term has a peak uphill of its predictor, and is far sharper there. That
 * predictor is changed. */
bool term_peak_find(const latent_form *form, const assembly_values *at, size_t term,
                    term_peak *peak);
