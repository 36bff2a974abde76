#include "api/options.h"

#include "runtime/gibbs/sweeper.h"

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

sampling_options options_for_sampling(job *job, mc_model *model, const mc_fit_options *options) {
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
