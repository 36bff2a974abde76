/* Functions that libm or GSL supplies as they are. */
#include "compiler/backend/special/special.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sf_lambert.h>
#include <math.h>

double special_log2(const double *x) {
    return log2(x[0]);
}

double special_log10(const double *x) {
    return log10(x[0]);
}

double special_hypot(const double *x) {
    return hypot(x[0], x[1]);
}

double special_ldexp(const double *x) {
    /* A larger power changes nothing, and might not fit an int. */
    return ldexp(x[0], (int)fmax(fmin(x[1], 1e4), -1e4));
}

double special_normal_quantile(const double *x) {
    return x[0] >= 0 && x[0] <= 1 ? gsl_cdf_ugaussian_Pinv(x[0]) : NAN;
}

double special_share(const double *x) {
    return 1 / (1 + exp(-x[0]));
}

double special_log_share(const double *x) {
    return (x[0] < 0 ? x[0] : 0) - log1p(exp(-fabs(x[0])));
}

/* Far from the branch point, W = log|x| - log|W| contracts quickly. GSL's iteration overflows
 * there, or starts from the wrong guess. */
static double lambert_far(double log_x) {
    double w = log_x;
    for (int i = 0; i < 20; i++)
        w = log_x - log(fabs(w));
    return isinf(log_x) ? log_x : w;
}

double special_lambert_w0(const double *x) {
    gsl_sf_result result;
    if (!(x[0] >= -1 / M_E))
        return NAN;
    if (fabs(x[0]) < 1e-6)
        return x[0] * (1 - x[0] * (1 - 1.5 * x[0]));
    if (x[0] > 1e6)
        return lambert_far(log(x[0]));
    gsl_sf_lambert_W0_e(x[0], &result);
    return result.val;
}

double special_lambert_wm1(const double *x) {
    gsl_sf_result result;
    if (!(x[0] >= -1 / M_E && x[0] <= 0))
        return NAN;
    if (x[0] > -1e-4)
        return lambert_far(log(-x[0]));
    gsl_sf_lambert_Wm1_e(x[0], &result);
    return result.val;
}
