/* The verdict and the table. */
#include "base/printable.h"
#include "runtime/fit/cells.h"
#include "runtime/report/sections.h"

#include <math.h>

enum { WHOLE_ROWS = 40, SHORT_ROWS = 24, FOLDED_ROWS = 400 };

void section_verdict(report *report) {
    page *page = &report->page;
    page_verdict(page, report->fit->verdict);
    text run = {0};
    json_object *notes = document_member(report->fit->run, "notes");
    for (size_t i = 0; i < document_length(notes); i++)
        text_append(report->job, &run, " %s", document_string(json_object_array_get_idx(notes, i)));
    page_paragraph(page, "note", "%s.%s", fit_describe_run(report->job, report->fit),
                   text_string(&run));
}

static void write_histogram(page *page, const column_summary *summary) {
    page_markup(page, "<td>");
    if (summary->bin_count > 0)
        page_markup(page,
                    "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" "
                    "aria-hidden=\"true\"><path d=\"",
                    10 * HISTOGRAM_BINS, HISTOGRAM_TALLEST);
    for (int bin = 0; bin < summary->bin_count; bin++)
        page_markup(page, "M%d %dh9v-%dh-9z", 10 * bin, HISTOGRAM_TALLEST, summary->bins[bin]);
    page_markup(page, "%s</td>", summary->bin_count > 0 ? "\"/></svg>" : "");
}

static void write_row(report *report, size_t column) {
    const column_summary *summary = &report->fit->assessment->columns[column];
    const char *cells[CELL_COUNT];
    cells_of_column(report->job, report->draws->columns[column].label, summary, cells);
    bool is_troubled = choice_is_troubled(report->fit, summary);
    bool is_bad[CELL_COUNT] = {
        [CELL_ESS_BULK] = summary->lacks_ess && !(summary->ess_bulk >= DIAGNOSTICS_LEAST_ESS),
        [CELL_ESS_TAIL] = summary->lacks_ess && !(summary->ess_tail >= DIAGNOSTICS_LEAST_ESS),
        [CELL_R_HAT] = summary->fails_r_hat,
    };
    page *page = &report->page;
    page_markup(page, "<tr><th>%s</th>",
                page_escaped(page->job, cells[CELL_LABEL], PAGE_LABEL_LENGTH));
    for (size_t c = CELL_MEAN; c < CELL_HISTOGRAM; c++)
        page_markup(page, "<td%s>%s</td>", is_troubled && is_bad[c] ? " class=\"bad\"" : "",
                    page_escaped(page->job, cells[c], PAGE_LABEL_LENGTH));
    write_histogram(page, summary);
    page_markup(page, "</tr>\n");
}

static void write_rows(report *report, size_t count, bool troubled_first) {
    page *page = &report->page;
    const char *cells[CELL_COUNT];
    cells_of_heading(report->job, report->fit->interval, cells);
    page_begin_table(page, cells, CELL_COUNT);
    const size_t *columns =
        choice_leading(report->job, report->fit, &report->choice, count, troubled_first);
    for (size_t i = 0; i < count; i++)
        write_row(report, columns[i]);
    page_end_table(page);
}

void section_table(report *report) {
    size_t count = report->choice.count;
    write_rows(report, count <= WHOLE_ROWS ? count : SHORT_ROWS, count > WHOLE_ROWS);
    if (count > WHOLE_ROWS)
        page_paragraph(&report->page, "note", "Showing %d of %s rows: %s.", SHORT_ROWS,
                       printable_count(report->job, count), report->choice.rule);
}

static void write_folded_table(report *report) {
    size_t count = report->choice.count;
    page *page = &report->page;
    page_markup(page, "<details><summary>%s %zu rows</summary>\n",
                count <= FOLDED_ROWS ? "All" : "Unfold", MIN(count, FOLDED_ROWS));
    write_rows(report, MIN(count, FOLDED_ROWS), false);
    if (count > FOLDED_ROWS)
        page_paragraph(page, "note", "For the other %s rows, run mcmcc summary --all.",
                       printable_count(report->job, count - FOLDED_ROWS));
    page_markup(page, "</details>\n");
}

static void plot_diagnostic(report *report, const char *name, size_t member, double limit) {
    const column_choice *choice = &report->choice;
    double *values = JOB_ARRAY(report->job, double, choice->varying_count);
    for (size_t i = 0; i < choice->varying_count; i++) {
        const column_summary *summary = &report->fit->assessment->columns[choice->columns[i]];
        const double members[] = {summary->r_hat, summary->ess_bulk, summary->ess_tail};
        values[i] = summary->kind == COLUMN_VARIES ? members[member] : NAN;
    }
    spread spread = spread_new(report->job, values, choice->varying_count);
    plot plot = spread_begin_histogram(&report->page, (plot_caption){.title = name},
                                       (plot_axis){.title = name, .low = limit, .high = limit},
                                       "values", &spread);
    plot_upright(&plot, "line c5", limit);
    plot_end(&plot);
}

void section_overview(report *report) {
    page *page = &report->page;
    page_section(page, "summary", "Summary",
                 "Each row has a mean, a standard deviation and an equal-tailed %g%% interval, "
                 "with only the digits that the draws support. R-hat should be at most %.4g, and "
                 "each effective sample size (ESS) at least %.0f; shaded cells fall short.",
                 100 * report->fit->interval, report->fit->assessment->r_hat_limit,
                 DIAGNOSTICS_LEAST_ESS);
    section_table(report);
    if (report->choice.count <= WHOLE_ROWS)
        return;
    write_folded_table(report);
    if (report->fit->is_simulated)
        return;
    page_paragraph(page, "guide",
                   "These histograms count every value, shown or not. R-hat should lie left of its "
                   "limit, and ESS right of it.");
    page_begin_plots(page, "small", &(page_key){"line c5", "limit"}, 1);
    plot_diagnostic(report, "R-hat", 0, report->fit->assessment->r_hat_limit);
    plot_diagnostic(report, "Bulk ESS", 1, DIAGNOSTICS_LEAST_ESS);
    plot_diagnostic(report, "Tail ESS", 2, DIAGNOSTICS_LEAST_ESS);
    page_end_plots(page);
}
