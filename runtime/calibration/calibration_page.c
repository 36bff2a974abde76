#include "runtime/calibration/calibration.h"

#include "base/printable.h"
#include "runtime/page/spread.h"

#include <math.h>

enum { MOST_ROWS = 100, MOST_PLOTS = 24, MOST_POINTS = 500 };
/* The band holds a bin's count with a chance of about 99%. */
#define BAND_SDS 2.576

static void write_table(page *page, const calibration *calibration, calibration_rows rows) {
    page_section(page, "recovery", "Recovery",
                 "About %g%% of the intervals should hold the true value; for whole numbers, more. "
                 "The width is that of the typical interval, as a share of the prior's: near 1, "
                 "the data teach little.",
                 100 * calibration->interval);
    const char *cells[CALIBRATION_CELLS];
    calibration_cells(page->job, calibration, NULL, cells);
    page_begin_table(page, cells, CALIBRATION_CELLS);
    for (size_t i = 0; i < MIN(rows.count, MOST_ROWS); i++) {
        calibration_cells(page->job, calibration, rows.items[i].summary, cells);
        page_markup(page, "<tr><th>%s</th><td>%s</td><td>%s</td><td%s>%s</td></tr>\n",
                    page_escaped(page->job, cells[0], PAGE_LABEL_LENGTH), cells[1], cells[2],
                    rows.items[i].summary->fault ? " class=\"bad\"" : "", cells[3]);
    }
    page_end_table(page);
    if (rows.count > MOST_ROWS)
        page_paragraph(page, "note", "Showing %d of %s rows.", MOST_ROWS,
                       printable_count(page->job, rows.count));
}

/* The elements of one fit may move together, so their band is that of a single element. */
static void plot_ranks(page *page, calibration_row row) {
    const recovery_summary *summary = row.summary;
    double fits = (double)summary->count / (double)row.column_count;
    double fair = 1.0 / CALIBRATION_BINS, step = CALIBRATION_RANKS * fair;
    double margin = BAND_SDS * sqrt(fair * (1 - fair) / fits);
    plot_axis x = {"rank of the true value", 0, .high = CALIBRATION_RANKS};
    plot_axis y = {"share of fits", 0, .high = fair + 1.5 * margin};
    plot_point bars[CALIBRATION_BINS];
    for (size_t bin = 0; bin < CALIBRATION_BINS; bin++) {
        bars[bin] = (plot_point){((double)bin + 0.5) * step,
                                 (double)summary->bins[bin] / (double)summary->count};
        axis_cover(&y, bars[bin].y);
    }
    plot plot = plot_begin(page, (plot_caption){summary->label, summary->fault, true}, x, y);
    const plot_point upper[] = {{0, fair + margin}, {x.high, fair + margin}};
    const plot_point lower[] = {{0, fair - margin}, {x.high, fair - margin}};
    plot_area(&plot, "area c7", upper, lower, COUNT_OF(upper));
    plot_bars(&plot, "area bars c0", bars, CALIBRATION_BINS, 0.9 * step, 0);
    plot_level(&plot, "rule", fair);
    plot_end(&plot);
}

/* Points in a long tail are left out, since at the frame they would look like perfect recovery. */
static void plot_recovery(page *page, calibration_row row, size_t trials) {
    plot_point points[MOST_POINTS];
    double truths[MOST_POINTS];
    size_t count = 0, shown = 0;
    for (size_t i = 0; i < trials * row.column_count && count < MOST_POINTS; i++) {
        size_t trial = i % trials, column = (trial + i / trials) % row.column_count;
        const recovery *each = &row.columns[column].recoveries[trial];
        if (each->is_set) {
            truths[count] = each->truth;
            points[count++] = (plot_point){each->truth, each->mean};
        }
    }
    plot_axis x = axis_empty("true value");
    spread sorted = spread_new(page->job, truths, count);
    spread_cover(&sorted, &x);
    plot_axis y = x = axis_padded(axis_settled(x));
    y.title = "posterior mean";
    for (const plot_point *p = points; p < points + count; p++)
        if (fmin(p->x, p->y) >= x.low && fmax(p->x, p->y) <= x.high)
            points[shown++] = *p;
    bool is_unlearnt = calibration_is_unlearnt(row.summary);
    plot plot = plot_begin(
        page, (plot_caption){row.summary->label, is_unlearnt ? "near prior" : NULL, true}, x, y);
    plot_segment(&plot, "rule", (plot_point){x.low, x.low}, (plot_point){x.high, x.high});
    plot_points(&plot, "dots fine c0", points, shown);
    plot_end(&plot);
}

/* Those that fail come first. */
static calibration_rows choose_plotted(job *job, calibration_rows rows) {
    calibration_rows chosen = {0};
    for (int passes = 0; passes < 2; passes++)
        for (const calibration_row *row = rows.items; row < rows.items + rows.count; row++)
            if (row->summary->count && passes == !row->summary->fault && chosen.count < MOST_PLOTS)
                LIST_PUSH(job, chosen, *row);
    return chosen;
}

static void write_plots(page *page, calibration_rows rows, size_t trials) {
    page_section(page, "ranks", "Ranks",
                 "Where each true value fell among its fit's draws. The bars should be level. A "
                 "valley shows posteriors that are too narrow, a hill too wide, and a slope a "
                 "bias.");
    const page_key band = {"area c7", "where 99% of bars end by chance"};
    page_begin_plots(page, "small", &band, 1);
    for (size_t i = 0; i < rows.count; i++)
        plot_ranks(page, rows.items[i]);
    page_end_plots(page);
    page_section(page, "estimates", "Estimates against the truth",
                 "Each dot is a fit. Dots along the diagonal show that data like these recover the "
                 "value. A level cloud shows that they cannot.");
    page_begin_plots(page, "small", NULL, 0);
    for (size_t i = 0; i < rows.count; i++)
        plot_recovery(page, rows.items[i], trials);
    page_end_plots(page);
}

const char *calibration_as_page(job *job, const calibration *calibration, const char *title) {
    page page = {.job = job};
    page_verdict(&page, calibration->verdict);
    page_paragraph(&page, "note", "%s.", calibration_describe_run(job, calibration));
    calibration_rows rows = calibration_list_rows(job, calibration, false);
    write_table(&page, calibration, rows);
    calibration_rows plotted = choose_plotted(job, rows);
    if (plotted.count)
        write_plots(&page, plotted, calibration->truths->length);
    return page_finish(&page, job_format(job, "Calibration of %s", title));
}
