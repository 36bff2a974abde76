#include "runtime/report/bins.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

enum { MOST_POOLED = 2000 };
/* A report has many such tests, so each must raise few false alarms. */
#define MISFIT_SHARE 0.004

spread bins_sort(job *job, const check *check, const predictor *by) {
    double *values = JOB_BLOCK(job, double, check->count);
    for (size_t i = 0; i < check->count; i++)
        values[i] = by->values[check->elements[i]];
    spread sorted = spread_new(job, values, check->count);
    job_block_free(job, values);
    return sorted;
}

row_bins bins_cut(job *job, const spread *sorted, const double *weights, size_t most) {
    const double *x = sorted->sorted;
    size_t distinct = 0, count = sorted->count;
    for (size_t i = 0; i < count; i++)
        distinct += i == 0 || x[i] != x[i - 1];
    row_bins bins = {0};
    for (size_t first = 0, end; first < count; first = end) {
        end = first + (distinct <= most ? 1 : MAX((count - first) / MAX(most - bins.count, 1), 1));
        while (end < count && x[end] == x[end - 1])
            end++;
        double mean = x[first] == x[end - 1] ? x[first] : gsl_stats_mean(x + first, 1, end - first);
        LIST_PUSH(job, bins, ((row_bin){sorted->places + first, end - first, mean, weights}));
    }
    return bins;
}

double bins_mean(row_bin bin, const double *values) {
    double sum = 0, total = 0;
    for (size_t i = 0; i < bin.count; i++) {
        double weight = bin.weights ? bin.weights[bin.members[i]] : 1;
        sum += weight * values[bin.members[i]];
        total += weight;
    }
    return sum / total;
}

static band_point summarise(job *job, double x, const double *values, size_t count,
                            double interval) {
    spread sorted = spread_new(job, values, count);
    band_point made = {x, spread_quantile(&sorted, 0.5),
                       spread_quantile(&sorted, (1 - interval) / 2),
                       spread_quantile(&sorted, (1 + interval) / 2)};
    spread_free(job, &sorted);
    return made;
}

/* Bin after bin, with a mean for each data set. Each data set is read once, as a whole. */
static double *simulated_means(job *job, row_bins bins, const check *check) {
    size_t count = check->replicate_count;
    double *means = JOB_BLOCK(job, double, bins.count *count + 1);
    for (size_t r = 0; r < count; r++)
        for (size_t b = 0; b < bins.count; b++)
            means[b * count + r] = bins_mean(bins.items[b], check->replicates + r * check->count);
    return means;
}

band bins_band_of_means(job *job, row_bins bins, const check *check, double interval) {
    size_t count = check->replicate_count;
    double *means = simulated_means(job, bins, check);
    band made = {0};
    for (size_t b = 0; b < bins.count; b++)
        LIST_PUSH(job, made, summarise(job, bins.items[b].x, means + b * count, count, interval));
    job_block_free(job, means);
    return made;
}

/* The values are taken along diagonals, so that a sample of them has every row and data set. */
band bins_band_of_values(job *job, row_bins bins, const check *check, double interval) {
    double pooled[MOST_POOLED];
    band made = {0};
    for (const row_bin *bin = bins.items; bin < bins.items + bins.count; bin++) {
        size_t sets = check->replicate_count, count = MIN(bin->count * sets, MOST_POOLED);
        for (size_t i = 0; i < count; i++)
            pooled[i] = replicates_at(check, i % sets, bin->members[i * bin->count / count]);
        LIST_PUSH(job, made, summarise(job, bin->x, pooled, count, interval));
    }
    return made;
}

/* The observed data count as one more data set in each bin's centre and scale, so under the model
 * the rank of their sum of squares is uniform. */
bool bins_show_misfit(job *job, row_bins bins, const check *check, const double *observed) {
    size_t count = check->replicate_count, worse = 0;
    double *means = simulated_means(job, bins, check);
    double *sums = JOB_ARRAY(job, double, 2 * (count + 1)), *all = sums + count + 1;
    for (size_t b = 0; b < bins.count; b++) {
        for (size_t r = 0; r < count; r++)
            all[r] = means[b * count + r];
        all[count] = bins_mean(bins.items[b], observed);
        double centre = gsl_stats_mean(all, 1, count + 1);
        double variance = gsl_stats_variance_m(all, 1, count + 1, centre);
        for (size_t r = 0; variance > 0 && isfinite(variance) && r <= count; r++)
            sums[r] += (all[r] - centre) * (all[r] - centre) / variance;
    }
    job_block_free(job, means);
    for (size_t r = 0; r < count; r++)
        worse += sums[r] >= sums[count];
    return (double)worse < MISFIT_SHARE * (double)count;
}
