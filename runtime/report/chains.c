/* Plots that compare the chains, and that follow the sampler. */
#include "base/printable.h"
#include "runtime/diagnostics/figures.h"
#include "runtime/fit/cells.h"
#include "runtime/report/sections.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

enum { TRACE_STRETCHES = 110, RANK_BINS = 20, MOST_LAGS = 40, MEAN_POINTS = 80, MOST_MARKS = 150 };

static const char *chain_class(const report *report, const char *mark, size_t place) {
    return job_format(report->job, "%s c%zu", mark, place);
}

/* One plot for each featured column. The mark, if there is one, gives each chain a key. */
static void plot_featured(report *report, const char *mark, const page_key *other,
                          void (*draw)(struct report *, const featured *)) {
    sections_note_featured(report);
    if (report->chain_count < report->draws->chain_count)
        page_paragraph(
            &report->page, "note", "Showing the %zu of %s chains that stray farthest in %s.",
            report->chain_count, printable_count(report->job, report->draws->chain_count),
            report->featured.items[0].label);
    page_key keys[MOST_CHAINS_SHOWN + 1];
    size_t count = 0;
    for (; mark && count < report->chain_count; count++)
        keys[count] = (page_key){chain_class(report, mark, count),
                                 job_format(report->job, "chain %zu", report->chains[count] + 1)};
    if (other)
        keys[count++] = *other;
    page_begin_plots(&report->page, "small", keys, count);
    for (size_t i = 0; i < report->featured.count; i++)
        draw(report, &report->featured.items[i]);
    page_end_plots(&report->page);
}

static plot_caption caption_of(const report *report, const featured *one, bool is_r_hat) {
    const char *cells[CELL_COUNT];
    cells_of_column(report->job, one->label, one->summary, cells);
    size_t lesser_ess =
        one->summary->ess_tail < one->summary->ess_bulk ? CELL_ESS_TAIL : CELL_ESS_BULK;
    size_t cell = is_r_hat ? CELL_R_HAT : lesser_ess;
    return (plot_caption){one->label,
                          job_format(report->job, "%s %s", is_r_hat ? "R-hat" : "ESS", cells[cell]),
                          is_r_hat ? one->summary->fails_r_hat : one->summary->lacks_ess};
}

static plot_axis draw_axis(const report *report) {
    return (plot_axis){.title = "draw", .high = (double)report->draws->length, .is_whole = true};
}

/* Each stretch keeps its least and greatest draws, so that no excursion is lost. */
static void draw_trace(const plot *plot, const char *class, const double *values, size_t length) {
    plot_point points[2 * TRACE_STRETCHES];
    size_t count = 0, stretches = MIN(length, TRACE_STRETCHES);
    for (size_t s = 0; s < stretches; s++) {
        size_t first = s * length / stretches, end = (s + 1) * length / stretches, least, most;
        gsl_stats_minmax_index(&least, &most, values + first, 1, end - first);
        size_t early = first + MIN(least, most), late = first + MAX(least, most);
        points[count++] = (plot_point){(double)early + 1, values[early]};
        points[count++] = (plot_point){(double)late + 1, values[late]};
    }
    plot_line(plot, class, points, count);
}

static void plot_traces(report *report, const featured *one) {
    const double *values = one->values, *divergent = report->divergent;
    size_t length = report->draws->length;
    plot_axis y = axis_empty("value");
    y.is_whole = true;
    for (size_t i = 0; i < report->draw_count; i++) {
        axis_cover(&y, values[i]);
        y.is_whole &= values[i] == rint(values[i]);
    }
    plot plot =
        plot_begin(&report->page, caption_of(report, one, true), draw_axis(report), axis_padded(y));
    for (size_t k = 0; k < report->chain_count; k++)
        draw_trace(&plot, chain_class(report, "trace", k), values + report->chains[k] * length,
                   length);
    plot_point marks[MOST_MARKS];
    size_t count = 0, stride = report->fit->assessment->divergences / MOST_MARKS + 1;
    for (size_t i = 0, seen = 0; i < report->draw_count && count < MOST_MARKS; i++)
        if (divergent[i] > 0 && seen++ % stride == 0)
            marks[count++] = (plot_point){(double)(i % length + 1), plot.y.low};
    plot_points(&plot, "crosses c6", marks, count);
    plot_end(&plot);
}

static const page_key *divergence_key(const report *report) {
    static const page_key key = {"crosses c6", "divergence, along the foot"};
    return report->fit->assessment->divergences ? &key : NULL;
}

