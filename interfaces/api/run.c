#include "interfaces/api/run.h"

#include "base/capacity.h"
#include "base/clock.h"
#include "base/path.h"
#include "compiler/forms/priors/probe.h"
#include "interfaces/api/monitor.h"
#include "interfaces/api/options.h"
#include "interfaces/api/settings.h"
#include "runtime/fit/process_parts.h"
#include "runtime/verdict/conflicts.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static void put_seconds(job *job, json_object *seconds, const char *key, double value) {
    document_put_real(job, seconds, key, round(value * 1e6) / 1e6);
}

static json_object *record_run(job *job, const run_request *call, const sampling_result *result,
                               double start) {
    json_object *run = document_new(job);
    document_put_count(job, run, "seed", call->options->seed);
    document_put_count(job, run, "gradient_evaluations", result->gradient_count);
    document_put_string(job, run, "metric", result->metric);
    document_put_strings(job, run, "notes", result->notes, result->note_count);
    if (result->relabelling)
        document_put_shared(job, run, "relabelling", result->relabelling);
    process_parts_record(job, call->handle->model->model, run);
    document_put_strings(job, run, "details", result->details, result->detail_count);
    json_object *seconds = document_put_object(job, run, "seconds");
    put_seconds(job, seconds, "prepare", call->handle->model->prepare_seconds);
    put_seconds(job, seconds, "warmup", result->warmup_seconds);
    put_seconds(job, seconds, "sampling", result->sampling_seconds);
    put_seconds(job, seconds, "total",
                call->handle->model->prepare_seconds + clock_seconds() - start);
    return run;
}

