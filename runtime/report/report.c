#include "base/scratch.h"
#include "runtime/report/sections.h"

#include "base/path.h"
#include "base/printable.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

enum { USUAL_FEATURED = 12, MOST_FEATURED = 16 };

double *sections_gather(const report *report, size_t field) {
    double *values = JOB_BLOCK(report->job, double, report->draw_count);
    draws_gather(report->draws, field, values);
    return values;
}

void sections_note_featured(report *report) {
    if (report->featured.count < report->choice.varying_count)
        page_paragraph(
            &report->page, "note", "Showing %zu of %s values: %s. To choose others, use --keep.",
            report->featured.count, printable_count(report->job, report->choice.varying_count),
            report->choice.rule);
}

check_list sections_checks(report *report) {
    job *job = report->job;
    const report_model *source = &report->request->model;
    if (!report->predictions) {
        quantity *table = source->find_predictions(job, source->context, false, &report->outcomes);
        report->checks = replicates_draw(job, table, report->outcomes, false);
        report->predictions = table;
    }
    if (report->checks.count == 0)
        job_fail(job, "%s",
                 report->outcomes.count && report->outcomes.items[0].refusal
                     ? report->outcomes.items[0].refusal
                     : "the model observes nothing");
    return report->checks;
}

predictor_list sections_predictors(report *report, const outcome *outcome) {
    const report_model *source = &report->request->model;
    if (!report->data) {
        constant_data found = source->find_data(report->job, source->context);
        report->data = JOB_KEEP(report->job, found);
    }
    return predictors_list(report->job, *report->data, report->outcomes, outcome);
}

void sections_flag(report *report, const char *outcome, const char *how) {
    LIST_PUSH(report->job, report->failed_checks, job_format(report->job, "%s %s", outcome, how));
}

static void cut_back(text *text, size_t length) {
    text->length = length;
    if (text->characters)
        text->characters[length] = '\0';
}

const char *sections_attempt(report *report, void (*work)(void *), void *argument) {
    job *job = report->job;
    size_t body = report->page.body.length, contents = report->page.contents.length;
    if (scratch_try(job, job, work, argument))
        return NULL;
    const char *message = job_format(job, "%s", job_error(job));
    cut_back(&report->page.body, body);
    cut_back(&report->page.contents, contents);
    /* Drops the path, which is private to the author and useless to the reader. */
    const char *cause = strstr(message, "error: ");
    cause = cause ? cause + strlen("error: ") : message;
    return job_string(job, cause, strcspn(cause, "\n"));
}

/* The draws keep the model's order, so each search starts where the last one ended. */
static void find_declarations(void *argument) {
    report *report = argument;
    const report_model *source = &report->request->model;
    const model *model = source->find_model(report->job, source->context);
    for (size_t v = 0, next = 0; v < report->draws->variable_count; v++)
        for (size_t tried = 0; tried < model->variable_count && !report->declared[v]; tried++) {
            const model_variable *declared = &model->variables[next++ % model->variable_count];
            const draws_variable *variable = &report->draws->variables[v];
            if (strcmp(declared->name, variable->name) == 0 &&
                shape_size(&declared->shape) == variable->column_count)
                report->declared[v] = declared;
        }
}

static void choose_featured(report *report) {
    size_t count = report->choice.varying_count;
    count = count <= MOST_FEATURED ? count : USUAL_FEATURED;
    const size_t *columns = choice_leading(report->job, report->fit, &report->choice, count, true);
    for (size_t i = 0; i < count; i++) {
        double *values = sections_gather(report, STAT_COUNT + columns[i]);
        LIST_PUSH(report->job, report->featured,
                  (featured){columns[i], report->draws->columns[columns[i]].label,
                             &report->fit->assessment->columns[columns[i]], values,
                             spread_new(report->job, values, report->draw_count)});
    }
}

/* Of too many chains, keeps those that stray farthest in the first featured column. */
static void choose_chains(report *report) {
    size_t count = report->draws->chain_count, length = report->draws->length;
    double *strays = JOB_ARRAY(report->job, double, count);
    const featured *first = report->featured.items;
    for (size_t c = 0; first && c < count; c++)
        strays[c] =
            fabs(gsl_stats_mean(first->values + c * length, 1, length) - first->summary->mean);
    for (size_t c = 0; c < count && report->chain_count < MOST_CHAINS_SHOWN; c++) {
        size_t farther = 0;
        for (size_t other = 0; other < count && farther < MOST_CHAINS_SHOWN; other++)
            farther += other < c ? strays[other] >= strays[c] : strays[other] > strays[c];
        if (farther < MOST_CHAINS_SHOWN)
            report->chains[report->chain_count++] = c;
    }
}

