#include "interfaces/api/fit.h"

#include "runtime/fit/folder.h"
#include "runtime/fit/mixing.h"
#include "runtime/fit/opening.h"

typedef struct {
    mc_fit *handle;
    const char *const *paths;
    double interval;
    const mc_filled_array *arrays;
    size_t array_count;
} opening;

typedef struct {
    mc_fit *handle;
    unsigned flags;
    const char *keep, *result;
} summary_call;

static void require_draws(const opening *call, bool has_draws) {
    if (!has_draws || !(call->interval >= 0 && call->interval < 1))
        job_fail(call->handle->session.job,
                 "error: a summary needs draws, and an interval between 0 and 1");
}

static void open_files(void *argument) {
    const opening *call = argument;
    job *job = call->handle->session.job;
    mc_fit_options defaults = mc_fit_defaults();
    require_draws(call, call_list_length(call->paths) > 0);
    call->handle->path = job_format(job, "%s", call->paths[0]);
    for (const char *const *path = call->paths; *path; path++)
        privacy_add(job, &call->handle->privacy, *path);
    call->handle->fit = opening_read(job, call->paths, call_list_length(call->paths),
                                     call->interval, defaults.interval, (size_t)defaults.threads);
}

static void open_arrays(void *argument) {
    const opening *call = argument;
    job *job = call->handle->session.job;
    mc_fit_options defaults = mc_fit_defaults();
    require_draws(call, call->arrays != NULL);
    call->handle->fit = opening_read_inference_data(
        job, inference_data_of_arrays(job, call->arrays, call->array_count),
        call->interval > 0 ? call->interval : defaults.interval, (size_t)defaults.threads);
}

static mc_fit *new_fit(void (*fill)(void *), opening call, mc_listener listener,
                       mc_failure **error) {
    mc_fit *handle = call.handle = call_new_handle(sizeof *handle, listener, error);
    if (handle && call_run_interruptibly(&handle->session, fill, &call, error))
        return handle;
    mc_fit_free(handle);
    return NULL;
}

mc_fit *mc_fit_open(const char *const *paths, double interval, mc_listener listener,
                    mc_failure **error) {
    return new_fit(open_files, (opening){.paths = paths, .interval = interval}, listener, error);
}

mc_fit *mc_fit_open_arrays(const mc_filled_array *arrays, size_t count, double interval,
                           mc_listener listener, mc_failure **error) {
    return new_fit(open_arrays,
                   (opening){.interval = interval, .arrays = arrays, .array_count = count},
                   listener, error);
}

void mc_fit_free(mc_fit *fit) {
    if (!fit)
        return;
    mc_model *model = fit->model;
    job_free(fit->session.job);
    mc_model_free(model);
}

const char *fit_path(const mc_fit *fit, const char *otherwise) {
    return fit->fit.folder ? fit->fit.folder : fit->path ? fit->path : otherwise;
}

void fit_require_finished(job *job, const mc_fit *fit) {
    if (fit->fit.is_partial)
        job_fail(job, "%s: error: this needs a finished fit; 'mcmcc resume %s' continues it",
                 fit->path, fit->path);
}

bool mc_fit_is_finished(const mc_fit *fit) {
    return !fit->fit.is_partial;
}

bool fit_has_model(const mc_fit *fit) {
    return fit->model || fit->fit.run;
}

bool mc_fit_is_trusted(const mc_fit *fit) {
    return fit->fit.verdict.problems.count == 0;
}

static void summarise(void *argument) {
    summary_call *call = argument;
    job *job = call->handle->session.job;
    const fit *fit = &call->handle->fit;
    fit = call->keep ? fit_with_only(job, fit, call->keep) : fit;
    if (call->flags & MC_SHOW_JSON) {
        json_object *document = document_new(job);
        bool shows_mixing = call->flags & MC_SHOW_MIXING;
        fit_as_json(job, fit, shows_mixing ? mixing_as_json(job, fit) : NULL, document);
        if (shows_mixing)
            document_put_real(job, document, "acceptance_rate",
                              mixing_acceptance_rate(job, fit->draws));
        if (fit->folder)
            document_put_string(job, document, "folder", fit->folder);
        call->result = document_text(job, document);
    } else {
        table_style style = {call->flags & MC_SHOW_COLOUR, call->flags & MC_SHOW_ALL_ROWS};
        call->result =
            (call->flags & MC_SHOW_VERDICT ? fit_verdict_as_text : fit_as_text)(job, fit, style);
        if (call->flags & MC_SHOW_MIXING)
            call->result = job_format(job, "%s\n\n%s", call->result, mixing_as_text(job, fit));
    }
}

const char *mc_fit_summary(mc_fit *fit, unsigned flags, mc_failure **error) {
    return mc_fit_summary_of(fit, NULL, flags, error);
}

const char *mc_fit_summary_of(mc_fit *fit, const char *keep, unsigned flags, mc_failure **error) {
    summary_call call = {fit, flags, .keep = keep};
    return call_run(&fit->session, summarise, &call, error) ? call.result : NULL;
}

static void record_verdict(void *argument) {
    summary_call *call = argument;
    call->result = fit_verdict_record(call->handle->session.job, &call->handle->fit);
}

const char *mc_fit_verdict_record(mc_fit *fit, mc_failure **error) {
    summary_call call = {.handle = fit};
    return call_run(&fit->session, record_verdict, &call, error) ? call.result : NULL;
}

size_t mc_fit_chain_count(const mc_fit *fit) {
    return fit->fit.draws->chain_count;
}

size_t mc_fit_draw_count(const mc_fit *fit) {
    return fit->fit.draws->length;
}

size_t mc_fit_column_count(const mc_fit *fit) {
    return fit->fit.draws->column_count;
}

const char *mc_fit_column_name(const mc_fit *fit, size_t column) {
    return fit->fit.draws->columns[column].name;
}

void mc_fit_copy_column(const mc_fit *fit, size_t column, double *values) {
    draws_gather(fit->fit.draws, STAT_COUNT + column, values);
}