void section_traces(report *report) {
    page_section(&report->page, "traces", "Traces",
                 "Each chain's draws, in order. They should form one level, fuzzy band. A drift, a "
                 "flat stretch or a chain on its own means that the chains have not mixed.");
    plot_featured(report, "trace", divergence_key(report), plot_traces);
}

/* Equal draws share their ranks out evenly, so that a discrete value also gives level bars. */
static double *count_ranks(const report *report, const spread *spread) {
    double *counts = JOB_ARRAY(report->job, double, report->draws->chain_count *RANK_BINS);
    double scale = RANK_BINS / (double)MAX(spread->count, 1);
    for (size_t first = 0, end = 0; first < spread->count; first = end) {
        while (end < spread->count && spread->sorted[end] == spread->sorted[first])
            end++;
        double low = (double)first * scale, high = (double)end * scale;
        for (size_t bin = (size_t)low; bin < RANK_BINS && (double)bin < high; bin++) {
            double share = (fmin(high, (double)bin + 1) - fmax(low, (double)bin)) / (high - low);
            for (size_t i = first; i < end; i++)
                counts[spread->places[i] / report->draws->length * RANK_BINS + bin] += share;
        }
    }
    return counts;
}

static void plot_ranks(report *report, const featured *one) {
    const double *counts = count_ranks(report, &one->spread);
    double even = (double)report->draws->length / RANK_BINS, tallest = 1.5 * even;
    for (size_t k = 0; k < report->chain_count; k++)
        tallest =
            fmax(tallest, gsl_stats_max(counts + report->chains[k] * RANK_BINS, 1, RANK_BINS));
    double width = (double)report->draw_count / RANK_BINS, unit = 0.92 / tallest;
    plot plot = plot_begin(
        &report->page, caption_of(report, one, true),
        (plot_axis){
            .title = "rank among all draws", .high = (double)report->draw_count, .is_whole = true},
        (plot_axis){.title = "chain", .high = (double)report->chain_count, .has_no_ticks = true});
    for (size_t k = 0; k < report->chain_count; k++) {
        double base = (double)(report->chain_count - 1 - k);
        plot_point bars[RANK_BINS];
        for (size_t bin = 0; bin < RANK_BINS; bin++)
            bars[bin] = (plot_point){((double)bin + 0.5) * width,
                                     base + unit * counts[report->chains[k] * RANK_BINS + bin]};
        plot_bars(&plot, chain_class(report, "area bars", k), bars, RANK_BINS, 0.9 * width, base);
        plot_level(&plot, "rule", base + unit * even);
        plot_name_level(&plot, base + 0.35, job_format(report->job, "%zu", report->chains[k] + 1));
    }
    plot_end(&plot);
}

void section_ranks(report *report) {
    if (report->draws->chain_count < 2)
        job_fail(report->job, "there is only one chain");
    page_section(&report->page, "ranks", "Ranks",
                 "Where each chain's draws rank among all the draws. If the chains agree, every "
                 "histogram is level. A slope shows a chain that sits higher or lower than the "
                 "rest; a bowl or a hump shows one that is wider or narrower.");
    plot_featured(report, NULL, &(page_key){"rule", "height if the chains agree"}, plot_ranks);
}

static double lagged_products(const featured *one, const double *values, size_t length,
                              size_t lag) {
    double total = 0, mean = one->summary->mean, scale = 1 / one->summary->sd;
    for (size_t i = lag; i < length; i++)
        total += ((values[i] - mean) * scale) * ((values[i - lag] - mean) * scale);
    return total;
}

static void plot_autocorrelation(report *report, const featured *one) {
    size_t length = report->draws->length;
    double reach =
        fmin(4 * (double)report->draw_count / one->summary->ess_bulk, (double)length / 2);
    size_t last = MIN((size_t)fmax(reach, 20), length - 1);
    size_t stride = last / (MOST_LAGS + 1) + 1, count = last / stride + 1;
    plot_point curves[MOST_CHAINS_SHOWN][MOST_LAGS + 1];
    plot_axis y = {.title = "correlation", .low = -0.15, .high = 1};
    for (size_t k = 0; k < report->chain_count; k++) {
        const double *values = one->values + report->chains[k] * length;
        double squares = lagged_products(one, values, length, 0);
        for (size_t i = 0; i < count; i++) {
            curves[k][i] = (plot_point){(double)(i * stride),
                                        lagged_products(one, values, length, i * stride) / squares};
            axis_cover(&y, curves[k][i].y);
        }
    }
    plot plot = plot_begin(&report->page, caption_of(report, one, false),
                           (plot_axis){.title = "lag", .high = (double)last, .is_whole = true},
                           axis_padded(y));
    plot_level(&plot, "frame", 0);
    for (size_t k = 0; k < report->chain_count; k++)
        plot_line(&plot, chain_class(report, "line", k), curves[k], count);
    plot_end(&plot);
}

