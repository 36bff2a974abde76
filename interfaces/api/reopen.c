/* A fit's model, from the copies in its folder. A folder may come from anyone, so nothing that it
 * names is read unless it lies inside. */
#include "base/path.h"
#include "interfaces/api/fit.h"
#include "interfaces/api/model.h"
#include "interfaces/api/settings.h"
#include "runtime/data/spellings.h"
#include "runtime/fit/manifest.h"

const char *model_find_copy(job *job, const char *folder, json_object *place) {
    const char *path = job_format(job, "%s/%s", folder, document_string(place));
    if (!*document_string(place) || !path_is_inside(path, folder))
        job_fail(job, "%s: error: the fit needs '%s', which is not a file in its folder", folder,
                 document_string(place));
    return path;
}

static mc_model_options recorded_options(job *job, const char *folder, json_object *settings) {
    json_object *inputs = document_member(settings, "inputs");
    if (!document_word(inputs, "model"))
        job_fail(job, "%s: error: the fit's record names no model", folder);
    json_object *data = document_member(inputs, "data");
    const char **paths = JOB_ARRAY(job, const char *, document_length(data) + 1);
    for (size_t i = 0; i < document_length(data); i++)
        paths[i] = model_find_copy(job, folder, json_object_array_get_idx(data, i));
    mc_model_options options = {
        .path = model_find_copy(job, folder, document_member(inputs, "model")),
        .data.paths = paths,
        .seed = json_object_get_uint64(document_member(inputs, "seed")),
        .use = json_object_get_boolean(document_member(inputs, "simulated")) ? MC_USE_SIMULATE
                                                                             : MC_USE_FIT,
        .engine = document_word(settings, "engine"),
    };
    settings_recall_part(job, inputs, "data", &options.data);
    settings_recall_part(job, inputs, "model", &options);
    return options;
}

static const bool *recorded_extracts(job *job, json_object *settings) {
    json_object *inputs = document_member(settings, "inputs"),
                *flags = document_member(inputs, "extracts");
    size_t count = document_length(document_member(inputs, "data"));
    bool *are_extracts = JOB_ARRAY(job, bool, count + 1);
    for (size_t i = 0; i < MIN(count, document_length(flags)); i++)
        are_extracts[i] = json_object_get_boolean(json_object_array_get_idx(flags, i));
    return are_extracts;
}

/* The fence keeps these within the folder. */
static const include_search *recorded_search(job *job, const char *folder, json_object *settings) {
    json_object *places = document_member(document_member(settings, "inputs"), "include_paths");
    const char **folders = JOB_ARRAY(job, const char *, document_length(places) + 1);
    for (size_t i = 0; i < document_length(places); i++)
        folders[i] =
            job_format(job, "%s/%s", folder, document_string(json_object_array_get_idx(places, i)));
    return JOB_KEEP(job, (include_search){.folders = folders});
}

static void release_failure(void *failure) {
    mc_failure_free(failure);
}

mc_model *model_reopen(job *job, const char *folder, json_object *settings, mc_listener listener,
                       const mc_team *team, int threads) {
    /* The folder may have been edited or replaced since its draws were read. */
    const char *changed = manifest_changed_copy(job, folder, settings);
    if (changed)
        job_fail(
            job,
            "%s: error: this is not the file that was fitted\nPut it back as it was, or fit again.",
            changed);
    mc_model_options options = recorded_options(job, folder, settings);
    options.team = team;
    options.data.threads = threads;
    options.shard = team && options.shard;
    options.listener = listener;
    options.listener.warn = NULL;
    mc_failure *failure = NULL;
    saved_reading saved = {recorded_extracts(job, settings),
                           spellings_recall(job, document_member(settings, "inputs")),
                           recorded_search(job, folder, settings),
                           !document_member(document_member(settings, "inputs"), "stan_order")};
    mc_model *model = model_open_within(&options, folder, &saved, &failure);
    if (!model && !failure)
        return NULL;
    if (!model) {
        job_defer(job, release_failure, failure);
        job_fail(job, "%s", mc_failure_message(failure));
    }
    model->session.listener = model->options.listener = listener;
    model->session.warnings_shown = job_warning_count(model->session.job);
    return model;
}

mc_model *fit_open_model(job *job, mc_fit *fit, int threads) {
    if (fit->model && fit->model->options.shard && fit->model->options.team)
        job_fail(job, "error: this needs every row, so open the saved fit in one process");
    if (fit->model)
        return fit->model;
    fit_require_finished(job, fit);
    json_object *settings = document_member(fit->fit.run, "settings");
    if (!settings)
        job_fail(job,
                 "%s: error: these draws come with no model\nThis needs one folder that 'mcmcc "
                 "fit' wrote.",
                 fit_path(fit, "the fit"));
    return fit->model =
               model_reopen(job, fit->path, settings, fit->session.listener, NULL, threads);
}

mc_model *fit_model(job *job, mc_fit *fit) {
    return fit_open_model(job, fit, 0);
}
