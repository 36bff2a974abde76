/* Saves a fit that was made with no folder, or copies one that has a folder. */
#include "interfaces/api/fit.h"
#include "interfaces/api/model.h"
#include "interfaces/api/result.h"

typedef struct {
    mc_fit *handle;
    job *job;
    const char *out;
    bool force;
    const char *folder;
} fit_saving;

static const char *duplicate(const fit_saving *call) {
    mc_fit *handle = call->handle;
    fit_require_finished(call->job, handle);
    json_object *settings = document_member(handle->fit.run, "settings");
    if (!document_member(settings, "copies"))
        job_fail(call->job, "error: this fit was read from files, so copy those instead");
    const char *name = fit_model(call->job, handle)->name;
    destination *destination = destination_new(call->job, call->out, name, call->force);
    folder_duplicate(call->job, destination, handle->path, handle->fit.draws, handle->privacy);
    return destination_name(destination);
}

static void save(void *argument) {
    fit_saving *call = argument;
    mc_fit *handle = call->handle;
    if (handle->copies.count == 0) {
        call->folder = duplicate(call);
        return;
    }
    if (handle->has_setup || handle->model->options.drops_constants)
        job_fail(call->job, "error: " FIT_UNSAVEABLE);
    fit saved = handle->fit;
    destination *destination =
        destination_new(call->job, call->out, handle->model->name, call->force);
    folder_begin(call->job, destination, handle->settings, handle->copies, handle->privacy);
    staged_draws staged = folder_stage_draws(call->job, destination, &saved, handle->settings,
                                             &handle->header, (size_t)mc_fit_defaults().threads);
    folder_finish(call->job, destination, &saved, handle->settings, staged);
    call->folder = saved.folder;
}

/* A job of its own removes and unlocks the folder at once after a failure. */
static void save_in_scratch(void *argument) {
    fit_saving *call = argument;
    job *job = call->handle->session.job;
    if (!job_run(call->job, save, call))
        job_fail(job, "%s", job_error(call->job));
    for (size_t i = 0; i < job_warning_count(call->job); i++)
        job_warn(job, "%s", job_warning(call->job, i));
    call->handle->fit.folder = job_format(job, "%s", call->folder);
}

const char *mc_fit_save(mc_fit *fit, const char *out, bool force, mc_failure **error) {
    mc_result *scratch = call_new_handle(sizeof *scratch, (mc_listener){0}, error);
    if (!scratch)
        return NULL;
    fit_saving call = {fit, scratch->session.job, out, force, NULL};
    bool is_saved = call_run(&fit->session, save_in_scratch, &call, error);
    mc_result_free(scratch);
    if (!is_saved && fit->model)
        call_report_interrupt(&fit->model->session, error);
    return is_saved ? fit->fit.folder : NULL;
}

const char *mc_fit_save_copy(mc_fit *fit, const char *out, mc_failure **error) {
    const char *own = fit->fit.folder, *copy = mc_fit_save(fit, out, false, error);
    fit->fit.folder = own;
    return copy;
}