static void section_model(report *report) {
    const report_model *model = &report->request->model;
    size_t count, length = 0;
    const source *const *sources = model->find_sources(report->job, model->context, &count);
    page_section(&report->page, "model", "Model", "The text that these draws came from.");
    for (size_t s = 0; s < count; s++) {
        if (length > PAGE_LISTING_LENGTH) {
            page_paragraph(&report->page, "note", "The other included files are left out.");
            break;
        }
        page_markup(&report->page, "<h3>%s</h3>\n",
                    page_escaped(report->job, path_name(sources[s]->path), PAGE_LABEL_LENGTH));
        page_listing(&report->page, sources[s]->text);
        length += sources[s]->length + PAGE_LABEL_LENGTH;
    }
}

enum { NEEDS_VARYING = 1, NEEDS_POSTERIOR = 2, NEEDS_BOTH = NEEDS_VARYING | NEEDS_POSTERIOR };

typedef struct {
    const char *key, *name;
    void (*write)(report *);
    unsigned needs;
} section;

static const section sections[] = {
    {"trends", "The fit against the data", section_trends, NEEDS_POSTERIOR},
    {"series", "Series and smooths", section_series, NEEDS_VARYING},
    {"groups", "Checks by group", section_groups, NEEDS_POSTERIOR},
    {"residuals", "Residuals", section_residuals, NEEDS_POSTERIOR},
    {"loo", "Rows left out", section_loo, NEEDS_POSTERIOR},
    {"predictions", "Predictive checks", section_predictions, 0},
    {"summary", "Summary", section_overview, 0},
    {"densities", "Densities", section_densities, NEEDS_VARYING},
    {"forests", "Forest plots", section_forests, NEEDS_VARYING},
    {"sensitivity", "Sensitivity", section_sensitivity, NEEDS_BOTH},
    {"traces", "Traces", section_traces, NEEDS_BOTH},
    {"ranks", "Ranks", section_ranks, NEEDS_BOTH},
    {"autocorrelation", "Autocorrelation", section_autocorrelation, NEEDS_BOTH},
    {"running_means", "Running means", section_running_means, NEEDS_BOTH},
    {"pairs", "Pairs", section_pairs, NEEDS_VARYING},
    {"energy", "Energy", section_energy, NEEDS_POSTERIOR},
    {"model", "Model", section_model, 0},
};

typedef struct {
    report *report;
    const section *section;
} section_writing;

static void write_section(void *argument) {
    const section_writing *call = argument;
    report *report = call->report;
    if (call->section->needs & NEEDS_VARYING && report->featured.count == 0)
        job_fail(report->job, "no value both varies and is finite");
    if (call->section->needs & NEEDS_POSTERIOR && report->fit->is_simulated)
        job_fail(report->job, "these are independent draws from the prior");
    call->section->write(report);
}

static report begin_report(job *job, const fit *fit) {
    return (report){
        .job = job,
        .page = {.job = job},
        .fit = fit,
        .draws = fit->draws,
        .draw_count = fit->draws->chain_count * fit->draws->length,
        .is_series = JOB_ARRAY(job, bool, fit->draws->variable_count),
        .declared = JOB_ARRAY(job, const model_variable *, fit->draws->variable_count),
    };
}

const char *report_make(job *job, const report_request *request, json_object *findings) {
    report made = begin_report(job, request->fit);
    made.request = request;
    made.findings = findings;
    made.divergent = sections_gather(&made, STAT_DIVERGENT);
    sections_attempt(&made, find_declarations, &made);
    made.choice = choice_make(job, made.fit, request->keep, made.declared);
    choose_featured(&made);
    choose_chains(&made);

    section_verdict(&made);
    document_put_string(job, findings, "sensitivity", NULL);
    json_object *left_out = document_put_object(job, findings, "left_out");
    for (const section *next = sections; next < sections + COUNT_OF(sections); next++) {
        job_poll(job);
        const char *reason =
            sections_attempt(&made, write_section, &(section_writing){&made, next});
        if (!reason)
            continue;
        page_omit(&made.page, next->name, reason);
        document_put_string(job, left_out, next->key, reason);
    }
    name_list failed = made.failed_checks;
    document_put_strings(job, findings, "failed_checks", failed.items, failed.count);
    if (failed.count)
        page_lead_with(
            &made.page,
            (problem){.message =
                          job_format(job, "The data differ from what the model simulates: %s.",
                                     text_join_few(job, failed)),
                      .advice = "Look at the plots that are marked below. A pattern along a "
                                "predictor asks for a curve, and one by group for a group "
                                "effect. Other failures ask for another distribution."});
    return page_finish(&made.page, request->title);
}

const char *report_make_fragment(job *job, const fit *fit) {
    report made = begin_report(job, fit);
    made.choice = choice_make(job, fit, NULL, made.declared);
    section_table(&made);
    section_verdict(&made);
    return page_finish_fragment(&made.page);
}
