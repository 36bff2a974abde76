#include "base/printable.h"
#include "runtime/comparison/comparison.h"
#include "runtime/fit/cells.h"
#include "runtime/page/spread.h"

#include <math.h>

enum { MOST_ROWS = 40, MOST_PLOTS = 16, MOST_UNMATCHED = 10 };

static const char *const letters[] = {"A", "B"};

/* The greatest differences come first, and those that cannot be measured last. */
static compared_column *sorted_columns(job *job, const comparison *comparison) {
    size_t count = comparison->column_count;
    double *keys = JOB_ARRAY(job, double, count);
    for (size_t i = 0; i < count; i++) {
        const compared_column *column = &comparison->columns[i];
        double size = fmax(fabs(column->mean_z), fabs(column->sd_z));
        keys[i] = -(column->differs ? 2 : 0) - (isnan(size) ? -1 : atan(size));
    }
    spread order = spread_new(job, keys, count);
    compared_column *sorted = JOB_ARRAY(job, compared_column, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = comparison->columns[order.places[i]];
    return sorted;
}

static void write_side(page *page, const comparison *comparison, size_t side) {
    job *job = page->job;
    const fit *fit = comparison->fits[side];
    name_list unmatched = comparison->unmatched[side];
    text only = {0};
    for (size_t i = 0; i < MIN(unmatched.count, MOST_UNMATCHED); i++)
        text_append(job, &only, "%s%s", i ? ", " : " Only here: ", unmatched.items[i]);
    if (unmatched.count)
        text_append(job, &only, "%s.", unmatched.count > MOST_UNMATCHED ? " and more" : "");
    page_paragraph(page, fit->verdict.problems.count ? "problem" : "note", "%s is %s: %s. %s%s",
                   letters[side], comparison->names[side], fit_describe_run(job, fit),
                   fit->verdict.line, text_string(&only));
}

static void write_difference(page *page, const comparison *comparison, double z) {
    page_markup(page, "<td%s>%s</td>", fabs(z) > comparison->limit ? " class=\"bad\"" : "",
                fabs(z) < 1000 ? cells_rounded(page->job, z, 0.1)
                : isnan(z)     ? "-"
                               : "over 1,000");
}

static void write_table(page *page, const comparison *comparison, const compared_column *columns) {
    job *job = page->job;
    page_section(page, "differences", "Differences",
                 "Each z is A less B, in Monte Carlo standard errors, and the greatest come first. "
                 "Two runs of one posterior rarely give any beyond %.1f, a limit that allows for "
                 "the number of values.",
                 comparison->limit);
    const char *const headings[] = {"", "mean A", "mean B", "z", "sd A", "sd B", "z", ""};
    page_begin_table(page, headings, COUNT_OF(headings));
    for (size_t i = 0; i < MIN(comparison->column_count, MOST_ROWS); i++) {
        const char *cells[2][CELL_COUNT];
        for (size_t side = 0; side < 2; side++)
            cells_of_column(job, "", comparison_summary(comparison, &columns[i], side),
                            cells[side]);
        page_markup(
            page, "<tr><th>%s</th>",
            page_escaped(job, comparison_label(comparison, &columns[i]), PAGE_LABEL_LENGTH));
        for (size_t cell = CELL_MEAN; cell <= CELL_SD; cell++) {
            page_markup(page, "<td>%s</td><td>%s</td>", cells[0][cell], cells[1][cell]);
            write_difference(page, comparison,
                             cell == CELL_MEAN ? columns[i].mean_z : columns[i].sd_z);
        }
        page_markup(page, "<td class=\"words\">%s</td></tr>\n",
                    columns[i].is_by_rank ? "compared by rank" : "");
    }
    page_end_table(page);
    if (comparison->column_count > MOST_ROWS)
        page_paragraph(page, "note", "Showing %d of %s rows.", MOST_ROWS,
                       printable_count(job, comparison->column_count));
}

static void plot_both(page *page, const comparison *comparison, const compared_column *column) {
    job *job = page->job;
    spread_layer layers[] = {{{0}, "line c0", "area c0"}, {{0}, "line c1", "area c1"}};
    plot_axis x = axis_empty("value");
    for (size_t side = 0; side < 2; side++) {
        const draws *draws = comparison->fits[side]->draws;
        size_t count = draws->chain_count * draws->length;
        double *values = JOB_BLOCK(job, double, count);
        draws_gather(draws, STAT_COUNT + column->columns[side], values);
        layers[side].spread = spread_new(job, values, count);
        job_block_free(job, values);
        spread_cover(&layers[side].spread, &x);
    }
    plot_caption caption = {comparison_label(comparison, column),
                            column->differs ? "differs" : NULL, true};
    spread_plot(page, caption, x, layers, COUNT_OF(layers));
}

const char *comparison_as_page(job *job, const comparison *comparison) {
    page page = {.job = job};
    page_paragraph(&page,
                   comparison_is_trusted(comparison) ? "verdict trusted" : "verdict untrusted",
                   "%s", comparison_verdict(job, comparison));
    page_key keys[] = {{"line c0", NULL}, {"line c1", NULL}};
    for (size_t side = 0; side < 2; side++) {
        write_side(&page, comparison, side);
        keys[side].meaning = job_format(job, "%s: %s", letters[side], comparison->names[side]);
    }
    if (comparison->rule)
        page_paragraph(&page, "note", "%s", comparison_relabelling(job, comparison));
    const compared_column *columns = sorted_columns(job, comparison);
    page_section(&page, "posteriors", "Posteriors",
                 "Each value's distribution in both runs, from the greatest difference. Small "
                 "ripples are Monte Carlo noise; look for a shift, or a change of width.");
    if (comparison->column_count > MOST_PLOTS)
        page_paragraph(&page, "note", "Showing %d of %s values.", MOST_PLOTS,
                       printable_count(job, comparison->column_count));
    page_begin_plots(&page, "small", keys, COUNT_OF(keys));
    for (size_t i = 0; i < MIN(comparison->column_count, MOST_PLOTS); i++)
        plot_both(&page, comparison, &columns[i]);
    page_end_plots(&page);
    write_table(&page, comparison, columns);
    return page_finish(
        &page, job_format(job, "%s against %s", comparison->names[0], comparison->names[1]));
}
