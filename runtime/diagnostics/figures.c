#include "runtime/diagnostics/figures.h"

#include <math.h>

double figures_r_hat_bound(double r_hat) {
    return ceil(r_hat * 1000) / 1000;
}

const char *figures_r_hat(job *job, double r_hat) {
    if (isnan(r_hat))
        return "-";
    if (r_hat > 100)
        return ">100";
    /* Every limit lies in this range. */
    if (r_hat >= 1.005 && r_hat < 1.05)
        return job_format(job, "%.3f", figures_r_hat_bound(r_hat));
    return job_format(job, "%.2f", r_hat);
}

const char *figures_ess(job *job, double ess) {
    return isnan(ess) ? "-" : job_format(job, "%.0f", floor(ess));
}

const char *figures_bfmi(job *job, double bfmi) {
    if (isnan(bfmi))
        return "-";
    return bfmi < 0.1 ? job_format(job, "%.2g", bfmi)
                      : job_format(job, "%.2f", floor(bfmi * 100) / 100);
}
