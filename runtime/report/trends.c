/* The outcomes and the fit, against time, each predictor and each grouping. */
#include "base/printable.h"
#include "runtime/report/bins.h"
#include "runtime/report/sections.h"

#include <math.h>

enum { MOST_PLOTS = 9, MOST_DOTS = 600, CURVE_BINS = 240, MOST_BINS = 15, LEAST_BIN = 12 };
enum { FEWEST_BINS = 6, MOST_GROUPS = 24, LOG_SCALE_RATIO = 100, DENSE_ROWS = 200 };
/* Below this roughness along a predictor, the fit is nearly a function of it alone. */
#define SMOOTH 0.15
/* With many rows a true curve takes far smaller steps, and the rest would be drawn as a zigzag. */
#define SMOOTH_IF_DENSE 0.03
/* A series may be rougher, as its seasons are worth seeing. */
#define SMOOTH_IN_TIME 1.0

/* One outcome that has a number for each row. */
typedef struct {
    report *report;
    const check *seen;      /* The rows that were observed. */
    const check *all;       /* Those and the blank ones, which a curve runs through. */
    const check *expected;  /* The means of the same, or NULL. */
    const double *complete; /* For the rows that were observed. */
    bool has_few_values;    /* It is a factor or binary, so single values show nothing. */
} subject;

typedef struct {
    const predictor *by;
    spread sorted;
    row_bins bins;
    bool is_grouping, misfits;
} trend;

static plot_axis outcome_axis(const subject *s, bool is_mean) {
    const outcome *outcome = s->seen->outcome;
    return axis_empty(!is_mean ? outcome->name
                               : job_format(s->report->job,
                                            outcome->levels ? "mean level of %s" : "mean %s",
                                            outcome->name));
}

static plot_caption caption_of(const subject *s, const trend *t, const char *remark) {
    remark = !remark && s->seen->weights ? "weighted means" : remark;
    const char *title =
        job_format(s->report->job, "%s by %s", s->seen->outcome->name, t->by->axis.title);
    return (plot_caption){title, t->misfits ? "the model misses a pattern" : remark, t->misfits};
}

static plot begin_with_data(const subject *s, const trend *t, band outer, plot_axis x) {
    job *job = s->report->job;
    plot_axis y = outcome_axis(s, false);
    band_cover(outer, &x, &y);
    spread observed = spread_new(job, s->seen->observed, s->seen->count);
    spread_cover(&observed, &y);
    axis_cover(&x, spread_quantile(&t->sorted, 0));
    axis_cover(&x, spread_quantile(&t->sorted, 1));
    y.is_log = y.low > 0 && y.high > LOG_SCALE_RATIO * y.low &&
               spread_quantile(&observed, 0.5) < y.high / 8;
    return plot_begin_wide(&s->report->page, caption_of(s, t, NULL), axis_padded(x),
                           axis_padded(y));
}

/* A value off the axis is drawn at the frame. */
static void draw_data(const subject *s, const trend *t, const plot *plot) {
    plot_point points[2][MOST_DOTS];
    size_t counts[2] = {0}, shown = MIN(t->sorted.count, MOST_DOTS);
    for (size_t i = 0; i < shown; i++) {
        size_t place = i * t->sorted.count / shown, element = t->sorted.places[place];
        bool is_censored = replicates_is_censored(s->seen, element);
        points[is_censored][counts[is_censored]++] =
            (plot_point){t->sorted.sorted[place], s->seen->observed[element]};
    }
    plot_points(plot, shown > MOST_DOTS / 4 ? "dots fine c6" : "dots small c6", points[0],
                counts[0]);
    plot_points(plot, "crosses c5", points[1], counts[1]);
}

/* Returns false if the fit is no curve along this predictor. */
static bool plot_curve(const subject *s, const trend *t) {
    job *job = s->report->job;
    double interval = s->report->fit->interval;
    const check *centres = s->expected ? s->expected : s->all;
    spread sorted = bins_sort(job, s->all, t->by);
    row_bins bins = bins_cut(job, &sorted, NULL, CURVE_BINS);
    double roughness = band_roughness(replicates_means(job, centres), sorted.places, sorted.count);
    double most = t->by->is_time              ? SMOOTH_IN_TIME
                  : sorted.count > DENSE_ROWS ? SMOOTH_IF_DENSE
                                              : SMOOTH;
    if (s->has_few_values || !(roughness < most))
        return false;
    band outer = bins_band_of_values(job, bins, s->all, interval);
    plot plot = begin_with_data(s, t, outer, t->by->axis);
    band inner = s->expected ? bins_band_of_means(job, bins, s->expected, interval) : outer;
    band_draw_area(&plot, "c4", outer);
    if (s->expected)
        band_draw_area(&plot, "c0", inner);
    draw_data(s, t, &plot);
    band_draw_line(&plot, "c0", inner);
    plot_end(&plot);
    return true;
}

