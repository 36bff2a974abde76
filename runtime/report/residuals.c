/* Quantile residuals (Dunn and Smyth, 1996): each observed value's rank among its simulated ones,
 * as a normal score. Under the model they are about standard normal, whatever the outcome's
 * distribution. */
#include "runtime/report/bins.h"
#include "runtime/report/sections.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

enum { MOST_DOTS = 600, MOST_BINS = 10, LEAST_BIN = 15 };
#define AXIS_REACH 3.4

static plot_axis score_axis(const char *title) {
    return (plot_axis){title, -AXIS_REACH, .high = AXIS_REACH};
}

static const char *dots_for(size_t count) {
    return count > MOST_DOTS / 4 ? "dots fine c0" : "dots small c0";
}

static void plot_against(report *report, const char *name, const double *residuals,
                         const spread *sorted, plot_axis x) {
    job *job = report->job;
    plot_point points[MOST_DOTS];
    size_t count = MIN(sorted->count, MOST_DOTS);
    for (size_t i = 0; i < count; i++) {
        size_t place = i * sorted->count / count;
        points[i] = (plot_point){sorted->sorted[place], residuals[sorted->places[place]]};
    }
    spread_cover(sorted, &x);
    plot plot = plot_begin(&report->page, (plot_caption){.title = name}, axis_padded(x),
                           score_axis("residual"));
    plot_level(&plot, "rule", 0);
    plot_points(&plot, dots_for(count), points, count);
    row_bins bins = bins_cut(job, sorted, NULL, MIN(MAX(sorted->count / LEAST_BIN, 1), MOST_BINS));
    for (size_t b = 0; b < bins.count; b++)
        points[b] = (plot_point){bins.items[b].x, bins_mean(bins.items[b], residuals)};
    plot_line(&plot, "solid c5", points, bins.count);
    plot_end(&plot);
}

static void plot_quantiles(report *report, const char *name, const double *residuals,
                           size_t total) {
    spread sorted = spread_new(report->job, residuals, total);
    plot_point points[MOST_DOTS];
    size_t count = MIN(total, MOST_DOTS);
    for (size_t i = 0; i < count; i++) {
        double share = ((double)i + 0.5) / (double)count;
        points[i] = (plot_point){gsl_cdf_ugaussian_Pinv(share),
                                 sorted.sorted[(size_t)(share * (double)total)]};
    }
    plot plot = plot_begin(&report->page, (plot_caption){name, "against a normal's", false},
                           score_axis("normal quantile"), score_axis("residual"));
    plot_segment(&plot, "rule", (plot_point){-AXIS_REACH, -AXIS_REACH},
                 (plot_point){AXIS_REACH, AXIS_REACH});
    plot_points(&plot, dots_for(count), points, count);
    plot_end(&plot);
}

static void plot_residuals(report *report, const check *check) {
    job *job = report->job;
    const char *name = check->outcome->name;
    double *residuals = replicates_complete(job, check);
    random_stream random = random_seeded(1, 0, RANDOM_OUTPUT);
    for (size_t i = 0; i < check->count; i++)
        residuals[i] = gsl_cdf_ugaussian_Pinv(replicates_rank(check, i, residuals[i], &random));
    spread fitted = spread_new(job, replicates_means(job, check), check->count);
    plot_against(report, name, residuals, &fitted, axis_empty("fitted mean"));
    plot_quantiles(report, name, residuals, check->count);
    predictor_list predictors = check->outcome->shape.rank == 1
                                    ? sections_predictors(report, check->outcome)
                                    : (predictor_list){0};
    for (const predictor *by = predictors.items; by < predictors.items + predictors.count; by++)
        if (by->is_time) {
            spread sorted = bins_sort(job, check, by);
            plot_against(report, name, residuals, &sorted, by->axis);
            return;
        }
}

void section_residuals(report *report) {
    check_list checks = sections_checks(report);
    page_section(&report->page, "residuals", "Residuals",
                 "Where each observed value lies among its simulated ones, as a normal score. They "
                 "should form a level, even band, and follow the diagonal. A flexible model draws "
                 "them towards 0.");
    const page_key keys[] = {{"dots small c0", "a row"}, {"solid c5", "their mean"}};
    page_begin_plots(&report->page, "small", keys, COUNT_OF(keys));
    size_t plotted = 0;
    for (const check *each = checks.items; each < checks.items + checks.count; each++)
        if (each->observed && each->count > 2) {
            check resampled = replicates_resample(report->job, each);
            plot_residuals(report, &resampled);
            plotted++;
        }
    page_end_plots(&report->page);
    if (!plotted)
        job_fail(report->job, "too few values are observed");
}
