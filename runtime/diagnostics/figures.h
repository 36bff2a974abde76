/* Diagnostics as text. The tables and the verdict share these, so that they agree to the digit.
 * Near its limit each is rounded towards failing, so a value that fails never looks as if it
 * passed.
 */
#pragma once

#include "base/job.h"

/* Each gives "-" for NaN. */
const char *figures_r_hat(job *job, double r_hat);
const char *figures_ess(job *job, double ess);
const char *figures_bfmi(job *job, double bfmi);

/* Rounded up to three decimals. The figure of no smaller R-hat exceeds this. */
double figures_r_hat_bound(double r_hat);