void section_autocorrelation(report *report) {
    page_section(&report->page, "autocorrelation", "Autocorrelation",
                 "How alike a chain's draws are at each distance apart, measured about the mean of "
                 "all the chains. The sooner it falls to zero, the more each draw is worth.");
    plot_featured(report, "line", NULL, plot_autocorrelation);
}

/* The first few means swing widely and would set the scale, so the lines start a little way in. */
static void plot_running_means(report *report, const featured *one) {
    size_t length = report->draws->length, total = MIN(length, MEAN_POINTS), skipped = total / 30;
    plot_point curves[MOST_CHAINS_SHOWN][MEAN_POINTS];
    plot_axis y = axis_empty("mean so far");
    for (size_t k = 0; k < report->chain_count; k++) {
        const double *values = one->values + report->chains[k] * length;
        double mean = 0;
        for (size_t point = 0, done = 0; point < total; point++) {
            for (; done < (point + 1) * length / total; done++)
                mean += (values[done] - mean) / (double)(done + 1);
            curves[k][point] = (plot_point){(double)done, mean};
            axis_cover(&y, point >= skipped ? mean : NAN);
        }
    }
    plot plot = plot_begin(&report->page, caption_of(report, one, false), draw_axis(report),
                           axis_padded(y));
    plot_level(&plot, "rule", one->summary->mean);
    for (size_t k = 0; k < report->chain_count; k++)
        plot_line(&plot, chain_class(report, "line", k), curves[k] + skipped, total - skipped);
    plot_end(&plot);
}

void section_running_means(report *report) {
    page_section(&report->page, "running-means", "Running means",
                 "Each chain's mean up to each draw. The lines should settle together; their "
                 "distance apart at the right shows the Monte Carlo error of one chain.");
    plot_featured(report, "line", &(page_key){"rule", "mean of all draws"}, plot_running_means);
}

static void plot_energy(report *report) {
    size_t length = report->draws->length, step_count = 0;
    double *energies = sections_gather(report, STAT_ENERGY);
    double *steps = JOB_ARRAY(report->job, double, report->draw_count);
    for (double *chain = energies; chain < energies + report->draw_count; chain += length) {
        double mean = gsl_stats_mean(chain, 1, length);
        for (size_t i = 0; i < length; i++) {
            chain[i] -= mean;
            if (i > 0)
                steps[step_count++] = chain[i] - chain[i - 1];
        }
    }
    spread_layer layers[] = {
        {spread_new(report->job, energies, report->draw_count), "line c0", "area c0"},
        {spread_new(report->job, steps, step_count), "line c1", NULL}};
    plot_axis x = axis_empty("energy, centred");
    spread_cover(&layers[0].spread, &x);
    spread_cover(&layers[1].spread, &x);
    double bfmi = report->fit->assessment->least_bfmi;
    plot_caption caption = {
        "Energy", job_format(report->job, "least E-BFMI %s", figures_bfmi(report->job, bfmi)),
        bfmi < DIAGNOSTICS_LEAST_BFMI};
    spread_plot(&report->page, caption, x, layers, COUNT_OF(layers));
}

static void plot_leapfrogs(report *report) {
    size_t hits = report->fit->assessment->max_depth_hits;
    plot_caption caption = {"Leapfrog steps", NULL, true};
    if (hits)
        caption.remark =
            job_format(report->job, "%s at the limit", printable_count(report->job, hits));
    spread steps =
        spread_new(report->job, sections_gather(report, STAT_LEAPFROGS), report->draw_count);
    plot plot = spread_begin_histogram(&report->page, caption, axis_empty("steps for one draw"),
                                       "draws", &steps);
    plot_end(&plot);
}

void section_energy(report *report) {
    if (isnan(report->fit->assessment->least_bfmi))
        job_fail(report->job, "the draws record no energy, which only Hamiltonian samplers have");
    page_section(
        &report->page, "energy", "Energy",
        "The two curves should be about equally wide. If the changes are far narrower than "
        "the energy itself (E-BFMI below %g), the sampler is slow to reach the tails. Many "
        "leapfrog steps mean slow draws, not wrong ones.",
        DIAGNOSTICS_LEAST_BFMI);
    page_key keys[] = {{"area c0", "energy"}, {"line c1", "its change from draw to draw"}};
    page_begin_plots(&report->page, "small", keys, COUNT_OF(keys));
    plot_energy(report);
    plot_leapfrogs(report);
    page_end_plots(&report->page);
}