/* The name goes into a comment of each CSV file, which must stay one plain line. */
static const char *identifier(job *job, const char *name) {
    char *plain = job_format(job, "%s", name);
    for (char *c = plain; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    return plain;
}

void run_finish(const run_request *request, const sampling_result *result, double start) {
    const mc_fit_options *options = request->options;
    mc_fit *handle = request->handle;
    const mc_model *model = handle->model;
    job *job = handle->session.job;
    fit *fit = &handle->fit;
    destination *destination = request->destination;
    handle->header = (stan_csv_header){identifier(job, model->name), options->seed, options->thin,
                                       result->warmup, .stop = model->session.stop};
    handle->warmup = options->warmup;
    handle->threads = (size_t)options->threads;
    handle->has_setup = options->setup;
    staged_draws staged = {0};
    if (destination)
        staged = folder_stage_draws(job, destination, fit, handle->settings, &handle->header,
                                    (size_t)options->threads);
    fit->run = record_run(job, request, result, start);
    if (destination)
        folder_finish(job, destination, fit, handle->settings, staged);
}

static void find_conflicts(void *argument) {
    mc_fit *handle = argument;
    job *job = handle->session.job;
    conflicts_find(job, probe_new(job, compiled_original(handle->model->compiled)),
                   handle->model->model->output_count, handle->fit.draws, &handle->fit.verdict);
}

/* If the priors cannot be examined, the fit succeeds without the cautions about them. */
static void examine_priors(mc_fit *handle) {
    job *job = handle->session.job;
    if (!job_run(job, find_conflicts, handle) &&
        (capacity_was_short(job) || *handle->model->session.stop))
        job_fail(job, "%s", job_error(job));
}

static void keep_doubts(job *job, draws *draws, problem_list problems) {
    for (size_t k = 0; k < problems.count; k++) {
        const problem *each = &problems.items[k];
        LIST_PUSH(job, draws->doubts, (draws_doubt){each->cause, each->message, each->advice});
    }
}

static void sample_and_judge(void *argument) {
    run_request *request = argument;
    const mc_fit_options *options = request->options;
    mc_fit *handle = request->handle;
    mc_model *model = handle->model;
    job *job = handle->session.job;
    fit *fit = &handle->fit;
    destination *destination = request->destination;
    sampling_options sampling = options_for_sampling(job, model, options);
    sampling.folder = destination ? folder_state(job, destination) : NULL;
    sampling.team = model_spread(model);
    sampling.folder = comm_broadcast_text(job, sampling.team, 0, sampling.folder);
    sampling.only_loads = comm_rank(sampling.team) > 0;
    sampling.most_text_values = folder_most_csv_values(handle->settings);
    sampling.first_draws = request->first_draws;
    sampling.resumes = request->resumes;
    sampling.extension = request->extension;
    sampling.has_checkpoint = &request->has_checkpoint;
    call_show_warnings(&handle->session);

    sampling_result result = monitor_sampling(job, model->model, sampling, options);
    if (result.is_interrupted)
        job_fail(job, "interrupted");
    if (sampling.only_loads)
        return;
    /* The time of earlier runs counts, up to their last checkpoints. */
    double start = clock_seconds() - result.warmup_seconds - result.sampling_seconds;
    fit->draws = result.draws;
    fit->interval = options->interval;
    fit->assessment = diagnostics_assess(result.diagnostics);
    /* Advice must not name our options to those who use Stan's. */
    provenance origin = {model->model, options->setup ? NULL : &sampling, result.is_tempered};
    fit->verdict = sampling_is_lone(&sampling)
                       ? verdict_of_lone_chain(job)
                       : verdict_reach(job, fit->draws, fit->assessment, origin);
    for (size_t k = 0; k < result.problems.count; k++)
        verdict_withhold_trust(job, &fit->verdict, result.problems.items[k]);
    if (options->setup)
        keep_doubts(job, fit->draws, result.problems);
    if (!sampling_is_lone(&sampling) && !request->skips_cautions)
        examine_priors(handle);
    if (result.is_extended)
        document_put_count(job, handle->settings, "draws", (uint64_t)request->extension);

    run_finish(request, &result, start);
}

void run_leave_unfinished(job *job, destination *destination) {
    destination_keep(destination);
    job_warn(job, "%s: warning: the fit is unfinished; 'mcmcc resume %s' continues it",
             destination_name(destination), destination_name(destination));
}

/* A run that fails by itself before its first checkpoint has nothing worth keeping. */
void run_sample(run_request *request) {
    job *job = request->handle->session.job;
    if (job_run(job, sample_and_judge, request))
        return;
    destination *destination = request->destination;
    if (destination && (request->has_checkpoint || *request->handle->model->session.stop))
        run_leave_unfinished(job, destination);
    job_fail(job, "%s", job_error(job));
}

/* A new fit copies only the columns that it reads, and then removes the old fit's copies. */
static void protect_inputs(job *job, const mc_model *model, const char *folder) {
    const data_options *data = &model->compile->data;
    json_object *extracts = document_member(model->inputs, "extracts");
    for (size_t i = 0; i < MIN(data->path_count, document_length(extracts)); i++)
        if (json_object_get_boolean(json_object_array_get_idx(extracts, i)) &&
            path_is_inside(data->paths[i], job_format(job, "%s/data", folder)))
            job_fail(job,
                     "%s: error: replacing %s would lose the columns of this file that the model "
                     "does not read\nChoose another --out, or keep them with --carry '*'.",
                     data->paths[i], folder);
}

destination *run_begin(job *job, mc_model *model, mc_use use, mc_fit_options *options,
                       folder_copies *copies, privacy *privacy, json_object **settings) {
    if (mc_fit_options_fault(options))
        job_fail(job, "error: %s", mc_fit_options_fault(options));
    bool simulates = use == MC_USE_SIMULATE;
    if (model->options.use != use)
        job_fail(job, "%s: error: the model was not opened for %s", model->options.path,
                 simulates ? "simulating" : "fitting");
    comm_broadcast(model_spread(model), 0, &options->seed, sizeof options->seed);
    for (size_t i = 0; i < model->copies.count; i++)
        LIST_PUSH(job, *copies, model->copies.items[i]);
    *settings = settings_record(job, model, options, copies);
    privacy_join(job, privacy, model->privacy);
    if (options->init_path)
        privacy_add(job, privacy, options->init_path);
    if (simulates)
        document_put_string(job, *settings, "sampler", NULL);
    if (!options->save || comm_rank(model->options.team) > 0)
        return NULL;
    if (options->setup || model->options.drops_constants)
        job_fail(job, "error: " FIT_UNSAVEABLE);
    const char *name = simulates ? job_format(job, "%s-prior", model->name) : model->name;
    destination *begun = destination_new(job, options->out, name, options->force);
    protect_inputs(job, model, destination_name(begun));
    folder_begin(job, begun, *settings, *copies, *privacy);
    return begun;
}

static void run_fit(void *argument) {
    const run_request *given = argument;
    mc_fit_options options = *given->options;
    mc_fit *handle = given->handle;
    job *job = handle->session.job;
    if (handle->model->options.by)
        model_require_compiled(job, handle->model);
    destination *destination = run_begin(job, handle->model, MC_USE_FIT, &options, &handle->copies,
                                         &handle->privacy, &handle->settings);
    run_sample(&(run_request){handle, &options, .destination = destination});
}

mc_fit *run_unless_empty(mc_fit *handle) {
    if (handle->fit.draws)
        return handle;
    mc_fit_free(handle);
    return NULL;
}

static void warn_of_engine(void *model) {
    model_warn_of_engine(model);
}

mc_fit *mc_fit_run(mc_model *model, const mc_fit_options *options, mc_failure **error) {
    mc_fit *handle = call_new_handle(sizeof *handle, model->session.listener, error);
    if (!handle)
        return NULL;
    handle->model = model;
    model->fit_count++;
    if (call_run(&handle->session, run_fit, &(run_request){handle, .options = options}, error)) {
        call_run(&model->session, warn_of_engine, model, NULL);
        return run_unless_empty(handle);
    }
    mc_fit_free(handle);
    call_report_interrupt(&model->session, error);
    return NULL;
}
