/* Sensitivity to the prior and the likelihood. */
#include "base/printable.h"
#include "runtime/report/power.h"
#include "runtime/report/sections.h"

#include <math.h>

enum { MOST_TESTED = 200, MOST_ROWS = 16, MOST_PLOTS = 4, POWER_COUNT = 9, LEAST_DRAWS = 100 };
enum { PRIOR, LIKELIHOOD, SIDE_COUNT };

typedef struct {
    double *logs[SIDE_COUNT];
    bool has_lower_levels; /* Priors that are left unscaled. */
} components;

typedef struct {
    size_t column;
    double values[SIDE_COUNT];
} sensitivity;

/* Scaling the prior of a hierarchy's lower level would count its parents' priors twice. */
static components find_components(report *report) {
    job *job = report->job;
    const report_model *source = &report->request->model;
    density_parts all = source->find_parts(job, source->context);
    size_t count = report->draw_count, width = all.parts.count, used[SIDE_COUNT] = {0};
    size_t block = MIN(quantity_block_size(all.table), count);
    components found = {{JOB_ARRAY(job, double, count), JOB_ARRAY(job, double, count)}, false};
    double *rows = JOB_BLOCK(job, double, block *width);
    for (size_t first = 0; first < count; first += block) {
        size_t taken = MIN(block, count - first);
        quantity_fill(job, all.table, first, 1, taken, rows);
        for (size_t p = 0; p < width; p++) {
            const density_part *part = &all.parts.items[p];
            size_t side = part->is_likelihood ? LIKELIHOOD : PRIOR;
            bool is_scaled = part->is_likelihood || part->is_top_level;
            found.has_lower_levels |= !is_scaled;
            used[side] += is_scaled;
            for (size_t i = 0; is_scaled && i < taken; i++)
                found.logs[side][first + i] += rows[i * width + p];
        }
    }
    job_block_free(job, rows);
    if (!used[PRIOR] || !used[LIKELIHOOD])
        job_fail(job, "the model has no statement that is plainly a %s",
                 used[PRIOR] ? "likelihood" : "prior");
    for (size_t i = 0; i < count; i++)
        if (!isfinite(found.logs[PRIOR][i] + found.logs[LIKELIHOOD][i]))
            job_fail(job, "the model's density is not finite at some of these draws");
    return found;
}

static const char *diagnosis(const sensitivity *found, bool is_for_scripts) {
    if (!(found->values[PRIOR] >= POWER_THRESHOLD))
        return is_for_scripts ? NULL : "";
    if (found->values[LIKELIHOOD] >= POWER_THRESHOLD)
        return is_for_scripts ? "conflict" : "the prior and the data may conflict";
    return is_for_scripts ? "weak_likelihood" : "the prior decides; the data say little";
}

/* From the most sensitive to the prior. */
static sensitivity *measure(report *report, const components *components, size_t *count) {
    job *job = report->job;
    power_probe probes[SIDE_COUNT];
    for (size_t side = 0; side < SIDE_COUNT; side++)
        probes[side] = power_probe_new(job, components->logs[side], report->draw_count);
    const size_t *columns = choice_leading(job, report->fit, &report->choice, *count, false);
    sensitivity *found = JOB_ARRAY(job, sensitivity, *count);
    double *keys = JOB_ARRAY(job, double, *count);
    for (size_t i = 0; i < *count; i++) {
        double *values = sections_gather(report, STAT_COUNT + columns[i]);
        spread spread = spread_new(job, values, report->draw_count);
        found[i].column = columns[i];
        for (size_t side = 0; side < SIDE_COUNT; side++)
            found[i].values[side] = spread.count == report->draw_count
                                        ? power_sensitivity(&probes[side], &spread)
                                        : NAN;
        keys[i] = -found[i].values[PRIOR];
        spread_free(job, &spread);
        job_block_free(job, values);
    }
    spread order = spread_new(job, keys, *count);
    sensitivity *sorted = JOB_ARRAY(job, sensitivity, order.count);
    for (size_t i = 0; i < order.count; i++)
        sorted[i] = found[order.places[i]];
    *count = order.count;
    return sorted;
}

static void record(report *report, const sensitivity *found, size_t count) {
    job *job = report->job;
    json_object *all = document_put_object(job, report->findings, "sensitivity");
    for (const sensitivity *one = found; one < found + count; one++) {
        const draws_column *column = &report->draws->columns[one->column];
        json_object *entry = document_put_object(job, all, column->name);
        document_put_string(job, entry, "label", column->label);
        document_put_real(job, entry, "prior", one->values[PRIOR]);
        document_put_real(job, entry, "likelihood", one->values[LIKELIHOOD]);
        document_put_string(job, entry, "diagnosis", diagnosis(one, true));
    }
}

