/* The elements of each variable, side by side. */
#include "base/printable.h"
#include "runtime/report/sections.h"

#include <string.h>

enum { MOST_FORESTS = 9, WHOLE_FOREST = 40, END_ROWS = 10, OVERVIEW_POINTS = 120 };

typedef LIST(size_t) column_list;

static const column_summary *summary_of(const report *report, size_t column) {
    return &report->fit->assessment->columns[column];
}

/* "Aitkin" for alpha[Aitkin]. */
static const char *short_label(const report *report, size_t column) {
    const draws_column *own = &report->draws->columns[column];
    const char *name = report->draws->variables[own->variable].name;
    size_t start = strlen(name) + 1, length = strlen(own->label);
    bool is_element = length > start + 1 && strncmp(own->label, name, start - 1) == 0 &&
                      own->label[start - 1] == '[' && own->label[length - 1] == ']';
    return is_element ? job_string(report->job, own->label + start, length - start - 1)
                      : own->label;
}

static void plot_forest(report *report, plot_caption caption, column_list columns) {
    const char **labels = JOB_ARRAY(report->job, const char *, columns.count);
    plot_axis x = axis_empty("value");
    for (size_t row = 0; row < columns.count; row++) {
        labels[row] = short_label(report, columns.items[row]);
        const column_summary *summary = summary_of(report, columns.items[row]);
        axis_cover(&x, summary->eti_lower);
        axis_cover(&x, summary->eti_upper);
    }
    plot plot = plot_begin_rows(&report->page, caption, axis_padded(x), labels, columns.count);
    plot_upright(&plot, "frame", 0);
    for (size_t row = 0; row < columns.count; row++) {
        const column_summary *summary = summary_of(report, columns.items[row]);
        double *values = sections_gather(report, STAT_COUNT + columns.items[row]), y = -(double)row;
        spread spread = spread_new(report->job, values, report->draw_count);
        plot_segment(&plot, "solid c0", (plot_point){summary->eti_lower, y},
                     (plot_point){summary->eti_upper, y});
        plot_segment(&plot, "thick c0", (plot_point){spread_quantile(&spread, 0.25), y},
                     (plot_point){spread_quantile(&spread, 0.75), y});
        plot_points(&plot, "dots c6", &(plot_point){spread_quantile(&spread, 0.5), y}, 1);
        spread_free(report->job, &spread);
        job_block_free(report->job, values);
    }
    plot_end(&plot);
}

/* Neighbours that share a place in the plot are averaged. */
static void plot_overview(report *report, const char *name, column_list columns) {
    plot_point lows[OVERVIEW_POINTS], highs[OVERVIEW_POINTS];
    size_t count = MIN(columns.count, OVERVIEW_POINTS);
    plot_axis y = axis_empty("value");
    for (size_t p = 0; p < count; p++) {
        size_t first = p * columns.count / count, end = (p + 1) * columns.count / count;
        lows[p] = highs[p] = (plot_point){(double)(first + end + 1) / 2, 0};
        for (size_t i = first; i < end; i++) {
            const column_summary *summary = summary_of(report, columns.items[i]);
            lows[p].y += summary->eti_lower / (double)(end - first);
            highs[p].y += summary->eti_upper / (double)(end - first);
        }
        axis_cover(&y, lows[p].y);
        axis_cover(&y, highs[p].y);
    }
    const char *remark = job_format(report->job, "the intervals of all %s",
                                    printable_count(report->job, columns.count));
    plot_axis x = {
        .title = "elements, from the lowest", .high = (double)columns.count, .is_whole = true};
    plot plot =
        plot_begin_wide(&report->page, (plot_caption){name, remark, false}, x, axis_padded(y));
    plot_area(&plot, "area c0", highs, lows, count);
    plot_line(&plot, "solid c0", lows, count);
    plot_line(&plot, "solid c0", highs, count);
    plot_end(&plot);
}

static void plot_long_variable(report *report, const char *name, column_list columns) {
    double *middles = JOB_ARRAY(report->job, double, columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        const column_summary *summary = summary_of(report, columns.items[i]);
        middles[i] = summary->eti_lower / 2 + summary->eti_upper / 2;
    }
    spread order = spread_new(report->job, middles, columns.count);
    column_list sorted = {0}, ends = {0};
    for (size_t i = 0; i < order.count; i++)
        LIST_PUSH(report->job, sorted, columns.items[order.places[i]]);
    for (size_t i = sorted.count; i-- > 0;)
        if (i < END_ROWS || i + END_ROWS >= sorted.count)
            LIST_PUSH(report->job, ends, sorted.items[i]);
    const char *remark = job_format(report->job, "the %d highest and %d lowest of %s", END_ROWS,
                                    END_ROWS, printable_count(report->job, columns.count));
    plot_forest(report, (plot_caption){name, remark, false}, ends);
    plot_overview(report, name, sorted);
}

static void plot_variable(report *report, const draws_variable *variable) {
    column_list columns = {0};
    for (size_t k = variable->first_column; k < variable->first_column + variable->column_count;
         k++)
        if (summary_of(report, k)->kind != COLUMN_NOT_FINITE)
            LIST_PUSH(report->job, columns, k);
    if (columns.count > WHOLE_FOREST)
        plot_long_variable(report, variable->name, columns);
    else
        plot_forest(report, (plot_caption){.title = variable->name}, columns);
}

void section_forests(report *report) {
    const draws *draws = report->draws;
    bool *is_listed = JOB_ARRAY(report->job, bool, draws->variable_count);
    size_t count = 0, unshown = 0;
    for (size_t i = 0; i < report->choice.varying_count; i++) {
        size_t v = draws->columns[report->choice.columns[i]].variable;
        if (draws->variables[v].column_count > 1 && !is_listed[v] && !report->is_series[v] &&
            count < MOST_FORESTS) {
            is_listed[v] = true;
            count++;
        }
    }
    if (count == 0)
        job_fail(report->job, "no variable has several elements to compare");
    page_section(&report->page, "forests", "Forest plots",
                 "The elements of each variable on one scale. A long line marks an element that is "
                 "little known. Lines can overlap even when the difference between two is clear.");
    page_key keys[] = {
        {"dots c6", "median"},
        {"thick c0", "50% interval"},
        {"solid c0", job_format(report->job, "%g%% interval", 100 * report->fit->interval)}};
    page_begin_plots(&report->page, "wide", keys, COUNT_OF(keys));
    for (size_t v = 0; v < draws->variable_count; v++) {
        if (is_listed[v])
            plot_variable(report, &draws->variables[v]);
        unshown += !is_listed[v] && !report->is_series[v] && report->choice.is_kept[v] &&
                   draws->variables[v].column_count > 1;
    }
    page_end_plots(&report->page);
    if (unshown)
        page_paragraph(&report->page, "note", "Not shown: %s. To choose, use --keep.",
                       printable_amount(report->job, unshown, "more variable"));
}