/* The other predictors vary within each bin, so the fit is averaged over them as the data are. */
static void plot_binned(const subject *s, const trend *t) {
    job *job = s->report->job;
    double interval = s->report->fit->interval;
    band means = bins_band_of_means(job, t->bins, s->seen, interval);
    plot_point *seen = JOB_ARRAY(job, plot_point, t->bins.count);
    plot_axis x = t->by->axis, y = outcome_axis(s, true);
    band_cover(means, &x, &y);
    for (size_t b = 0; b < t->bins.count; b++) {
        seen[b] = (plot_point){t->bins.items[b].x, bins_mean(t->bins.items[b], s->complete)};
        axis_cover(&y, seen[b].y);
    }
    plot plot;
    if (s->has_few_values) {
        plot = plot_begin_wide(&s->report->page, caption_of(s, t, NULL), axis_padded(x),
                               axis_padded(y));
    } else {
        band outer = bins_band_of_values(job, t->bins, s->seen, interval);
        plot = begin_with_data(s, t, outer, x);
        band_draw_area(&plot, "c4", outer);
        draw_data(s, t, &plot);
    }
    band_draw_area(&plot, "c0", means);
    band_draw_line(&plot, "c0", means);
    plot_points(&plot, "dots c1", seen, t->bins.count);
    plot_end(&plot);
}

static const char *group_label(job *job, const predictor *by, double value) {
    return by->levels ? by->levels->labels[(size_t)value - 1] : axis_label(job, &by->axis, value);
}

/* Of too many groups, it keeps those whose means lie farthest out of their intervals. */
static void plot_groups(const subject *s, const trend *t) {
    job *job = s->report->job;
    band means = bins_band_of_means(job, t->bins, s->seen, s->report->fit->interval);
    double *seen = JOB_ARRAY(job, double, 2 * means.count), *strays = seen + means.count;
    for (size_t b = 0; b < means.count; b++) {
        const band_point *own = &means.items[b];
        seen[b] = bins_mean(t->bins.items[b], s->complete);
        strays[b] = -atan2(fabs(seen[b] - own->middle), own->upper - own->lower);
    }
    spread order = spread_new(job, strays, means.count);
    size_t count = MIN(order.count, MOST_GROUPS), shown[MOST_GROUPS];
    const char *labels[MOST_GROUPS];
    plot_axis x = outcome_axis(s, true);
    for (size_t row = 0; row < count; row++) {
        size_t b = shown[row] = means.count > MOST_GROUPS ? order.places[row] : row;
        labels[row] = group_label(job, t->by, t->bins.items[b].x);
        axis_cover(&x, seen[b]);
        axis_cover(&x, means.items[b].lower);
        axis_cover(&x, means.items[b].upper);
    }
    const char *remark = count < means.count ? job_format(job, "the %zu worst of %s", count,
                                                          printable_count(job, means.count))
                                             : NULL;
    plot plot =
        plot_begin_rows(&s->report->page, caption_of(s, t, remark), axis_padded(x), labels, count);
    for (size_t row = 0; row < count; row++) {
        const band_point *own = &means.items[shown[row]];
        double y = -(double)row;
        plot_segment(&plot, "thick c4", (plot_point){own->lower, y}, (plot_point){own->upper, y});
        plot_points(&plot, "dots c6", &(plot_point){seen[shown[row]], y}, 1);
    }
    plot_end(&plot);
}

/* A Stan program codes its groups as the integers from 1, each of which then recurs. */
static bool is_grouping(const predictor *by, row_bins values, size_t rows) {
    if (by->levels || values.count <= 2)
        return true;
    return by->axis.is_whole && !by->is_time && 2 * values.count <= rows &&
           values.items[0].x == 1 && values.items[values.count - 1].x == (double)values.count;
}

static trend find_trend(const subject *s, const predictor *by) {
    job *job = s->report->job;
    trend made = {by, .sorted = bins_sort(job, s->seen, by)};
    size_t rows = made.sorted.count;
    made.bins = bins_cut(job, &made.sorted, s->seen->weights, rows);
    made.is_grouping = is_grouping(by, made.bins, rows);
    if (!made.is_grouping)
        made.bins = bins_cut(job, &made.sorted, s->seen->weights,
                             MIN(MAX(rows / LEAST_BIN, FEWEST_BINS), MOST_BINS));
    return made;
}

static subject subject_of(report *report, size_t number) {
    check_list seen = sections_checks(report);
    subject made = {report, &seen.items[number],
                    .complete = replicates_complete(report->job, &seen.items[number])};
    const outcome *outcome = made.seen->outcome;
    made.has_few_values = outcome->levels || replicates_are_binary(made.seen);
    return made;
}

