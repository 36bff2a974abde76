/* Variables whose elements have an order, against their inputs. */
#include "runtime/model/process.h"
#include "runtime/page/bands.h"
#include "runtime/report/sections.h"

#include <math.h>

enum { MOST_PLOTS = 16, MOST_LEVELS = 6, DAYS_SINCE_MONDAY = 3, SHORTEST = 10 };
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

/* The elements from the first, as many as there are inputs. */
static band band_of(const report *report, size_t first, const double *inputs, size_t count) {
    spread order = spread_new(report->job, inputs, count);
    band whole = {0};
    for (size_t i = 0; i < order.count; i++) {
        const column_summary *own = &report->fit->assessment->columns[first + order.places[i]];
        LIST_PUSH(report->job, whole,
                  ((band_point){order.sorted[i], own->mean, own->eti_lower, own->eti_upper}));
    }
    return band_thinned(report->job, whole);
}

static void plot_series(report *report, const char *name, const char *remark, band band,
                        plot_axis x) {
    plot_axis y = axis_empty(name);
    band_cover(band, &x, &y);
    plot_caption caption = {job_format(report->job, "%s by %s", name, x.title), remark, false};
    plot plot = plot_begin_wide(&report->page, caption, x, axis_padded(y));
    band_draw_area(&plot, "c0", band);
    band_draw_line(&plot, "c0", band);
    plot_end(&plot);
}

static double day_of(input_calendar calendar, double input) {
    return calendar == CALENDAR_MONTHS  ? DAYS_PER_MONTH * input
           : calendar == CALENDAR_WEEKS ? 7 * input - DAYS_SINCE_MONDAY
                                        : input;
}

/* The points of each level lie together. Returns how many plots it made. */
static size_t plot_process(report *report, const draws_variable *variable,
                           const model_process *process) {
    size_t count = variable->column_count, plotted = 0;
    double *inputs = JOB_ARRAY(report->job, double, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = day_of(process->calendar, process->inputs[i]);
    plot_axis x = axis_empty(process->input);
    x.is_date = process->calendar != CALENDAR_NONE;
    for (size_t first = 0, end = 0; first < count && plotted < MOST_LEVELS; first = end) {
        int64_t level = process->levels ? process->levels[first] : 0;
        while (end < count && (!process->levels || process->levels[end] == level))
            end++;
        if (process->levels && !level)
            continue;
        const char *remark = level ? job_format(report->job, "%s, %lld of %zu",
                                                process->level_labels->labels[level - 1],
                                                (long long)level, process->level_labels->count)
                                   : process->kind;
        plot_series(report, variable->name, remark,
                    band_of(report, variable->first_column + first, inputs + first, end - first),
                    x);
        plotted++;
    }
    return plotted;
}

/* Returns how many plots it made. */
static size_t plot_variable(report *report, size_t number) {
    const draws_variable *variable = &report->draws->variables[number];
    const model_process *process =
        report->declared[number] ? report->declared[number]->process : NULL;
    if (process)
        return process->input_count == 1 ? plot_process(report, variable, process) : 0;
    if (variable->column_count < SHORTEST || variable->shape.rank > 1 || variable->shape.labels[0])
        return 0;
    predictor by = find_input(report, variable);
    if (by.values)
        plot_series(report, variable->name, NULL,
                    band_of(report, variable->first_column, by.values, variable->column_count),
                    by.axis);
    return by.values != NULL;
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
    for (size_t v = 0; v < draws->variable_count && count < MOST_PLOTS; v++) {
        size_t plotted = report->choice.is_kept[v] ? plot_variable(report, v) : 0;
        report->is_series[v] = plotted > 0;
        count += plotted;
    }
    page_end_plots(&report->page);
    if (!count)
        job_fail(report->job, "no variable is a function of time or of a predictor");
}
