/* Variables whose elements have an order, against their inputs. */
#include "runtime/page/bands.h"
#include "runtime/report/sections.h"

#include <math.h>

enum { MOST_SERIES = 8, SHORTEST = 10 };
/* In a random order, the roughness of n values is 2 with an sd of about 2 / sqrt(n). */
#define ROUGHEST 1.0
#define LEAST_SDS 2.0

static double *posterior_means(const report *report, const draws_variable *variable) {
    double *means = JOB_ARRAY(report->job, double, variable->column_count);
    for (size_t i = 0; i < variable->column_count; i++)
        means[i] = report->fit->assessment->columns[variable->first_column + i].mean;
    return means;
}

typedef struct {
    report *report;
    size_t length;
    predictor_list found;
} input_search;

static void find_row_inputs(void *argument) {
    input_search *search = argument;
    check_list checks = sections_checks(search->report);
    for (const check *each = checks.items; each < checks.items + checks.count; each++)
        if (each->outcome->shape.rank == 1 && each->outcome->shape.extents[0] == search->length) {
            search->found = sections_predictors(search->report, each->outcome);
            return;
        }
}

/* The input along which the posterior means are smoothest, which may be the index. Its values are
 * NULL if they are smooth along none, as the effects of groups are not. */
static predictor find_input(report *report, const draws_variable *variable) {
    job *job = report->job;
    size_t count = variable->column_count;
    input_search search = {report, .length = count};
    sections_attempt(report, find_row_inputs, &search);
    LIST_PUSH(job, search.found, predictors_numbered(job, "index", count));
    const double *means = posterior_means(report, variable);
    double least = fmin(ROUGHEST, 2 - LEAST_SDS * 2 / sqrt((double)count));
    predictor best = {0};
    for (const predictor *by = search.found.items; by < search.found.items + search.found.count;
         by++) {
        spread order = spread_new(job, by->values, count);
        double roughness = band_roughness(means, order.places, order.count);
        if (!by->levels && order.count == count && roughness < least) {
            least = roughness;
            best = *by;
        }
        spread_free(job, &order);
    }
    return best;
}

static void plot_series(report *report, const draws_variable *variable, const predictor *by) {
    job *job = report->job;
    spread order = spread_new(job, by->values, variable->column_count);
    band whole = {0};
    for (size_t i = 0; i < order.count; i++) {
        const column_summary *own =
            &report->fit->assessment->columns[variable->first_column + order.places[i]];
        LIST_PUSH(job, whole,
                  ((band_point){order.sorted[i], own->mean, own->eti_lower, own->eti_upper}));
    }
    band shown = band_thinned(job, whole);
    plot_axis x = by->axis, y = axis_empty(variable->name);
    band_cover(shown, &x, &y);
    plot_caption caption = {.title = job_format(job, "%s by %s", variable->name, x.title)};
    plot plot = plot_begin_wide(&report->page, caption, x, axis_padded(y));
    band_draw_area(&plot, "c0", shown);
    band_draw_line(&plot, "c0", shown);
    plot_end(&plot);
}

void section_series(report *report) {
    const draws *draws = report->draws;
    page_section(&report->page, "series", "Series and smooths",
                 "Each unknown function against its input, on the model's own scale. The band "
                 "holds each point by itself, so the whole curve may stray from it somewhere.");
    const page_key keys[] = {
        {"solid c0", "mean"},
        {"area c0", job_format(report->job, "%g%% interval", 100 * report->fit->interval)}};
    page_begin_plots(&report->page, "large", keys, COUNT_OF(keys));
    size_t count = 0;
    for (size_t v = 0; v < draws->variable_count; v++) {
        const draws_variable *variable = &draws->variables[v];
        if (!report->choice.is_kept[v] || variable->column_count < SHORTEST ||
            variable->shape.rank > 1 || variable->shape.labels[0])
            continue;
        predictor by = find_input(report, variable);
        report->is_series[v] = by.values != NULL;
        if (by.values && count++ < MOST_SERIES)
            plot_series(report, variable, &by);
    }
    page_end_plots(&report->page);
    if (!count)
        job_fail(report->job, "no variable is a function of time or of a predictor");
}