/* Those that show a misfit come first, and then time. Returns how many it plotted. */
static size_t plot_outcome(const subject *s, bool wants_groupings) {
    report *report = s->report;
    predictor_list predictors = sections_predictors(report, s->seen->outcome);
    LIST(trend) trends = {0};
    for (size_t i = 0; i < predictors.count; i++) {
        trend t = find_trend(s, &predictors.items[i]);
        if (t.is_grouping != wants_groupings || t.bins.count < 2)
            continue;
        t.misfits = bins_show_misfit(report->job, t.bins, s->seen, s->complete);
        if (t.misfits)
            sections_flag(report, s->seen->outcome->name,
                          job_format(report->job, "by %s", t.by->axis.title));
        LIST_PUSH(report->job, trends, t);
    }
    size_t plotted = 0;
    for (int turn = 0; turn < 3; turn++)
        for (const trend *t = trends.items; t < trends.items + trends.count; t++) {
            if (turn != (t->misfits ? 0 : t->by->is_time ? 1 : 2) || plotted == MOST_PLOTS)
                continue;
            plotted++;
            if (t->is_grouping)
                plot_groups(s, t);
            else if (!plot_curve(s, t))
                plot_binned(s, t);
        }
    return plotted;
}

static bool is_plottable(const check *check) {
    return check->outcome->shape.rank == 1 && check->observed && check->count > 1;
}

static const check *find_same_outcome(check_list checks, const check *wanted) {
    for (const check *each = checks.items; each < checks.items + checks.count; each++)
        if (each->outcome == wanted->outcome)
            return each;
    return NULL;
}

typedef struct {
    report *report;
    check_list all, expected;
} curve_draws;

static void find_expected(void *argument) {
    curve_draws *found = argument;
    const report_model *source = &found->report->request->model;
    job *job = found->report->job;
    found->expected = replicates_match(
        job, source->find_predictions(job, source->context, true, &(outcome_list){0}), found->all);
}

void section_trends(report *report) {
    check_list seen = sections_checks(report);
    curve_draws draws = {report, .all = seen};
    bool has_censoring = false;
    for (const check *each = seen.items; each < seen.items + seen.count; each++) {
        has_censoring |= each->outcome->censoring != NULL;
        if (each->usable < shape_size(&each->outcome->shape) && draws.all.items == seen.items)
            draws.all = replicates_draw(report->job, report->predictions, report->outcomes, true);
    }
    sections_attempt(report, find_expected, &draws);
    double percent = 100 * report->fit->interval;
    page_section(
        &report->page, "trends", "The fit against the data",
        "The line is the model's mean, and the dark band its %g%% interval. The light band "
        "should hold about %g%% of the data. Where other predictors matter too, rows are "
        "averaged in bins, and the large dots should follow the dark band.",
        percent, percent);
    const page_key keys[] = {{"dots small c6", "observed"},
                             {"solid c0", "fitted mean"},
                             {"area c4", "simulated values"},
                             {"dots c1", "observed mean of a bin"},
                             {"crosses c5", "censored"}};
    page_begin_plots(&report->page, "large", keys, COUNT_OF(keys) - !has_censoring);
    size_t plotted = 0;
    for (size_t k = 0; k < seen.count; k++) {
        if (!is_plottable(&seen.items[k]))
            continue;
        subject s = subject_of(report, k);
        s.all = find_same_outcome(draws.all, s.seen);
        s.expected = find_same_outcome(draws.expected, s.seen);
        s.all = s.all ? s.all : s.seen;
        plotted += plot_outcome(&s, false);
    }
    page_end_plots(&report->page);
    if (!plotted)
        job_fail(report->job, "no outcome has a time or a numeric predictor");
}

void section_groups(report *report) {
    check_list seen = sections_checks(report);
    page_section(&report->page, "groups", "Checks by group",
                 "Each group's observed mean, among those of the simulated data sets. Most dots "
                 "should lie on their bars.%s",
                 seen.items->outcome->censoring
                     ? " A censored value counts as a simulated one that it allows."
                     : "");
    const page_key keys[] = {{"thick c4", job_format(report->job, "%g%% of the simulated means",
                                                     100 * report->fit->interval)},
                             {"dots c6", "observed"}};
    page_begin_plots(&report->page, "wide", keys, COUNT_OF(keys));
    size_t plotted = 0;
    for (size_t k = 0; k < seen.count; k++)
        if (is_plottable(&seen.items[k])) {
            subject s = subject_of(report, k);
            plotted += plot_outcome(&s, true);
        }
    page_end_plots(&report->page);
    if (!plotted)
        job_fail(report->job, "no outcome's rows fall into groups");
}
