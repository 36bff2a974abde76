/* Scatter plots of the pairs of columns that say most about the posterior's shape. */
#include "base/printable.h"
#include "runtime/report/sections.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

enum { MOST_PAIRS = 8, MOST_DOTS = 800, MOST_CROSSES = 200, FEWEST_VALUES = 12 };
/* A positive value whose tails differ by this ratio gets a log scale, which reveals a funnel. */
#define LOG_SCALE_RATIO 40

typedef struct {
    const featured *featured;
    double *ranks;     /* From -1 to 1. */
    double *distances; /* Their sizes. */
    double pull;       /* How far to one side the divergences lie, up to 1. */
} ranked;

typedef struct {
    const ranked *x, *y;
    double correlation;
} plotted_pair;

static bool rank_column(const report *report, const featured *one, ranked *made) {
    const spread *spread = &one->spread;
    size_t count = report->draw_count;
    if (spread->count < count)
        return false;
    *made = (ranked){one, JOB_ARRAY(report->job, double, count),
                     JOB_ARRAY(report->job, double, count), 0};
    size_t values = 0;
    for (size_t first = 0, end = 0; first < count; first = end, values++) {
        while (end < count && spread->sorted[end] == spread->sorted[first])
            end++;
        for (size_t i = first; i < end; i++) {
            size_t draw = spread->places[i];
            made->ranks[draw] = (double)(first + end) / (double)count - 1;
            made->distances[draw] = fabs(made->ranks[draw]);
            made->pull += report->divergent[draw] > 0 ? made->ranks[draw] : 0;
        }
    }
    made->pull = fabs(made->pull) / (double)MAX(report->fit->assessment->divergences, 1);
    return !spread->is_whole || values >= FEWEST_VALUES;
}

static double correlation(const report *report, const double *a, const double *b) {
    double found = gsl_stats_correlation(a, 1, b, 1, report->draw_count);
    return isnan(found) ? 0 : found;
}

/* A funnel shows as a correlation between one value's rank and the other's distance from its
 * median. The value that sets the width goes on the vertical axis. */
static double make_pair(const report *report, const ranked *a, const ranked *b,
                        plotted_pair *made) {
    double plain = correlation(report, a->ranks, b->ranks);
    double by_a = fabs(correlation(report, a->ranks, b->distances));
    double by_b = fabs(correlation(report, b->ranks, a->distances));
    *made = by_a > by_b + 0.05 ? (plotted_pair){b, a, plain} : (plotted_pair){a, b, plain};
    return fmax(fabs(plain), 2 * fmax(by_a, by_b)) + fmax(a->pull, b->pull);
}

static plot_axis axis_of(const featured *one) {
    const spread *spread = &one->spread;
    plot_axis made = {
        .title = one->label, .low = spread->sorted[0], .high = spread->sorted[spread->count - 1]};
    made.is_log = made.low > 0 &&
                  spread_quantile(spread, 0.99) > LOG_SCALE_RATIO * spread_quantile(spread, 0.01);
    return axis_padded(made);
}

static void plot_pair(report *report, const plotted_pair *pair) {
    const featured *x = pair->x->featured, *y = pair->y->featured;
    plot_axis across = axis_of(x), up = axis_of(y);
    const char *remark =
        job_format(report->job, "%.2f%s", round(100 * pair->correlation) / 100 + 0.0,
                   across.is_log || up.is_log ? ", log scale" : "");
    plot_caption caption = {job_format(report->job, "%s and %s", y->label, x->label), remark,
                            false};
    plot plot = plot_begin(&report->page, caption, across, up);
    plot_point dots[MOST_DOTS], crosses[MOST_CROSSES];
    size_t dot_count = MIN(report->draw_count, MOST_DOTS), cross_count = 0;
    for (size_t i = 0; i < dot_count; i++) {
        size_t draw = i * report->draw_count / dot_count;
        dots[i] = (plot_point){x->values[draw], y->values[draw]};
    }
    size_t stride = report->fit->assessment->divergences / MOST_CROSSES + 1;
    for (size_t draw = 0, seen = 0; draw < report->draw_count && cross_count < MOST_CROSSES; draw++)
        if (report->divergent[draw] > 0 && seen++ % stride == 0)
            crosses[cross_count++] = (plot_point){x->values[draw], y->values[draw]};
    plot_points(&plot, "dots fine c0", dots, dot_count);
    plot_points(&plot, "crosses c5", crosses, cross_count);
    plot_end(&plot);
}

void section_pairs(report *report) {
    job *job = report->job;
    ranked *columns = JOB_ARRAY(job, ranked, report->featured.count);
    size_t count = 0, pair_count = 0, divergences = report->fit->assessment->divergences;
    for (size_t i = 0; i < report->featured.count; i++)
        count += rank_column(report, &report->featured.items[i], &columns[count]);
    if (count < 2)
        job_fail(job, "fewer than two values are continuous");
    plotted_pair *pairs = JOB_ARRAY(job, plotted_pair, count * count);
    double *interest = JOB_ARRAY(job, double, count *count);
    for (size_t a = 0; a < count; a++)
        for (size_t b = a + 1; b < count; b++, pair_count++)
            interest[pair_count] = -make_pair(report, &columns[a], &columns[b], &pairs[pair_count]);
    spread order = spread_new(job, interest, pair_count);

    page_section(&report->page, "pairs", "Pairs",
                 "Two values in each draw, with their rank correlation. A thin ridge means that "
                 "only a combination of the two is known, and a funnel is hard to sample. %s",
                 divergences ? "Divergences that cluster mark where the sampler fails."
                             : "No draw diverged.");
    if (pair_count > MOST_PAIRS)
        page_paragraph(&report->page, "note",
                       "Showing the %d pairs, among the values plotted above, that depend most on "
                       "each other%s.",
                       MOST_PAIRS, divergences ? " or best locate the divergences" : "");
    const char *dots = printable_amount(job, MIN(report->draw_count, MOST_DOTS), "draw");
    size_t stride = divergences / MOST_CROSSES + 1;
    page_key keys[] = {{"dots fine c0", job_format(job, "%s, evenly spaced", dots)},
                       {"crosses c5", stride > 1 ? job_format(job, "one divergence in %zu", stride)
                                                 : "divergence"}};
    page_begin_plots(&report->page, "small", keys, divergences ? 2 : 1);
    for (size_t i = 0; i < MIN(order.count, MOST_PAIRS); i++)
        plot_pair(report, &pairs[order.places[i]]);
    page_end_plots(&report->page);
}
