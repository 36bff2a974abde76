/* The estimate of Zhang and Stephens (2009): the mean of theta = -k / scale over a grid, weighted
 * by its profile likelihood. */
#include "runtime/diagnostics/pareto.h"

#include "base/vector.h"

#include <math.h>

enum { LEAST_GRID = 30, FACTORS_AT_ONCE = 128 };

/* The mean of log(1 - theta x). One logarithm serves for a product of many factors, unless that
 * leaves the range of a double or is so near 1 that it has lost digits. */
VECTORISED static double mean_log_factor(const double *excesses, size_t count, double theta) {
    double sum = 0;
    for (size_t first = 0; first < count; first += FACTORS_AT_ONCE) {
        size_t end = MIN(first + FACTORS_AT_ONCE, count);
        lanes products = {1, 1, 1, 1};
        for (size_t i = first; i < end; i += VECTOR_LANES)
            products *= 1 - theta * LANES(excesses, i);
        double product = (products[0] * products[1]) * (products[2] * products[3]);
        if (isnormal(product) && fabs(product - 1) > 1e-4)
            sum += log(product);
        else
            for (size_t i = first; i < end; i++)
                sum += log1p(-theta * excesses[i]);
    }
    return sum / (double)count;
}

pareto pareto_fit(const double *excesses, size_t count) {
    size_t size = LEAST_GRID + (size_t)sqrt((double)count);
    double quartile = excesses[(count + 2) / 4 - 1], best = -INFINITY, total = 0, sum = 0;
    for (size_t j = 0; j < size; j++) {
        double theta =
            1 / excesses[count - 1] + (1 - sqrt((double)size / ((double)j + 0.5))) / (3 * quartile);
        double k = mean_log_factor(excesses, count, theta);
        double profile = (double)count * (log(-theta / k) - k - 1);
        /* Weights are relative to the best so far, so that none overflows. */
        double ratio = exp(-fabs(profile - best));
        total = profile > best ? total * ratio + 1 : total + ratio;
        sum = profile > best ? sum * ratio + theta : sum + ratio * theta;
        best = MAX(best, profile);
    }
    double theta = sum / total, k = mean_log_factor(excesses, count, theta);
    return (pareto){k, -k / theta};
}
