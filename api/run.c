#include "api/run.h"

#include "api/monitor.h"
#include "base/clock.h"
#include "runtime/gibbs/sweeper.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    MOST_CHAINS = 1000,
    MOST_THREADS = 1024,
    MOST_STEPS = 1000000,
    MOST_ITERATIONS = 1000000000
};
_Static_assert((int)MC_AUTOMATIC == (int)SAMPLING_AUTOMATIC, "counts are passed on as they are");
_Static_assert(SAMPLING_DEPTH_LIMIT == 20, "the message about --max-depth gives the limit");

static const char *const samplers[] = {[SAMPLER_AUTO] = "auto",
                                       [SAMPLER_NUTS] = "nuts",
                                       [SAMPLER_HMC] = "hmc",
                                       [SAMPLER_METROPOLIS] = "metropolis",
                                       [SAMPLER_BARKER] = "barker",
                                       [SAMPLER_GIBBS] = "gibbs",
                                       [SAMPLER_TEMPERING] = "tempering",
                                       NULL};
static const char *const proposals[] = {[PROPOSAL_UNCONSTRAINED] = "unconstrained",
                                        [PROPOSAL_CONSTRAINED] = "constrained",
                                        [PROPOSAL_MULTIPLICATIVE] = "multiplicative",
                                        NULL};
static const char *const block_choices[] = {"auto", "none", NULL};

mc_fit_options mc_fit_defaults(void) {
    sampling_options sampling = sampling_defaults();
    return (mc_fit_options){.chains = sampling.chains,
                            .threads = MIN(sampling.threads, MOST_THREADS),
                            .draws = MC_AUTOMATIC,
                            .warmup = MC_AUTOMATIC,
                            .thin = 1,
                            .max_depth = sampling.max_depth,
                            .interval = 0.89};
}

static bool is_within(long value, long least, long most) {
    return value >= least && value <= most;
}

/* The first choice is the default. */
static int chosen(const char *word, const char *const *choices) {
    return word ? call_choice(word, choices) - 1 : 0;
}

static const char *sampler_fault(const mc_fit_options *options) {
    int sampler = chosen(options->sampler, samplers);
    bool is_walk = sampler == SAMPLER_METROPOLIS || sampler == SAMPLER_BARKER;
    if (sampler < 0)
        return "--sampler takes auto, nuts, hmc, metropolis, barker, gibbs or tempering";
    if (!is_within(options->steps, 0, MOST_STEPS))
        return "--steps must be between 1 and 1,000,000";
    if (options->steps && sampler != SAMPLER_HMC)
        return "--steps needs --sampler hmc";
    if (chosen(options->proposal, proposals) < 0)
        return "--proposal takes unconstrained, constrained or multiplicative";
    if (options->proposal && !is_walk)
        return "--proposal needs --sampler metropolis or barker";
    if (chosen(options->blocks, block_choices) < 0)
        return "--blocks takes auto or none";
    if (options->blocks && !is_walk && sampler != SAMPLER_GIBBS)
        return "--blocks needs --sampler metropolis, barker or gibbs";
    if (sampler == SAMPLER_GIBBS && (options->step_size != 0 || options->target_accept != 0))
        return "--sampler gibbs rejects no step, so it takes no --step-size or --target-accept";
    if ((is_walk || sampler == SAMPLER_GIBBS) &&
        options->max_depth != sampling_defaults().max_depth)
        return "--max-depth needs --sampler auto, nuts, hmc or tempering";
    if (sampler == SAMPLER_BARKER && options->target_accept >= 0.5)
        return "--target-accept must be below 0.5, the most that Barker's rule accepts";
    return NULL;
}

const char *mc_fit_options_fault(const mc_fit_options *options) {
    if (sampler_fault(options))
        return sampler_fault(options);
    if (!is_within(options->chains, 1, MOST_CHAINS))
        return "--chains must be between 1 and 1,000";
    if (!is_within(options->threads, 1, MOST_THREADS))
        return "--threads must be between 1 and 1,024";
    if (options->draws != MC_AUTOMATIC && !is_within(options->draws, 1, MOST_ITERATIONS))
        return "--draws must be between 1 and 1,000,000,000";
    if (options->warmup != MC_AUTOMATIC && !is_within(options->warmup, 0, MOST_ITERATIONS))
        return "--warmup must be between 0 and 1,000,000,000";
    if (!is_within(options->thin, 1, MOST_ITERATIONS))
        return "--thin must be between 1 and 1,000,000,000";
    if (!is_within(options->max_depth, 1, SAMPLING_DEPTH_LIMIT))
        return "--max-depth must be between 1 and 20";
    if (!(options->step_size >= 0 && isfinite(options->step_size)))
        return "--step-size must be positive";
    if (!(options->target_accept >= 0 && options->target_accept < 1))
        return "--target-accept must be between 0 and 1, such as 0.95";
    if (!(options->interval > 0 && options->interval < 1))
        return "--interval must be between 0 and 1, such as 0.95";
    if (!(options->checkpoint_seconds >= 0))
        return "--checkpoint must be positive";
    if (options->out && !*options->out)
        return "--out must not be empty";
    return NULL;
}