static void write_table(report *report, const sensitivity *found, size_t count) {
    page *page = &report->page;
    const char *const headings[] = {"", "prior", "likelihood", ""};
    page_begin_table(page, headings, COUNT_OF(headings));
    for (const sensitivity *one = found; one < found + count; one++)
        page_markup(
            page, "<tr><th>%s</th><td%s>%.3f</td><td>%.3f</td><td class=\"words\">%s</td></tr>\n",
            page_escaped(report->job, report->draws->columns[one->column].label, PAGE_LABEL_LENGTH),
            diagnosis(one, true) ? " class=\"bad\"" : "", one->values[PRIOR],
            one->values[LIKELIHOOD], diagnosis(one, false));
    page_end_table(page);
}

static void plot_shift(report *report, size_t column,
                       power_weights weights[SIDE_COUNT][POWER_COUNT]) {
    enum { LOW, MEAN, HIGH, LINE_COUNT };
    const column_summary *summary = &report->fit->assessment->columns[column];
    const double *values = sections_gather(report, STAT_COUNT + column);
    plot_point lines[SIDE_COUNT][LINE_COUNT][POWER_COUNT];
    plot_axis y = axis_empty("mean ± sd");
    for (size_t side = 0; side < SIDE_COUNT; side++)
        for (size_t p = 0; p < POWER_COUNT; p++) {
            const power_weights *own = &weights[side][p];
            double shift = own->is_reliable ? 0 : NAN, square = 0;
            for (size_t i = 0; i < report->draw_count; i++) {
                double score = (values[i] - summary->mean) / summary->sd;
                shift += own->weights[i] * score;
                square += own->weights[i] * score * score;
            }
            for (int line = LOW; line < LINE_COUNT; line++) {
                double score = shift + (line - MEAN) * sqrt(square - shift * shift);
                lines[side][line][p] =
                    (plot_point){own->power, summary->mean + summary->sd * score};
                axis_cover(&y, lines[side][line][p].y);
            }
        }
    plot plot =
        plot_begin(&report->page, (plot_caption){.title = report->draws->columns[column].label},
                   (plot_axis){"power", 0.5, 2, .is_log = true}, axis_padded(y));
    for (int line = LOW; line < LINE_COUNT; line++) {
        plot_line(&plot, line == MEAN ? "line c0" : "line thin c0", lines[LIKELIHOOD][line],
                  POWER_COUNT);
        plot_line(&plot, line == MEAN ? "line c1" : "line thin c1", lines[PRIOR][line],
                  POWER_COUNT);
    }
    plot_end(&plot);
}

static void write_plots(report *report, const components *components, const sensitivity *found,
                        size_t count) {
    power_weights weights[SIDE_COUNT][POWER_COUNT];
    for (size_t side = 0; side < SIDE_COUNT; side++)
        for (size_t p = 0; p < POWER_COUNT; p++)
            weights[side][p] = power_weigh(report->job, components->logs[side], report->draw_count,
                                           exp2(2 * (double)p / (POWER_COUNT - 1) - 1));
    page_paragraph(&report->page, "guide",
                   "The mean, and one standard deviation each side, as the power goes from a half "
                   "(weaker) to two (stronger). Level lines for the prior mean that it hardly "
                   "matters. A line stops where reweighting the draws is no longer reliable.");
    page_key keys[] = {{"line c1", "prior scaled"}, {"line c0", "likelihood scaled"}};
    page_begin_plots(&report->page, "small", keys, COUNT_OF(keys));
    for (size_t i = 0; i < count; i++)
        plot_shift(report, found[i].column, weights);
    page_end_plots(&report->page);
}

void section_sensitivity(report *report) {
    components components = find_components(report);
    if (report->draw_count < LEAST_DRAWS)
        job_fail(report->job, "reweighting needs at least %d draws", LEAST_DRAWS);
    size_t count = MIN(report->choice.varying_count, MOST_TESTED);
    const sensitivity *found = measure(report, &components, &count);
    record(report, found, count);
    page_section(
        &report->page, "sensitivity", "Sensitivity",
        "How far each posterior moves when the prior, or the likelihood, is raised to a "
        "power near 1. From %g, a value counts as sensitive. Sensitivity to the likelihood "
        "alone is healthy; sensitivity to the prior is fine if you meant the prior to "
        "matter.%s",
        POWER_THRESHOLD,
        components.has_lower_levels ? " Only priors that depend on no other parameter are scaled."
                                    : "");
    if (report->fit->verdict.problems.count)
        page_paragraph(&report->page, "note",
                       "The draws are not trusted, so neither are these numbers.");
    write_table(report, found, MIN(count, MOST_ROWS));
    if (report->choice.varying_count > MOST_ROWS)
        page_paragraph(&report->page, "note",
                       "Showing the %zu most sensitive to the prior, of %zu tested among %s.",
                       MIN(count, MOST_ROWS), count,
                       printable_amount(report->job, report->choice.varying_count, "value"));
    write_plots(report, &components, found, MIN(count, MOST_PLOTS));
}
