/* Reading and resuming a saved fit of groups. */
#include "interfaces/api/groups.h"

#include "runtime/groups/journal.h"

typedef struct {
    job *job;
    const char *path;
    bool is_to_resume, has_groups;
} folder_query;

static void look_for_groups(void *argument) {
    folder_query *asked = argument;
    const char *folder =
        asked->is_to_resume ? destination_newest(asked->job, asked->path) : asked->path;
    asked->has_groups = folder_grouping(folder_read_record(asked->job, folder)) != NULL;
}

bool mc_groups_are_at(const char *path, bool is_to_resume) {
    folder_query asked = {job_new(), path, is_to_resume, false};
    if (asked.job)
        job_run(asked.job, look_for_groups, &asked);
    job_free(asked.job);
    return asked.has_groups;
}

static void show_saved(mc_result *result, unsigned flags, const char *path, json_object *record) {
    job *job = result->session.job;
    group_results results = {folder_grouping(record),
                             document_real(document_member(record, "interval")),
                             .is_partial = !folder_is_finished(record), .folder = path};
    if (results.is_partial) {
        results.records = journal_read_all(job, folder_state_in(job, path));
        job_warn(job,
                 "%s: warning: the fit is unfinished; unless it is still running, 'mcmcc resume "
                 "%s' continues it",
                 path, path);
    } else {
        const char *file = job_format(job, "%s/" FOLDER_GROUP_RECORDS, path);
        journal_split(job, source_read(job, file)->text, &results.records);
    }
    group_verdict verdict = results_verdict(job, &results);
    json_object *counts = document_member(record, "counts");
    if (!results.is_partial &&
        (document_real(document_member(counts, "trusted")) != (double)verdict.trusted ||
         document_real(document_member(counts, "untrusted")) != (double)verdict.untrusted ||
         document_real(document_member(counts, "failed")) != (double)verdict.failed))
        job_fail(job, "%s/" FOLDER_GROUP_RECORDS ": error: the file has changed since the fit",
                 path);
    groups_show(result, flags, &results, verdict);
}

static json_object *require_groups(job *job, const char *path, json_object *record) {
    if (!folder_grouping(record))
        job_fail(job, "%s: error: this is not a folder that 'mcmcc fit --by' wrote", path);
    return record;
}

static void open_groups(void *argument) {
    const result_call *call = argument;
    job *job = call->result->session.job;
    const char *path = job_format(job, "%s", (const char *)call->request);
    show_saved(call->result, call->flags, path,
               require_groups(job, path, folder_open_record(job, path)));
}

mc_result *mc_groups_open(const char *path, unsigned flags, mc_listener listener,
                          mc_failure **error) {
    return result_make(open_groups, path, flags, listener, error);
}

static void free_model(void *model) {
    mc_model_free(model);
}

static void resume_groups(void *argument) {
    const result_call *call = argument;
    const mc_resume_options *given = call->request;
    job *job = call->result->session.job;
    resumption found = resume_begin(job, given);
    require_groups(job, given->path, found.record);
    if (given->draws)
        job_fail(job, "%s: error: a fit with --by keeps no draws, so it cannot be extended",
                 given->path);
    if (folder_is_finished(found.record)) {
        if (!found.destination)
            return;
        destination_commit(found.destination);
        job_warn(job, "%s: warning: the fit had already finished", given->path);
        const char *name = destination_name(found.destination);
        show_saved(call->result, call->flags, name,
                   require_groups(job, name, folder_open_record(job, name)));
        return;
    }
    groups_request request = {call->result, call->flags, .options = &found.options, found.settings,
                              found.destination};
    request.model = model_reopen(job, found.folder, found.settings, given->listener, given->team,
                                 found.options.threads);
    job_defer(job, free_model, request.model);
    if (found.destination)
        request.earlier = journal_read_all(job, folder_state(job, found.destination));
    groups_fit(&request);
}

mc_result *mc_groups_resume(const mc_resume_options *options, unsigned flags, mc_failure **error) {
    return result_unless_empty(
        result_make(resume_groups, options, flags, options->listener, error));
}
