#include "interfaces/api/run.h"

#include "interfaces/api/option_table.h"
#include "interfaces/api/settings.h"
#include "runtime/fit/opening.h"
#include "runtime/sampling/checkpoint.h"

#include <math.h>

typedef struct {
    mc_fit *handle;
    const mc_resume_options *options;
} resuming;

const char *mc_resume_options_fault(const mc_resume_options *options) {
    return options->path ? option_part_fault("resume", options) : "no fit was given";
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

/* The extension is recorded first, so that a later resume continues it. A refusal removes the
 * mark. */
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

resumption resume_begin(job *job, const mc_resume_options *given) {
    if (mc_resume_options_fault(given))
        job_fail(job, "error: %s", mc_resume_options_fault(given));
    resumption found = {0};
    if (comm_rank(given->team) == 0) {
        found.destination = destination_reopen(job, given->path);
        found.folder = destination_folder(found.destination);
    }
    found.folder = comm_broadcast_text(job, given->team, 0, found.folder);
    found.record = folder_read_record(job, found.folder);
    /* Rank 0 may change the record once all have read it. */
    if (comm_first_text(job, given->team, found.record ? NULL : found.folder))
        job_fail(job, "%s: error: every rank must be able to read the fit's folder", given->path);
    if (json_object_get_boolean(document_member(found.record, "simulated")))
        job_fail(job,
                 "%s: error: a simulation cannot be resumed; simulate again, with more --draws",
                 given->path);
    if (found.destination)
        folder_note_later_fit(job, destination_name(found.destination), found.record);
    found.settings = document_member(found.record, "settings");
    found.options = settings_recall(job, found.folder, found.settings);
    found.options.threads = given->threads ? given->threads : found.options.threads;
    found.options.checkpoint_seconds = given->checkpoint_seconds;
    found.options.progress = given->progress;
    found.options.progress_context = given->progress_context;
    return found;
}

static void show_finished(job *job, mc_fit *handle, const resumption *found) {
    const char *name = handle->path;
    destination_commit(found->destination);
    job_warn(job, "%s: warning: the fit had already finished; --draws N extends it", name);
    handle->fit =
        opening_read(job, &name, 1, 0, found->options.interval, (size_t)found->options.threads);
    handle->fit.folder = name;
}

static void resume(void *argument) {
    const resuming *call = argument;
    const mc_resume_options *given = call->options;
    mc_fit *handle = call->handle;
    job *job = handle->session.job;
    resumption found = resume_begin(job, given);
    const char *name = handle->path =
        found.destination ? destination_name(found.destination) : found.folder;
    if (folder_grouping(found.record))
        job_fail(job, "%s: error: this fit was made with --by, so mc_groups_resume continues it",
                 name);
    handle->settings = found.settings;
    privacy_add(job, &handle->privacy, found.folder);
    long extension = choose_extension(job, name, found.record, &found.options, given->draws);
    bool is_finished = folder_is_finished(found.record);
    if (is_finished && extension == 0) {
        if (found.destination)
            show_finished(job, handle, &found);
        return;
    }
    if (is_finished && !checkpoints_exist(job, folder_state_in(job, found.folder)))
        job_fail(job, "%s: error: the fit holds no checkpoint, so it cannot be extended", name);
    handle->model = model_reopen(job, found.folder, found.settings, given->listener, given->team,
                                 found.options.threads);
    run_request request = {handle, &found.options, found.destination, true, .extension = extension};
    if (extension > 0 && found.destination)
        run_extension(job, &request, found.record);
    else if (handle->model)
        run_sample(&request);
}

mc_fit *mc_fit_resume(const mc_resume_options *options, mc_failure **error) {
    mc_fit *handle = call_new_handle(sizeof *handle, options->listener, error);
    if (!handle)
        return NULL;
    if (call_run(&handle->session, resume, &(resuming){handle, options}, error))
        return run_unless_empty(handle);
    call_report_interrupt(&handle->session, error);
    mc_fit_free(handle);
    return NULL;
}
