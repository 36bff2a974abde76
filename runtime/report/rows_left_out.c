/* Leave-one-out cross-validation, row by row. */
#include "base/printable.h"
#include "runtime/report/sections.h"

#include <math.h>

enum { MOST_DOTS = 600, WORST_ROWS = 5 };
/* Every row's likelihood is computed in every draw. */
#define MOST_NUMBERS 4e7
/* An integral for each of these takes about a second in all. */
#define MOST_INTEGRALS 1e6

/* Of many rows it draws the most extreme of each stretch, so that no bad row is lost. The side is 1
 * if those are the greatest. */
static void plot_rows(report *report, plot_caption caption, const char *title,
                      const mc_loo_estimate *found, const double *values, int side, double limit) {
    size_t total = found->row_count, count = MIN(total, MOST_DOTS);
    plot_point points[2][MOST_DOTS];
    size_t counts[2] = {0};
    plot_axis x = axis_empty("row"), y = axis_empty(title);
    x.is_whole = true;
    axis_cover(&y, limit);
    for (size_t p = 0; p < count; p++) {
        size_t worst = p * total / count;
        for (size_t row = worst; row < (p + 1) * total / count; row++)
            worst = side * values[row] > side * values[worst] || isnan(values[worst]) ? row : worst;
        if (isnan(values[worst]))
            continue;
        bool is_high = found->pareto_k[worst] > found->k_limit;
        plot_point point = {(double)found->row_places[worst] + 1, values[worst]};
        points[is_high][counts[is_high]++] = point;
        axis_cover(&x, point.x);
        axis_cover(&y, point.y);
    }
    caption.remark = count < total ? "the worst of each stretch" : NULL;
    plot plot = plot_begin_wide(&report->page, caption, axis_padded(x), axis_padded(y));
    plot_level(&plot, "rule", limit);
    plot_points(&plot, "dots small c0", points[0], counts[0]);
    plot_points(&plot, "crosses c5", points[1], counts[1]);
    plot_end(&plot);
}

static void name_worst(report *report, const mc_loo_estimate *found) {
    job *job = report->job;
    spread order = spread_new(job, found->row_elpd, found->row_count);
    name_list rows = {0};
    for (size_t i = 0; i < MIN(order.count, WORST_ROWS); i++)
        LIST_PUSH(job, rows, job_format(job, "%zu", found->row_places[order.places[i]] + 1));
    page_paragraph(
        &report->page, "note",
        "The total elpd is %.1f, with a standard error of %.1f. The rows that the others "
        "predict worst are %s, counted from 1 in the data.",
        found->elpd, found->elpd_se, text_join_few(job, rows));
}

void section_loo(report *report) {
    const report_model *source = &report->request->model;
    size_t most_integrated = (size_t)(MOST_INTEGRALS / (double)report->draw_count);
    mc_loo_estimate found =
        source->find_loo(report->job, source->context,
                         (size_t)(MOST_NUMBERS / (double)report->draw_count), most_integrated);
    page_section(&report->page, "loo", "Rows left out",
                 "How well the other rows predict each one. A low elpd marks a surprising row. A "
                 "Pareto k above the line marks one that sways the fit: its elpd here is rough, "
                 "and the command loo refits it.");
    name_worst(report, &found);
    if (found.row_count > most_integrated)
        page_paragraph(&report->page, "note",
                       "If the model has lags, or an effect for each row, the command loo "
                       "integrates those out, and its figures differ from these.");
    const page_key keys[] = {{"dots small c0", "a row"}, {"crosses c5", "with a high Pareto k"}};
    page_begin_plots(&report->page, "wide", keys, COUNT_OF(keys));
    plot_rows(report, (plot_caption){.title = "Predictive density"}, "elpd", &found, found.row_elpd,
              -1, NAN);
    plot_rows(report, (plot_caption){.title = "Influence"}, "Pareto k", &found, found.pareto_k, 1,
              found.k_limit);
    page_end_plots(&report->page);
}
