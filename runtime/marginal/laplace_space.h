/* What the files that make normal approximations to the latent values share. */
#pragma once

#include "runtime/marginal/laplace.h"

struct laplace_space {
    const partition *partition;
    chain *chain;
    point here, trial;
    double *step, *scratch, *shift, *unknowns, *slopes, *solving;
    assembly_values values;
    const latent_form *states; /* NULL unless the form's unknowns are not the latent values. */
    /* NULL unless the form gives the latent values' gradient far more cheaply than the model. */
    const latent_form *quick_form;
    size_t kept_factors; /* How many of the form's a fit keeps: all for those two, or else none. */
    double conditioning; /* Of the latest factor: the most that a pivot has lost to cancellation. */
    double work, tolerance;
};

/* Factors the matrix in the fit's cells, and sets its spreads, volume and soundness. Returns false
 * if any is not finite. */
bool laplace_factorise(laplace_space *space, laplace *fit);

/* Sets the volume from the spreads, and the form's factors from the space's. Returns false if it is
 * not finite. */
bool laplace_measure_volume(const laplace_space *space, laplace *fit);

/* Moves by a multiple of a whitened step. The two positions may be the same. */
void laplace_move_by(const laplace_space *space, const laplace *fit, const double *from,
                     const double *whitened, double length, double *to);

/* Sets the latent form's predictors at a position, whose hyperparameters have been set. */
void laplace_set_predictors(laplace_space *space, const double *position);
