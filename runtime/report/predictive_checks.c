/* Predictive checks: the observed outcomes among data sets that the model simulates. */
#include "base/printable.h"
#include "runtime/report/bins.h"
#include "runtime/report/sections.h"
#include "runtime/report/turnbull.h"

#include <ctype.h>
#include <float.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

enum { CURVES = 20, GROUPS = 12, LEAST_GROUP = 10, STEPS = 100 };
enum { MOST_LEVELS = 30, LOG_SCALE_RATIO = 300, FARTHEST_REACH = 5 };
#define EXTREME_SHARE 0.004

typedef double statistic(const double *values, size_t count);

static double mean_of(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

static double sd_of(const double *values, size_t count) {
    return gsl_stats_sd_m(values, 1, count, mean_of(values, count));
}

static double greatest_of(const double *values, size_t count) {
    return gsl_stats_max(values, 1, count);
}

static double times_of(const double *values, size_t count, double value) {
    size_t times = 0;
    for (size_t i = 0; i < count; i++)
        times += values[i] == value;
    return (double)times;
}

static double zeros_of(const double *values, size_t count) {
    return times_of(values, count, 0);
}

static const double *replicate_for_curve(const check *check, size_t curve) {
    size_t count = check->replicate_count;
    return check->replicates + curve * count / MIN(count, CURVES) * check->count;
}

static void plot_distribution(report *report, const check *check) {
    job *job = report->job;
    spread_layer layers[CURVES + 1];
    size_t count = MIN(check->replicate_count, CURVES);
    double lows[CURVES], highs[CURVES];
    for (size_t k = 0; k < count; k++) {
        const double *values = replicate_for_curve(check, k);
        layers[k] = (spread_layer){spread_new(job, values, check->count), "faint c0", NULL};
        plot_axis own = axis_empty(NULL);
        spread_cover(&layers[k].spread, &own);
        lows[k] = own.low;
        highs[k] = own.high;
    }
    /* The range leaves out the wildest data sets. */
    plot_axis x = axis_empty(check->outcome->name);
    axis_cover(&x, gsl_stats_select(lows, 1, count, count / 4));
    axis_cover(&x, gsl_stats_select(highs, 1, count, count - 1 - count / 4));
    if (check->observed) {
        layers[count++] =
            (spread_layer){spread_new(job, check->observed, check->count), "solid c6", NULL};
        spread_cover(&layers[count - 1].spread, &x);
    }
    spread_plot(&report->page, (plot_caption){.title = "Distribution"}, x, layers, count);
}

/* A wide prior gives a few data sets that would squeeze the rest into one bar. This takes logs or,
 * failing that, pulls the farthest in. Returns the title of the axis. */
static const char *tame(job *job, double *values, size_t count, double *observed) {
    spread all = spread_new(job, values, count);
    double least = fmin(spread_quantile(&all, 0), *observed);
    if (least > 0 && spread_quantile(&all, 1) > LOG_SCALE_RATIO * least) {
        for (size_t r = 0; r < count; r++)
            values[r] = log10(values[r]);
        *observed = log10(*observed);
        return "log10, in each data set";
    }
    double low = spread_quantile(&all, 0.1), high = spread_quantile(&all, 0.9);
    double reach = high > low ? FARTHEST_REACH * (high - low) : INFINITY;
    const char *title = "in each data set";
    for (size_t r = 0; r < count; r++)
        if (values[r] < low - reach || values[r] > high + reach) {
            values[r] = values[r] < low ? low - reach : high + reach;
            title = "far values are drawn at the ends";
        }
    return title;
}

static void plot_statistic(report *report, const check *check, const char *title, statistic *find) {
    size_t count = check->replicate_count;
    double *values = JOB_ARRAY(report->job, double, count), above = 0;
    double observed = check->observed ? find(check->observed, check->count) : NAN;
    for (size_t r = 0; r < count; r++) {
        values[r] = find(check->replicates + r * check->count, check->count);
        above += values[r] > observed ? 1 : values[r] == observed ? 0.5 : 0;
    }
    double share = above / (double)count;
    bool is_extreme = !isnan(observed) && fmin(share, 1 - share) < EXTREME_SHARE;
    if (is_extreme && !report->fit->is_simulated)
        sections_flag(report, check->outcome->name,
                      job_format(report->job, "in its %c%s", tolower(*title), title + 1));
    plot_caption caption = {title, NULL, is_extreme};
    if (!isnan(observed))
        caption.remark = job_format(report->job, "%.0f%% lie higher", 100 * share);
    plot_axis x = axis_empty(tame(report->job, values, count, &observed));
    axis_cover(&x, observed);
    spread spread = spread_new(report->job, values, count);
    plot plot = spread_begin_histogram(&report->page, caption, x, "data sets", &spread);
    plot_upright(&plot, "solid c6", observed);
    plot_end(&plot);
}

static void plot_levels(report *report, const check *check) {
    job *job = report->job;
    const label_set *levels = check->outcome->levels;
    size_t count = MIN(levels->count, MOST_LEVELS);
    double *times = JOB_ARRAY(job, double, check->replicate_count);
    plot_point lows[MOST_LEVELS], highs[MOST_LEVELS], seen[MOST_LEVELS];
    plot_axis x = {.title = "rows", .is_whole = true};
    for (size_t level = 0; level < count; level++) {
        double code = (double)level + 1, y = -(double)level;
        for (size_t r = 0; r < check->replicate_count; r++)
            times[r] = times_of(check->replicates + r * check->count, check->count, code);
        spread spread = spread_new(job, times, check->replicate_count);
        lows[level] = (plot_point){spread_quantile(&spread, 0.05), y};
        highs[level] = (plot_point){spread_quantile(&spread, 0.95), y};
        seen[level] =
            (plot_point){check->observed ? times_of(check->observed, check->count, code) : 0, y};
        axis_cover(&x, 1.05 * fmax(highs[level].x, seen[level].x));
    }
    page_key keys[] = {{"thick c4", "90% of the simulated counts"}, {"dots c6", "observed"}};
    page_begin_plots(&report->page, "wide", keys, check->observed ? 2 : 1);
    plot_caption caption = {
        "Levels", count < levels->count ? job_format(job, "the first %zu", count) : NULL, false};
    plot plot = plot_begin_rows(&report->page, caption, x, levels->labels, count);
    for (size_t level = 0; level < count; level++)
        plot_segment(&plot, "thick c4", lows[level], highs[level]);
    plot_points(&plot, "dots c6", seen, check->observed ? count : 0);
    plot_end(&plot);
    page_end_plots(&report->page);
}

/* One half of the replicates sorts the rows and the other predicts. Using the same ones for both
 * would bias the outer groups' predictions apart. */
static void plot_calibration(report *report, const check *check) {
    job *job = report->job;
    size_t half = check->replicate_count / 2;
    double *sums = JOB_ARRAY(job, double, check->count), *means = JOB_ARRAY(job, double, half);
    for (size_t r = 0; r < half; r++)
        for (size_t i = 0; i < check->count; i++)
            sums[i] += check->replicates[2 * r * check->count + i];
    spread order = spread_new(job, sums, check->count);
    size_t count = MIN(MAX(order.count / LEAST_GROUP, MIN(order.count, 4)), GROUPS);
    plot_point lows[GROUPS], highs[GROUPS], seen[GROUPS];
    plot_axis y = axis_empty("group's mean");
    for (size_t g = 0; g < count; g++) {
        size_t first = g * order.count / count, size = (g + 1) * order.count / count - first;
        row_bin bin = {order.places + first, .count = size};
        for (size_t r = 0; r < half; r++)
            means[r] = bins_mean(bin, check->replicates + (2 * r + 1) * check->count);
        spread predicted = spread_new(job, means, half);
        lows[g] = (plot_point){(double)g + 1, spread_quantile(&predicted, 0.05)};
        highs[g] = (plot_point){(double)g + 1, spread_quantile(&predicted, 0.95)};
        seen[g] = (plot_point){(double)g + 1, bins_mean(bin, check->observed)};
        axis_cover(&y, lows[g].y);
        axis_cover(&y, highs[g].y);
        axis_cover(&y, seen[g].y);
    }
    plot_axis x = {"rows, grouped by prediction", 0.4, (double)count + 0.6, .is_whole = true};
    plot plot = plot_begin(&report->page, (plot_caption){"Calibration", "90% intervals", false}, x,
                           axis_padded(y));
    for (size_t g = 0; g < count; g++)
        plot_segment(&plot, "thick c4", lows[g], highs[g]);
    plot_points(&plot, "dots c6", seen, count);
    plot_end(&plot);
}

static double survival_step(const plot *plot, size_t step, int side) {
    double length = plot->x.high - plot->x.low;
    return (side > 0 ? plot->x.low : plot->x.high) + side * length * ((double)step / STEPS);
}

/* Kaplan and Meier's estimate of the share beyond each point, from the near end. The side is 1 to
 * count upwards and -1 to count downwards. A row is at risk only from its entry. The entries and
 * the censoring may be NULL. */
static void draw_survival(const plot *plot, const char *class, const spread *values,
                          const spread *entries, const censored_value *censoring, int side) {
    plot_point points[STEPS + 1];
    double share = 1;
    size_t passed = 0, count = values->count, entered = entries ? 0 : count;
    for (size_t step = 0; step <= STEPS; step++) {
        double at = survival_step(plot, step, side);
        while (passed < count &&
               side * values->sorted[side > 0 ? passed : count - 1 - passed] < side * at) {
            double value = values->sorted[side > 0 ? passed : count - 1 - passed];
            while (entered < count && entries->sorted[entered] <= value)
                entered++;
            double at_risk = (double)entered - (double)passed, events = 0;
            for (size_t i; passed < count &&
                           values->sorted[i = side > 0 ? passed : count - 1 - passed] == value;
                 passed++) {
                const censored_value *ends = censoring ? &censoring[values->places[i]] : NULL;
                events += !ends || ends->least == ends->most;
            }
            share *= 1 - events / fmax(at_risk, fmax(events, 1));
        }
        points[step] = (plot_point){at, share};
    }
    plot_line(plot, class, points, STEPS + 1);
}

static void draw_turnbull(job *job, const plot *plot, const check *check) {
    plot_point points[STEPS + 1];
    const double *shares =
        turnbull_shares(job, check->censoring, check->count, plot->x.low, plot->x.high, STEPS);
    for (size_t step = 0; step <= STEPS; step++)
        points[step] = (plot_point){survival_step(plot, step, 1), shares[step]};
    plot_line(plot, "solid c6", points, STEPS + 1);
}

/* 1 if values are censored only from above, -1 if only from below, and otherwise 0. */
static int censored_side(const check *check) {
    bool has_least = false, has_most = false;
    for (const censored_value *v = check->censoring; v < check->censoring + check->count; v++) {
        has_least |= v->least < v->most && isfinite(v->least);
        has_most |= v->least < v->most && isfinite(v->most);
    }
    return !has_most ? 1 : has_least ? 0 : -1;
}

static void plot_survival(report *report, const check *check) {
    job *job = report->job;
    int side = censored_side(check);
    double *entry = JOB_ARRAY(job, double, check->count);
    plot_axis x = {.title = check->outcome->name, .low = INFINITY, .high = -INFINITY};
    for (size_t i = 0; i < check->count; i++) {
        censored_value v = check->censoring[i];
        entry[i] = fmax(v.entry, -DBL_MAX);
        x.low = fmin(x.low, check->observed[i]);
        x.high = fmax(x.high, isfinite(v.most) ? v.most : v.least);
    }
    spread observed = spread_new(job, check->observed, check->count);
    spread all_entries = spread_new(job, entry, check->count);
    const spread *entries = side > 0 ? &all_entries : NULL;
    plot plot = plot_begin(
        &report->page, (plot_caption){"Survival", side ? "Kaplan-Meier" : "Turnbull", false}, x,
        (plot_axis){.title = side < 0 ? "share below" : "share above", .high = 1});
    for (size_t k = 0, count = MIN(check->replicate_count, CURVES); k < count; k++) {
        spread simulated = spread_new(job, replicate_for_curve(check, k), check->count);
        draw_survival(&plot, "faint c0", &simulated, entries, NULL, side ? side : 1);
    }
    if (side)
        draw_survival(&plot, "solid c6", &observed, entries, check->censoring, side);
    else
        draw_turnbull(job, &plot, check);
    plot_end(&plot);
}

static bool has_calibration(const report *report, const check *check) {
    return check->observed && check->count > 1 && check->replicate_count > 1 &&
           !report->fit->is_simulated;
}

static void plot_exact_values(report *report, const check *check) {
    const outcome *outcome = check->outcome;
    const double *example = check->observed ? check->observed : check->replicates;
    bool is_count = outcome->is_integer;
    if (check->count > 1)
        plot_distribution(report, check);
    plot_statistic(report, check, check->count > 1 ? "Mean" : "Value", mean_of);
    if (check->count > 1 && !replicates_are_binary(check)) {
        plot_statistic(report, check, "Standard deviation", sd_of);
        if (is_count && zeros_of(example, check->count) > 0)
            plot_statistic(report, check, "Zeros", zeros_of);
        else if (!outcome->weights) /* A row may stand for many, and so have a greater one. */
            plot_statistic(report, check, "Greatest value", greatest_of);
    }
    if (has_calibration(report, check))
        plot_calibration(report, check);
}

static void write_check(report *report, const check *given) {
    check resampled;
    const check *check = given;
    page *page = &report->page;
    const outcome *outcome = check->outcome;
    page_markup(page, "<h3>%s</h3>\n", page_escaped(report->job, outcome->name, PAGE_LABEL_LENGTH));
    if (check->count < check->usable)
        page_paragraph(page, "note", "Showing %s of the %s values, chosen at random.",
                       printable_count(report->job, check->count),
                       printable_count(report->job, check->usable));
    if (check->weights) {
        page_paragraph(page, "note",
                       "Rows are repeated in proportion to their weights, in the data and in each "
                       "simulation.");
        resampled = replicates_resample(report->job, check);
        check = &resampled;
    }
    if (outcome->levels) {
        plot_levels(report, check);
        return;
    }
    if (check->censoring)
        page_paragraph(page, "note",
                       "Some values are censored, so the check is of the share that "
                       "lies beyond each point. The observed line should run among the others.");
    else if (has_calibration(report, check))
        page_paragraph(page, "note",
                       "Under Calibration, about nine observed dots in ten should lie on their "
                       "simulated bars.");
    page_key keys[] = {{"faint c0", "simulated"}, {"solid c6", "observed"}};
    page_begin_plots(page, "small", keys, check->observed ? 2 : 1);
    if (check->censoring)
        plot_survival(report, check);
    else
        plot_exact_values(report, check);
    page_end_plots(page);
}

void section_predictions(report *report) {
    job *job = report->job;
    check_list found = sections_checks(report);
    const check *checks = found.items;
    size_t count = found.count;
    page_section(&report->page, "predictions", "Predictive checks", "The model simulated %s %s",
                 printable_amount(job, checks[0].replicate_count, "data set"),
                 report->fit->is_simulated
                     ? "from its prior. They should span what you could believe before seeing the "
                       "data, and little more."
                     : "from its posterior, for the same rows. The observed data should look like "
                       "one of them; where they stand apart, the model misses something.");
    for (size_t k = 0; k < count; k++)
        write_check(report, &checks[k]);
    if (count < report->outcomes.count)
        page_paragraph(&report->page, "note", "Not shown: %s.",
                       printable_amount(job, report->outcomes.count - count, "other outcome"));
}
