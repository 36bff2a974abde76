#include "runtime/report/power.h"

#include "runtime/diagnostics/psis.h"

#include <math.h>

#define NUDGE 1.01

power_weights power_weigh(job *job, const double *log_densities, size_t count, double power) {
    double *weights = JOB_ARRAY(job, double, count);
    for (size_t i = 0; i < count; i++)
        weights[i] = (power - 1) * log_densities[i];
    psis_weights smoothed = psis_smooth(psis_new(job, count, 1), weights);
    return (power_weights){power, smoothed.weights, !(smoothed.k > psis_k_limit(count))};
}

power_probe power_probe_new(job *job, const double *log_densities, size_t count) {
    return (power_probe){power_weigh(job, log_densities, count, 1 / NUDGE),
                         power_weigh(job, log_densities, count, NUDGE)};
}

/* The Jensen-Shannon divergence between two heights, in nats. Nearly equal ones take its series,
 * which saves the logarithms and their cancellation. */
static double divergence(double p, double q) {
    double sum = p + q, gap = (p - q) / sum, square = gap * gap;
    if (square < 1e-3)
        return sum * square * (1.0 / 2 + square * (1.0 / 12 + square / 30));
    return p * log(2 * p / sum) + (q > 0 ? q * log(2 * q / sum) : 0);
}

/* The cumulative Jensen-Shannon distance (Nguyen and Vreeken, 2015) between the plain and the
 * weighted draws. It stresses the tail that it starts from, so both ends are tried. */
static double distance(const spread *spread, const double *weights) {
    size_t count = spread->count;
    double range = spread->sorted[count - 1] - spread->sorted[0], weighted = 0;
    double rising = 0, falling = 0, bound = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        double plain = (double)(i + 1) / (double)count;
        double width = (spread->sorted[i + 1] - spread->sorted[i]) / range;
        weighted += weights[spread->places[i]];
        rising += width * divergence(plain, weighted);
        falling += width * divergence(1 - plain, 1 - weighted);
        bound += width * (plain + weighted);
    }
    return sqrt(fmax(rising / bound, falling / (2 - bound)) / M_LN2);
}

double power_sensitivity(const power_probe *probe, const spread *spread) {
    return (distance(spread, probe->weaker.weights) + distance(spread, probe->stronger.weights)) /
           (2 * log2(NUDGE));
}
