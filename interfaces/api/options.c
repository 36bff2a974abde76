#include "interfaces/api/options.h"

#include "interfaces/api/option_table.h"
#include "runtime/chain/metric_matrix.h"
#include "runtime/gibbs/sweeper.h"

#include <math.h>
#include <string.h>

enum { MOST_DEFAULT_THREADS = 1024 };
_Static_assert((int)MC_AUTOMATIC == (int)SAMPLING_AUTOMATIC, "counts are passed on as they are");
_Static_assert(SAMPLING_DEPTH_LIMIT == 20, "the row of --max-depth gives the limit");

mc_fit_options mc_fit_defaults(void) {
    sampling_options sampling = sampling_defaults();
    return (mc_fit_options){.chains = sampling.chains,
                            .threads = MIN(sampling.threads, MOST_DEFAULT_THREADS),
                            .draws = MC_AUTOMATIC,
                            .warmup = MC_AUTOMATIC,
                            .thin = 1,
                            .max_depth = sampling.max_depth,
                            .interval = 0.89};
}

/* The first choice is the default. */
static int chosen(const char *name, const char *word) {
    return word ? option_choice(name, word) - 1 : 0;
}

const char *mc_fit_options_fault(const mc_fit_options *options) {
    const char *fault = option_part_fault("fit", options);
    if (fault)
        return fault;
    const sampler_properties *sampler = sampler_table_row(chosen("sampler", options->sampler));
    if (options->steps && !sampler->has_fixed_steps)
        return "--steps needs --sampler hmc";
    if (options->proposal && sampler->moves != MOVES_BY_WALK)
        return "--proposal needs --sampler metropolis or barker";
    if (options->blocks && sampler->moves == MOVES_BY_TRAJECTORY)
        return "--blocks needs --sampler metropolis, barker or gibbs";
    if (sampler->moves == MOVES_BY_SWEEP &&
        (options->step_size != 0 || options->target_accept != 0))
        return "--sampler gibbs rejects no step, so it takes no --step-size or --target-accept";
    if (sampler->moves != MOVES_BY_TRAJECTORY &&
        options->max_depth != sampling_defaults().max_depth)
        return "--max-depth needs --sampler auto, nuts, hmc or tempering";
    if (sampler->uses_barker && options->target_accept >= 0.5)
        return "--target-accept must be below 0.5, the most that Barker's rule accepts";
    const mc_setup *setup = options->setup;
    if (setup && !(setup->starts && setup->first_step > 0 && setup->least_accept < 1))
        return "a setup needs starts, a positive step and an acceptance below 1";
    if (setup && (options->sampler || options->init_path || options->step_size != 0))
        return "a setup takes the place of the sampler, the starting values and the step size";
    return options->out && !*options->out ? "--out must not be empty" : NULL;
}

static const bool *saved_flags(job *job, const model *model, const mc_fit_options *options) {
    if (!options->keep && !options->drop)
        return NULL;
    bool *flags = JOB_ARRAY(job, bool, model->variable_count);
    memset(flags, !options->keep, model->variable_count);
    name_list names = {0};
    for (size_t v = 0; v < model->variable_count; v++)
        LIST_PUSH(job, names, model->variables[v].name);
    variables_mark(job, names, "--keep", options->keep, true, flags);
    variables_mark(job, names, "--drop", options->drop, false, flags);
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

static const metric *read_metric(job *job, const char *path, bool is_dense, size_t dimension) {
    data_value given = model_read_array(job, path, "inv_metric", 1 + is_dense);
    if (given.shape.extents[0] != dimension || given.shape.extents[is_dense] != dimension)
        job_fail(job, "%s: error: inv_metric must have %zu %s, as the model has so many dimensions",
                 path, dimension, is_dense ? "rows and columns" : "elements");
    metric diagonal = metric_new(job, dimension, 0);
    double *rows = vectors_new(job, is_dense ? dimension : 0, diagonal.stride);
    bool is_valid = true;
    for (size_t i = 0; i < dimension; i++) {
        diagonal.scales[i] = sqrt(given.reals[is_dense ? i * dimension + i : i]);
        is_valid &= diagonal.scales[i] > 0 && isfinite(diagonal.scales[i]);
    }
    for (size_t i = 0; is_dense && i < dimension; i++)
        for (size_t j = 0; j < dimension; j++) {
            double entry = rows[i * diagonal.stride + j] = given.reals[i * dimension + j];
            is_valid &= fabs(entry - given.reals[j * dimension + i]) <=
                        1e-5 * diagonal.scales[i] * diagonal.scales[j];
        }
    const metric *made = !is_valid               ? NULL
                         : is_dense && dimension ? metric_of_covariance(job, rows, dimension)
                                                 : JOB_KEEP(job, diagonal);
    if (!made)
        job_fail(job, "%s: error: inv_metric must be %s", path,
                 is_dense ? "symmetric and positive definite" : "positive and finite");
    return made;
}

static void read_setup(job *job, mc_model *model, const mc_setup *setup,
                       sampling_options *sampling) {
    given_start *starts = JOB_ARRAY(job, given_start, (size_t)sampling->chains);
    for (int c = 0; c < sampling->chains; c++) {
        const mc_start *given = &setup->starts[c];
        read_initial(job, model, given->init_path, sampling);
        starts[c].initial = given->init_path ? sampling->initial : NULL;
        starts[c].radius = given->radius;
        if (given->metric_path)
            starts[c].metric =
                read_metric(job, given->metric_path, setup->is_dense, model->model->dimension);
    }
    sampling->sampler = setup->adapts == MC_ADAPT_ALL ? SAMPLER_AUTO : SAMPLER_NUTS;
    sampling->setup = JOB_KEEP(job, (sampling_setup){starts, setup->adapts, setup->is_dense,
                                                     setup->first_step, setup->least_accept});
}

sampling_options options_for_sampling(job *job, mc_model *model, const mc_fit_options *options) {
    sampling_options sampling = sampling_defaults();
    sampling.sampler = chosen("sampler", options->sampler);
    if (sampler_of(&sampling)->moves == MOVES_BY_SWEEP && model->options.shard)
        job_fail(job, "error: --sampler gibbs needs every row, so it cannot take --shard");
    sampling.steps = options->steps;
    sampling.proposal = chosen("proposal", options->proposal);
    sampling.avoids_blocks = chosen("blocks", options->blocks) == 1;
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
    sampling.save_lp = options->save_lp;
    sampling.interval = options->interval;
    sampling.checkpoint_seconds = options->checkpoint_seconds;
    read_initial(job, model, options->init_path, &sampling);
    if (options->setup)
        read_setup(job, model, options->setup, &sampling);
    sampling.keep = saved_flags(job, model->model, options);
    sampling.stop = model->session.stop;
    return sampling;
}
