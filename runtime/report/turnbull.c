/* Turnbull's estimate, on a grid. The points cut the line into cells, and each value covers a run
 * of them. A round of EM shares each value among its cells in proportion to their masses, which
 * never lowers the likelihood. Running sums make a round linear in the values and the cells. */
#include "runtime/report/turnbull.h"

#include <math.h>

enum { ROUNDS = 200 };

/* How many of the points are at or below x. */
static size_t cell_of(double x, double low, double high, size_t steps) {
    double place = floor((x - low) / (high - low) * (double)steps) + 1;
    return (size_t)fmin(fmax(place, 0), (double)steps + 1);
}

const double *turnbull_shares(job *job, const censored_value *values, size_t count, double low,
                              double high, size_t steps) {
    size_t cells = steps + 2;
    double *below = JOB_ARRAY(job, double, cells + 1); /* The mass before each cell. */
    double *changes = JOB_ARRAY(job, double, cells + 1);
    for (size_t c = 0; c <= cells; c++)
        below[c] = (double)c / (double)cells;
    for (int round = 0; round < ROUNDS; round++) {
        for (const censored_value *v = values; v < values + count; v++) {
            size_t first = cell_of(v->least, low, high, steps);
            size_t end = cell_of(v->most, low, high, steps) + 1;
            double share = 1 / ((double)count * (below[end] - below[first]));
            changes[first] += share;
            changes[end] -= share;
        }
        double factor = 0, before = 0;
        for (size_t c = 0; c < cells; c++) {
            double mass = below[c + 1] - before;
            factor += changes[c];
            changes[c] = 0;
            before = below[c + 1];
            below[c + 1] = below[c] + mass * fmax(factor, 0);
        }
    }
    for (size_t c = 0; c <= cells; c++)
        below[c] = fmax(1 - below[c], 0);
    return below + 1;
}