/* A tuple's name stands for all its parts. */
static void mark_variable(job *job, const model *model, const char *name, bool is_kept,
                          bool *flags) {
    name_list known = {0};
    size_t length = strlen(name), matches = 0;
    for (size_t v = 0; v < model->variable_count; v++) {
        const char *candidate = model->variables[v].name;
        LIST_PUSH(job, known, candidate);
        if (strncmp(candidate, name, length) == 0 && strchr(":", candidate[length])) {
            flags[v] = is_kept;
            matches++;
        }
    }
    if (matches)
        return;
    const char *nearest = text_nearest(name, known.items, known.count);
    job_fail(job, "error: %s names '%s', which is not a variable of the draws%s",
             is_kept ? "--keep" : "--drop", name,
             nearest ? job_format(job, "; did you mean '%s'?", nearest) : "");
}

static void mark_variables(job *job, const model *model, const char *names, bool is_kept,
                           bool *flags) {
    char *rest = names ? job_format(job, "%s", names) : NULL;
    for (const char *name; (name = strsep(&rest, ", "));)
        if (*name)
            mark_variable(job, model, name, is_kept, flags);
}

static const bool *saved_flags(job *job, const model *model, const mc_fit_options *options) {
    if (!options->keep && !options->drop)
        return NULL;
    bool *flags = JOB_ARRAY(job, bool, model->variable_count);
    memset(flags, !options->keep, model->variable_count);
    mark_variables(job, model, options->keep, true, flags);
    mark_variables(job, model, options->drop, false, flags);
    if (!memchr(flags, true, model->variable_count))
        job_fail(job, "error: --keep and --drop leave no variable to save");
    return flags;
}

static void read_initial(job *job, mc_model *model, const char *path, sampling_options *sampling) {
    if (!path)
        return;
    int64_t *discrete = JOB_ARRAY(job, int64_t, model->model->discrete_count);
    for (size_t i = 0; i < model->model->discrete_count; i++)
        discrete[i] = SWEEPER_ANY;
    sampling->initial = model_read_start(job, model, path, discrete);
    sampling->initial_discrete = discrete;
}

static sampling_options sampling_options_for(job *job, mc_model *model,
                                             const mc_fit_options *options) {
    sampling_options sampling = sampling_defaults();
    sampling.sampler = chosen(options->sampler, samplers);
    if (sampling.sampler == SAMPLER_GIBBS && model->options.shard)
        job_fail(job, "error: --sampler gibbs needs every row, so it cannot take --shard");
    sampling.steps = options->steps;
    sampling.proposal = chosen(options->proposal, proposals);
    sampling.avoids_blocks = chosen(options->blocks, block_choices) == 1;
    sampling.chains = options->chains;
    sampling.threads = options->threads;
    sampling.draws = options->draws;
    sampling.warmup = options->warmup;
    sampling.thin = options->thin;
    sampling.seed = options->seed;
    sampling.step_size = options->step_size;
    sampling.target_accept = options->target_accept;
    sampling.max_depth = options->max_depth;
    sampling.save_warmup = options->save_warmup;
    sampling.interval = options->interval;
    sampling.checkpoint_seconds = options->checkpoint_seconds;
    read_initial(job, model, options->init_path, &sampling);
    sampling.keep = saved_flags(job, model->model, options);
    sampling.stop = model->session.stop;
    return sampling;
}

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
                                       result->warmup, model->session.stop};
    if (destination)
        folder_stage_draws(job, destination, fit, &handle->header, (size_t)options->threads);
    fit->run = record_run(job, request, result, start);
    if (destination)
        folder_finish(job, destination, fit, handle->settings);
}

static void sample_and_judge(void *argument) {
    run_request *request = argument;
    const mc_fit_options *options = request->options;
    mc_fit *handle = request->handle;
    mc_model *model = handle->model;
    job *job = handle->session.job;
    fit *fit = &handle->fit;
    destination *destination = request->destination;
    sampling_options sampling = sampling_options_for(job, model, options);
    sampling.folder = destination ? folder_state(job, destination) : NULL;
    sampling.team = model_spread(model);
    sampling.folder = team_share_text(job, sampling.team, 0, sampling.folder);
    sampling.only_loads = team_rank(sampling.team) > 0;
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
    fit->verdict = verdict_reach(job, fit->draws, fit->assessment);
    if (result.doubt)
        verdict_doubt_modes(job, &fit->verdict, result.doubt);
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

destination *run_begin(job *job, mc_model *model, mc_use use, mc_fit_options *options,
                       folder_copies *copies, json_object **settings) {
    if (mc_fit_options_fault(options))
        job_fail(job, "error: %s", mc_fit_options_fault(options));
    bool simulates = use == MC_USE_SIMULATE;
    if (model->options.use != use)
        job_fail(job, "%s: error: the model was not opened for %s", model->options.path,
                 simulates ? "simulating" : "fitting");
    team_share(model_spread(model), 0, &options->seed, sizeof options->seed);
    for (size_t i = 0; i < model->copies.count; i++)
        LIST_PUSH(job, *copies, model->copies.items[i]);
    *settings = settings_record(job, model, options, copies);
    if (simulates)
        document_put_string(job, *settings, "sampler", NULL);
    if (!options->save || team_rank(model->options.team) > 0)
        return NULL;
    const char *name = simulates ? job_format(job, "%s-prior", model->name) : model->name;
    destination *begun = destination_new(job, options->out, name, options->force);
    folder_begin(job, begun, *settings, *copies);
    return begun;
}

static void run_fit(void *argument) {
    const run_request *given = argument;
    mc_fit_options options = *given->options;
    mc_fit *handle = given->handle;
    job *job = handle->session.job;
    if (handle->model->options.by)
        model_require_compiled(job, handle->model);
    destination *destination =
        run_begin(job, handle->model, MC_USE_FIT, &options, &handle->copies, &handle->settings);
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
    call_take_interrupt(&model->session, error);
    return NULL;
}
