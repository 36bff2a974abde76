/* Stacking of predictive distributions (Yao, Vehtari, Simpson and Gelman, 2018). */
#pragma once

#include "base/job.h"

/* The weights, with a sum of 1, that give a mixture of the models the greatest total log density.
 * Each model has a finite log density for each row. */
const double *stacking_weights(job *job, const double *const *log_densities, size_t model_count,
                               size_t row_count);
