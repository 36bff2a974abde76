#include "runtime/model/scales.h"

#include <math.h>

double scale_constrain(interval bounds, double free, double *log_jacobian) {
    bool has_low = isfinite(bounds.low), has_high = isfinite(bounds.high);
    *log_jacobian = has_low || has_high ? free : 0;
    if (!has_low || !has_high)
        return has_low ? bounds.low + exp(free) : has_high ? bounds.high - exp(free) : free;
    double width = bounds.high - bounds.low, odds = exp(-fabs(free)), lesser = odds / (1 + odds);
    *log_jacobian = log(width * lesser / (1 + odds));
    return free < 0 ? bounds.low + width * lesser : bounds.high - width * lesser;
}

void helmert_expand(const double *free, size_t stride, size_t size, double *values) {
    double later = 0;
    for (size_t k = size; k-- > 0;) {
        double step = k ? free[(k - 1) * stride] / sqrt((double)k * (double)(k + 1)) : 0;
        values[k] = later - (double)k * step;
        later += step;
    }
}

static void project(const double *values, bool takes_logs, size_t size, double *free,
                    size_t stride) {
    double earlier = takes_logs ? log(values[0]) : values[0];
    for (size_t k = 1; k < size; k++) {
        double own = takes_logs ? log(values[k]) : values[k];
        free[(k - 1) * stride] = (earlier - (double)k * own) / sqrt((double)k * (double)(k + 1));
        earlier += own;
    }
}

void helmert_project(const double *values, size_t size, double *free, size_t stride) {
    project(values, false, size, free, stride);
}

/* The free values are the coordinates of the logarithms in Helmert's basis. */
void simplex_constrain(const double *free, size_t size, double *shares) {
    double most = -INFINITY, total = 0;
    helmert_expand(free, 1, size, shares);
    for (size_t k = 0; k < size; k++)
        most = fmax(most, shares[k]);
    for (size_t k = 0; k < size; k++)
        total += shares[k] = exp(shares[k] - most);
    for (size_t k = 0; k < size; k++)
        shares[k] /= total;
}

void simplex_unconstrain(const double *shares, size_t size, double *free) {
    project(shares, true, size, free, 1);
}
