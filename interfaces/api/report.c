#include "runtime/report/report.h"
#include "base/output_file.h"
#include "base/printable.h"
#include "base/text.h"
#include "interfaces/api/fit.h"
#include "interfaces/api/loo.h"
#include "interfaces/api/model.h"
#include "interfaces/api/result.h"

#include <string.h>

/* The same draws always give the same page. */
enum { SEED = 1 };

typedef struct {
    mc_fit *fit;
    const mc_report_options *options;
} reporting;

static const model *find_model(job *job, void *fit) {
    return fit_model(job, fit)->model;
}

static const source *const *find_sources(job *job, void *fit, size_t *count) {
    return compiled_sources(fit_model(job, fit)->compiled, count);
}

static prior_draws find_prior(job *job, void *fit, size_t count) {
    return fit_prior_draws(job, fit, count, SEED);
}

static quantity *find_predictions(job *job, void *fit, bool is_expected, outcome_list *outcomes) {
    *outcomes = fit_outcomes(job, fit);
    return fit_predictions(job, fit, is_expected, SEED);
}

static constant_data find_data(job *job, void *fit) {
    return fit_constant_data(job, fit);
}

static mc_loo_estimate find_loo(job *job, void *fit, size_t most_rows, size_t most_integrated) {
    return loo_estimate_quickly(job, fit, most_rows, most_integrated);
}

static density_parts find_parts(job *job, void *fit) {
    return fit_density_parts(job, fit, true);
}

static const char *name_after(job *job, const mc_fit *fit, const char *ending) {
    return output_file_name_after(job, fit_path(fit, fit->model ? fit->model->name : ""), ending);
}

static const char *list_line(job *job, const char *lead, name_list names) {
    return names.count
               ? job_format(job, "%s: %s.\n", lead, printable_line(job, text_join_few(job, names)))
               : "";
}

static const char *describe_findings(job *job, json_object *findings) {
    json_object *all = document_member(findings, "sensitivity");
    json_object *checks = document_member(findings, "failed_checks");
    name_list sensitive = {0}, failed = {0};
    for (size_t i = 0; i < document_length(checks); i++)
        LIST_PUSH(job, failed, document_string(json_object_array_get_idx(checks, i)));
    if (all) {
        json_object_object_foreach(all, name, entry) {
            (void)name;
            if (document_member(entry, "diagnosis"))
                LIST_PUSH(job, sensitive, document_string(document_member(entry, "label")));
        }
    }
    return job_format(job, "%s%s", list_line(job, "Predictive checks that fail", failed),
                      list_line(job, "Sensitive to the prior", sensitive));
}

static void make_report(void *argument) {
    const result_call *call = argument;
    const reporting *request = call->request;
    const mc_output *output = request->options->output;
    job *job = call->result->session.job;
    mc_fit *fit = request->fit;
    json_object *findings = document_new(job);
    call->result->is_trusted = mc_fit_is_trusted(fit);
    document_put_bool(job, findings, "trusted", call->result->is_trusted);
    document_put_string(job, findings, "verdict", fit->fit.verdict.line);
    report_model model = {find_model, find_sources, find_prior, find_predictions,
                          find_data,  find_loo,     find_parts, fit};
    call->result->page = report_make(
        job, &(report_request){&fit->fit, name_after(job, fit, ""), request->options->keep, model},
        findings);
    draws_check(fit->fit.draws);
    const char *note = "";
    if (output) {
        const char *path = result_save_page(job, output, name_after(job, fit, ".html"),
                                            fit->privacy, call->result->page);
        document_put_string(job, findings, "path", path);
        note = job_format(job, "Wrote %s.\n", printable_line(job, path));
    }
    RESULT_SHOW(call->result, call->flags, document_text(job, findings),
                job_format(job, "%s%s%s", note, describe_findings(job, findings),
                           printable_line(job, fit->fit.verdict.line)));
}

mc_result *mc_fit_report(mc_fit *fit, const mc_report_options *options, unsigned flags,
                         mc_failure **error) {
    return result_make(make_report, &(reporting){fit, options}, flags, fit->session.listener,
                       error);
}

typedef struct {
    mc_fit *fit;
    const char *markup;
} viewing;

static void make_fragment(void *argument) {
    viewing *call = argument;
    call->markup = report_make_fragment(call->fit->session.job, &call->fit->fit);
}

const char *mc_fit_summary_html(mc_fit *fit, mc_failure **error) {
    viewing call = {fit, NULL};
    return call_run(&fit->session, make_fragment, &call, error) ? call.markup : NULL;
}
