/* The error of a standard deviation rests on the fourth moment. Under a heavy tail most of that
 * comes from draws too rare for a run to have seen, so most runs report too small an error, and
 * they are the runs whose standard deviation is too small as well.
 *
 * We fit a generalised Pareto distribution to the greatest distances from the mean, and take their
 * share of the fourth moment from the fit. The moment may not exist, so the fit is cut off at the
 * distance that one run in a hundred would reach. The constants make two such errors cover the true
 * value in about 88% to 96% of runs, for Student's t, lognormal and inverse gamma draws. */
#include "runtime/diagnostics/tails.h"

#include "base/vector.h"
#include "runtime/diagnostics/pareto.h"

#include <math.h>
#include <string.h>

enum { LEAST_DRAWS = 200, RUNS = 100, NODES = 32 };
/* A normal's is 3, and that of Student's t with 8 degrees of freedom 4.5. */
#define LIGHT_KURTOSIS 4.0
/* Such a tail looks lighter at the cutoff than it is further out. */
#define K_BIAS 0.05
/* In standard errors of the tip's k. */
#define TIP_DISAGREES 3.5
/* A smaller factor is within the noise of the fit. A greater one rests on draws never seen. */
#define LEAST_WIDENING 1.25
#define MOST_WIDENING 3.0

/* The distances are in ascending order, and the first is the cutoff. */
static pareto fit_beyond(const double *distances, size_t length, double *excesses) {
    for (size_t i = 0; i < length; i++)
        excesses[i] = distances[i + 1] - distances[0];
    memset(excesses + length, 0, VECTOR_LANES * sizeof *excesses);
    return pareto_fit(excesses, length);
}

/* A distant plateau or a second mode looks like a heavy tail from the cutoff, but the largest few
 * draws show that it ends. */
static bool has_ended(const double *greatest, pareto tail, double *excesses) {
    static const size_t tips[] = {30, 10};
    for (size_t i = 0; i < COUNT_OF(tips); i++) {
        pareto tip = fit_beyond(greatest - tips[i], tips[i], excesses);
        if (tip.k < tail.k - TIP_DISAGREES / sqrt((double)tips[i]))
            return true;
    }
    return false;
}

/* The mean fourth power of a distance in the tail, by the midpoint rule on the log of the chance of
 * a greater one. All beyond the reach count as if they were at it. */
static double fitted_fourth(pareto tail, double cutoff, double reach) {
    double step = log(reach) / NODES, sum = 0;
    for (int node = 0; node <= NODES; node++) {
        double depth = step * fmin(node + 0.5, NODES);
        double distance = cutoff + tail.scale / tail.k * expm1(tail.k * depth);
        sum += distance * distance * distance * distance * exp(-depth) * (node < NODES ? step : 1);
    }
    return sum;
}

double tails_widening(const ranks *ranks, central_moments sample, double *scratch) {
    size_t count = ranks->count;
    double square = sample.second * sample.second;
    if (count < LEAST_DRAWS || !(sample.fourth > LIGHT_KURTOSIS * square))
        return 1;
    size_t length = (size_t)ceil(fmin((double)count / 5, 3 * sqrt((double)count)));
    double *distances = scratch, *excesses = scratch + length + 1, seen = 0;
    for (size_t i = length + 1, low = 0, high = count - 1; i-- > 0;) {
        bool is_low =
            sample.mean - ranks_value(ranks, low) > ranks_value(ranks, high) - sample.mean;
        distances[i] = fabs(ranks_value(ranks, is_low ? low++ : high--) - sample.mean);
        seen += i ? distances[i] * distances[i] * distances[i] * distances[i] : 0;
    }
    /* Near zero, the standard error of k is one over the root of the length. */
    pareto tail = fit_beyond(distances, length, excesses);
    if (!(tail.k > 2 / sqrt((double)length)))
        return 1;
    if (has_ended(distances + length, tail, excesses))
        return 1;
    tail.k += K_BIAS;
    double fitted = (double)length * fitted_fourth(tail, distances[0], RUNS * (double)length);
    double widening = sqrt(1 + (fitted - seen) / (double)count / (sample.fourth - square));
    return widening > LEAST_WIDENING ? fmin(widening, MOST_WIDENING) : 1;
}
