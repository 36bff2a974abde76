/* Each featured column's density, over its prior. */
#include "runtime/report/sections.h"

#include <math.h>

enum { MOST_PRIOR_DRAWS = 4000, LEAST_PRIOR_DRAWS = 500, MOST_PRIOR_NUMBERS = 10000000 };
/* The plot extends towards the prior by at most this many posterior widths. */
#define PRIOR_REACH 0.6

typedef struct {
    report *report;
    spread *priors;      /* For each featured column. It is empty if there are no draws. */
    const char *refusal; /* For the first column that has none. */
} prior_finding;

static void find_priors(void *argument) {
    prior_finding *call = argument;
    report *report = call->report;
    job *job = report->job;
    const report_model *source = &report->request->model;
    const model *model = source->find_model(job, source->context);
    size_t count = MOST_PRIOR_NUMBERS / MAX(model->output_count, 1);
    count = MIN(MAX(count, LEAST_PRIOR_DRAWS), MOST_PRIOR_DRAWS);
    prior_draws prior = source->find_prior(job, source->context, count);
    size_t width = prior.table->width, block = quantity_block_size(prior.table);
    double *rows = JOB_BLOCK(job, double, MIN(block, count) * width);
    double *values = JOB_ARRAY(job, double, report->featured.count *count);
    for (size_t first = 0; first < count; first += block) {
        size_t taken = MIN(block, count - first);
        quantity_fill(job, prior.table, first, 1, taken, rows);
        for (size_t f = 0; f < report->featured.count; f++) {
            size_t column = report->featured.items[f].column,
                   v = report->draws->columns[column].variable;
            const model_variable *declared = report->declared[v];
            size_t place =
                declared ? declared->offset + column - report->draws->variables[v].first_column : 0;
            for (size_t i = 0; i < taken; i++)
                values[f * count + first + i] = declared ? rows[i * width + place] : NAN;
        }
    }
    job_block_free(job, rows);
    for (size_t f = 0; f < report->featured.count; f++) {
        call->priors[f] = spread_new(job, values + f * count, count);
        size_t v = report->draws->columns[report->featured.items[f].column].variable;
        const model_variable *declared = report->declared[v];
        const char *refusal = declared ? prior.refusals[declared - model->variables] : NULL;
        if (refusal && !call->refusal)
            call->refusal = job_format(
                job, "for %s: %s", declared->name,
                declared->role == ROLE_GENERATED ? "it is a generated quantity" : refusal);
    }
}

static void plot_density(report *report, const featured *one, const spread *prior) {
    plot_axis x = axis_empty("value"), wider = x;
    spread_cover(&one->spread, &x);
    spread_cover(prior, &wider);
    double reach = PRIOR_REACH * (x.high - x.low);
    reach = one->spread.is_whole ? ceil(reach) : reach;
    if (prior->count) {
        axis_cover(&x, fmax(fmin(wider.low, x.low), x.low - reach));
        axis_cover(&x, fmin(fmax(wider.high, x.high), x.high + reach));
    }
    spread_layer layers[] = {{one->spread, "solid c0", "area c0"}, {*prior, "line c1", NULL}};
    plot_caption caption = {
        one->label, choice_is_troubled(report->fit, one->summary) ? "not mixed" : NULL, true};
    spread_plot(&report->page, caption, x, layers, prior->count ? 2 : 1);
}

void section_densities(report *report) {
    bool is_prior = report->fit->is_simulated, has_priors = false;
    prior_finding found = {report, JOB_ARRAY(report->job, spread, report->featured.count), NULL};
    const char *failure = is_prior ? NULL : sections_attempt(report, find_priors, &found);
    for (size_t i = 0; i < report->featured.count; i++)
        has_priors |= found.priors[i].count > 0;
    page_section(
        &report->page, "densities", "Densities", "%s",
        is_prior ? "What the model allows before it sees any outcome. Each curve should "
                   "cover every plausible value, and little that is absurd."
        : has_priors
            ? "Each posterior, and its prior on the same scale. A prior that is nearly flat "
              "under the posterior had little say; a posterior that repeats its prior "
              "learnt little from the data."
            : "The distribution of each value. Look for skew, for several peaks, and for "
              "draws that pile up against a bound.");
    sections_note_featured(report);
    if (failure || found.refusal)
        page_paragraph(&report->page, "note", "No prior is drawn%s%s", failure ? ": " : " ",
                       page_sentence(report->job, failure ? failure : found.refusal));
    page_key keys[] = {{"area c0", is_prior ? "prior" : "posterior"}, {"line c1", "prior"}};
    page_begin_plots(&report->page, "small", keys, has_priors ? 2 : 1);
    for (size_t i = 0; i < report->featured.count; i++)
        plot_density(report, &report->featured.items[i], &found.priors[i]);
    page_end_plots(&report->page);
}
