/* Cross-validation for the other calls. */
#pragma once

#include "interfaces/api/fit.h"

/* What `loo --refits 0` finds, except that lags and own effects are integrated out only of so many
 * rows, since that is slow. Fails if the fit has over most_rows. */
mc_loo_estimate loo_estimate_quickly(job *job, mc_fit *fit, size_t most_rows,
                                     size_t most_integrated);
