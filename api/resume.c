#include "api/run.h"

#include "runtime/sampling/checkpoint.h"

#include <math.h>

typedef struct {
    mc_fit *handle;
    const mc_resume_options *options;
} resuming;

const char *mc_resume_options_fault(const mc_resume_options *options) {
    mc_fit_options fit = mc_fit_defaults();
    fit.draws = options->draws ? options->draws : fit.draws;
    fit.threads = options->threads ? options->threads : fit.threads;
    fit.checkpoint_seconds = options->checkpoint_seconds;
    return options->path ? mc_fit_options_fault(&fit) : "no fit was given";
}

static long count_of(json_object *record, const char *key) {
    return (long)fmin(fmax(document_real(document_member(record, key)), 0), INT32_MAX);
}

/* The iterations to extend the fit to, or zero if it is to end as it was going to. */
static long choose_extension(job *job, const char *name, json_object *record,
                             const mc_fit_options *options, long asked) {
    long under_way = count_of(record, "extending_to");
    long planned = MAX(MAX(under_way, options->draws), count_of(record, "draws") * options->thin);
    long thin = options->thin, rows = (planned + thin - 1) / thin;
    if (asked > 0 && (asked + thin - 1) / thin < rows)
        job_fail(job,
                 "%s: error: the fit %s %ld draws in each chain%s, and --draws can only raise that",
                 name, folder_is_finished(record) && !under_way ? "has" : "is to have", planned,
                 thin > 1 ? " before thinning" : "");
    return asked > rows * thin ? asked : under_way;
}

static void sample(void *request) {
    run_sample(request);
}

/* The record says so first, so that a later resume goes on with it. A refusal takes that back. */
static void run_extension(job *job, run_request *request, json_object *record) {
    long before = count_of(record, "extending_to");
    folder_mark_extension(job, request->destination, record, request->extension);
    if (job_run(job, sample, request))
        return;
    const char *error = job_format(job, "%s", job_error(job));
    if (!request->has_checkpoint && !*request->handle->session.stop)
        folder_mark_extension(job, request->destination, record, before);
    job_fail(job, "%s", error);
}

static void resume(void *argument) {
    const resuming *call = argument;
    const mc_resume_options *given = call->options;
    mc_fit *handle = call->handle;
    job *job = handle->session.job;
    if (mc_resume_options_fault(given))
        job_fail(job, "error: %s", mc_resume_options_fault(given));
    destination *destination = destination_reopen(job, given->path);
    const char *folder = destination_folder(destination);
    const char *name = handle->path = destination_name(destination);
    json_object *record = folder_read_record(job, folder);
    handle->settings = document_member(record, "settings");
    mc_fit_options options = settings_recall(job, folder, handle->settings);
    long extension = choose_extension(job, name, record, &options, given->draws);
    if (folder_is_finished(record) && extension == 0) {
        destination_commit(destination);
        job_warn(job, "%s: warning: the fit had already finished; --draws N extends it", name);
        handle->fit = folder_open(job, &name, 1, 0, options.interval, (size_t)options.threads);
        handle->fit.folder = name;
        return;
    }
    const char *state = folder_state(job, destination);
    if (folder_is_finished(record) && !checkpoints_exist(job, state))
        job_fail(job, "%s: error: the fit holds no checkpoint, so it cannot be extended", name);
    options.threads = given->threads ? given->threads : options.threads;
    options.checkpoint_seconds = given->checkpoint_seconds;
    options.progress = given->progress;
    options.progress_context = given->progress_context;
    handle->model = model_reopen(job, folder, handle->settings, given->listener);
    run_request request = {handle, &options, destination, true, extension, false};
    if (extension > 0)
        run_extension(job, &request, record);
    else
        run_sample(&request);
}

mc_fit *mc_fit_resume(const mc_resume_options *options, mc_failure **error) {
    mc_fit *handle = call_new_handle(sizeof *handle, options->listener, error);
    if (!handle || call_run(&handle->session, resume, &(resuming){handle, options}, error))
        return handle;
    call_take_interrupt(&handle->session, error);
    mc_fit_free(handle);
    return NULL;
}
