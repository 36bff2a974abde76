/* With Z(t) the normalising constant of the refit's posterior times the case's likelihood to the
 * power t, the case's density is Z(1) / Z(0). A plain average estimates that from t = 0 alone,
 * whose draws seldom suit an outlier. Here each ratio of neighbouring powers is estimated from the
 * draws at both, by bridge sampling (Bennett, 1976; Meng and Wong, 1996), and the ratios are
 * multiplied. */
#include "runtime/comparison/ladder.h"

#include "runtime/comparison/averages.h"

#include <math.h>

enum { MOST_ITERATIONS = 100 };

/* The mean over a rung of inv_logit(sign * (gap * value - log_ratio)). */
static average side_of(const rung *r, double gap, double log_ratio, double sign, double *scratch) {
    for (size_t i = 0; i < r->count; i++) {
        double x = sign * (gap * r->values[i] - log_ratio);
        scratch[i] = fmin(x, 0) - log1p(exp(-fabs(x)));
    }
    return averages_of_logs(scratch, r->count);
}

/* At the true ratio the two sides have the same mean. The log of their quotient falls with a slope
 * between 1 and 2, so these steps converge. */
static double bridge(const rung pair[2], average sides[2], double *scratch) {
    double gap = pair[1].power - pair[0].power, log_ratio = gap * pair[1].values[0];
    for (int round = 0; round < MOST_ITERATIONS; round++) {
        sides[0] = side_of(&pair[0], gap, log_ratio, 1, scratch);
        sides[1] = side_of(&pair[1], gap, log_ratio, -1, scratch);
        double miss = sides[0].log_mean - sides[1].log_mean;
        log_ratio += miss / 1.5;
        if (!(fabs(miss) > 1e-3))
            break;
    }
    return log_ratio;
}

static double spread_of(const rung *r) {
    double mean = 0, squares = 0;
    for (size_t i = 0; i < r->count; i++)
        mean += r->values[i] / (double)r->count;
    for (size_t i = 0; i < r->count; i++)
        squares += pow(r->values[i] - mean, 2) / (double)r->count;
    return sqrt(squares);
}

/* The reciprocal of the spread is about linear in the power. This point halves the spread's
 * integral, which is the distance between the two. */
static double midpoint(const rung pair[2]) {
    double share = 1 / (1 + sqrt(spread_of(&pair[0]) / spread_of(&pair[1])));
    return pair[0].power + (pair[1].power - pair[0].power) * fmin(fmax(share, 0.001), 0.5);
}

void ladder_add(job *job, ladder *ladder, rung added) {
    LIST_PUSH(job, ladder->rungs, added);
    rung *rungs = ladder->rungs.items;
    size_t count = ladder->rungs.count, longest = 0;
    for (size_t i = count - 1; i > 0 && rungs[i - 1].power > added.power; i--) {
        rungs[i] = rungs[i - 1];
        rungs[i - 1] = added;
    }
    for (size_t i = 0; i < count; i++)
        longest = MAX(longest, rungs[i].count);
    double *scratch = JOB_BLOCK(job, double, longest), worst = -1, variance = 0;
    /* A rung's draws serve the bridges on both sides of it. */
    double influence[AVERAGE_BATCHES] = {0};
    ladder->elpd = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        average sides[2];
        ladder->elpd += bridge(&rungs[i], sides, scratch);
        for (size_t b = 0; b < AVERAGE_BATCHES; b++)
            influence[b] += sides[0].deviations[b];
        variance += pow(averages_error(influence), 2);
        for (size_t b = 0; b < AVERAGE_BATCHES; b++)
            influence[b] = -sides[1].deviations[b];
        double weakness = -fmin(sides[0].log_mean, sides[1].log_mean);
        if (!(weakness <= worst)) {
            worst = weakness;
            ladder->next_power = midpoint(&rungs[i]);
        }
    }
    ladder->error = sqrt(variance + pow(averages_error(influence), 2));
    job_block_free(job, scratch);
}
