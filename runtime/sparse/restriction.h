/* The normal of some unknowns of a latent form, given the others. Those shift its linear term by a
 * sparse product, which is taken once and then serves any hyperparameters. */
#pragma once

#include "runtime/sparse/assembly.h"

typedef struct {
    assembly assembly; /* With the other unknowns at zero. */
    /* What those add to the linear term. The number of term t is row t of the product. */
    scaled_sums coupling;
    /* The rows lie in slices of WIDE_LANES, interleaved, and padded with zeros to one length. */
    size_t slice_count;
    const size_t *slice_starts;
    const int *unknowns;
    const double *numbers;
    double cost; /* The operations in the product, and in adding up and factoring the matrix. */
} restriction;

/* The ranks are those of the plan, for each unknown, and are negative for the others. */
restriction restriction_new(job *job, const latent_form *form, const gathered_sums *sums,
                            const factor_plan *plan, const int *ranks);

static inline size_t restriction_coupled_count(const restriction *restriction) {
    return restriction->slice_count * WIDE_LANES;
}

/* Takes the product. */
void restriction_couple(const restriction *restriction, const double *unknowns, double *coupled);

/* Sets the gradient where the restriction's own unknowns are zero, by rank. */
void restriction_set_linear(const restriction *restriction, const double *weights,
                            const double *coupled, double *linear);
