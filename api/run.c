#include "api/fit.h"
#include "api/model.h"
#include "api/monitor.h"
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

typedef struct {
    mc_fit *handle;
    mc_model *model;
    const mc_fit_options *options;
} running;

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
    read_initial(job, model, options->init_path, &sampling);
    sampling.keep = saved_flags(job, model->model, options);
    sampling.stop = model->session.stop;
    return sampling;
}

/* What is left to the sampler is recorded as null. */
static json_object *record_settings(job *job, const mc_model *model, const mc_fit_options *options,
                                    folder_copies *copies) {
    json_object *settings = document_new(job);
    document_put_shared(job, settings, "inputs", model->inputs);
    document_put_string(job, settings, "init",
                        options->init_path ? folder_add_data(job, copies, options->init_path)
                                           : NULL);
    document_put_string(job, settings, "engine", model->options.engine);
    document_put_string(job, settings, "sampler",
                        options->sampler ? options->sampler : samplers[SAMPLER_AUTO]);
    document_put_real(job, settings, "steps", options->steps ? (double)options->steps : NAN);
    document_put_string(job, settings, "proposal", options->proposal);
    document_put_string(job, settings, "blocks", options->blocks);
    document_put_count(job, settings, "seed", options->seed);
    document_put_count(job, settings, "chains", (uint64_t)options->chains);
    document_put_real(job, settings, "draws", options->draws < 0 ? NAN : (double)options->draws);
    document_put_real(job, settings, "warmup", options->warmup < 0 ? NAN : (double)options->warmup);
    document_put_count(job, settings, "thin", (uint64_t)options->thin);
    document_put_real(job, settings, "step_size",
                      options->step_size > 0 ? options->step_size : NAN);
    document_put_real(job, settings, "target_accept",
                      options->target_accept > 0 ? options->target_accept : NAN);
    document_put_count(job, settings, "max_depth", (uint64_t)options->max_depth);
    document_put_bool(job, settings, "save_warmup", options->save_warmup);
    document_put_string(job, settings, "keep", options->keep);
    document_put_string(job, settings, "drop", options->drop);
    return settings;
}

static void put_seconds(job *job, json_object *seconds, const char *key, double value) {
    document_put_real(job, seconds, key, round(value * 1e6) / 1e6);
}

static json_object *record_run(job *job, const running *call, const sampling_result *result,
                               double start) {
    json_object *run = document_new(job);
    document_put_count(job, run, "seed", call->options->seed);
    document_put_count(job, run, "gradient_evaluations", result->gradient_count);
    document_put_string(job, run, "metric", result->metric);
    document_put_strings(job, run, "notes", result->notes, result->note_count);
    json_object *seconds = document_put_object(job, run, "seconds");
    put_seconds(job, seconds, "prepare", call->model->prepare_seconds);
    put_seconds(job, seconds, "warmup", result->warmup_seconds);
    put_seconds(job, seconds, "sampling", result->sampling_seconds);
    put_seconds(job, seconds, "total", call->model->prepare_seconds + call_seconds() - start);
    return run;
}

/* The name goes into a comment of each CSV file, which must stay one plain line. */
static const char *identifier(job *job, const char *name) {
    char *plain = job_format(job, "%s", name);
    for (char *c = plain; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    return plain;
}

static void run_fit(void *argument) {
    const running *call = argument;
    const mc_fit_options *options = call->options;
    mc_model *model = call->model;
    job *job = call->handle->session.job;
    fit *fit = &call->handle->fit;
    double start = call_seconds();
    call->handle->model = model;
    model->fit_count++;
    if (mc_fit_options_fault(options))
        job_fail(job, "error: %s", mc_fit_options_fault(options));
    if (model->options.use != MC_USE_FIT)
        job_fail(job, "%s: error: the model was not opened for fitting", model->options.path);
    sampling_options sampling = sampling_options_for(job, model, options);
    destination *destination =
        options->save ? destination_new(job, options->out, model->name, options->force) : NULL;
    folder_copies copies = {0};
    for (size_t i = 0; i < model->copies.count; i++)
        LIST_PUSH(job, copies, model->copies.items[i]);
    json_object *settings = destination ? record_settings(job, model, options, &copies) : NULL;
    call_show_warnings(&call->handle->session);

    sampling_result result = monitor_sampling(job, model->model, sampling, options);
    if (result.is_interrupted)
        job_fail(job, "interrupted");
    fit->draws = result.draws;
    fit->interval = options->interval;
    fit->assessment = diagnostics_assess(result.diagnostics);
    fit->verdict = verdict_reach(job, fit->draws, fit->assessment);
    if (result.doubt)
        verdict_doubt_modes(job, &fit->verdict, result.doubt);

    stan_csv_header header = {identifier(job, model->name), options->seed, options->thin,
                              result.warmup, model->session.stop};
    const char *staged =
        destination ? folder_begin(job, destination, fit, &header, copies, (size_t)options->threads)
                    : NULL;
    fit->run = record_run(job, call, &result, start);
    if (staged)
        folder_finish(job, destination, staged, fit, settings);
}

static void warn_of_engine(void *model) {
    model_warn_of_engine(model);
}

mc_fit *mc_fit_run(mc_model *model, const mc_fit_options *options, mc_failure **error) {
    mc_fit *handle = call_new_handle(sizeof *handle, model->session.listener, error);
    if (handle && call_run(&handle->session, run_fit, &(running){handle, model, options}, error)) {
        call_run(&model->session, warn_of_engine, model, NULL);
        return handle;
    }
    mc_fit_free(handle);
    call_take_interrupt(&model->session, error);
    return NULL;
}
