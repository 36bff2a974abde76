#include "interfaces/api/model.h"

#include "base/clock.h"
#include "base/path.h"
#include "compiler/forms/shards/shards.h"
#include "interfaces/api/inputs.h"
#include "interfaces/api/language.h"
#include "interfaces/api/option_table.h"
#include "interfaces/api/settings.h"
#include "runtime/data/extract.h"
#include "runtime/data/spellings.h"
#include "runtime/fit/manifest.h"

#include <xxhash.h>

const char *mc_model_options_fault(const mc_model_options *options) {
    if (!options->path && !options->text)
        return "no model was given";
    if (!options->text &&
        (path_has_ending(options->path, ".csv") || path_has_ending(options->path, ".json")))
        return "the model comes first, and then its data";
    if (option_part_fault("model", options))
        return option_part_fault("model", options);
    if (options->by && options->shard)
        return "--by spreads whole groups over the ranks, so it takes no --shard";
    if (options->by && (!*options->by || options->use != MC_USE_FIT))
        return "--by takes the name of a column, and serves only to fit";
    if (options->marginal && options->use == MC_USE_LIKELIHOOD)
        return "--marginal needs the priors of the latent values, so it takes no --likelihood";
    if (options->marginal && options->use != MC_USE_MODE)
        return "--marginal serves only to optimise";
    return mc_data_options_fault(&options->data);
}

static const char *own_string(job *job, const char *string) {
    return string ? job_format(job, "%s", string) : NULL;
}

static void keep_data(mc_model *model) {
    job *job = model->session.job;
    const data_options *data = &model->compile->data;
    json_object *places = document_put_array(job, model->inputs, "data");
    json_object *extracts = document_put_array(job, model->inputs, "extracts");
    extract_carry(job, data->uses, data->path_count + data->frame_count, model->options.carry);
    for (size_t i = 0; i < data->path_count + data->frame_count; i++) {
        const source *frame = i < data->path_count ? NULL : data->frames[i - data->path_count];
        FILE *extract = extract_make(job, data->uses[i]);
        const char *place = frame && !extract
                                ? folder_add_frame(job, &model->copies, frame)
                                : folder_add_data(job, &model->copies,
                                                  frame ? frame->path : extract_name(data->uses[i]),
                                                  extract ? extract : data->opened[i]);
        document_put_string(job, places, NULL, place);
        document_put_bool(job, extracts, NULL, extract != NULL);
    }
}

/* A model from a fit's folder has its copies already. */
static bool keeps_inputs(const mc_model *model) {
    return !model->fence &&
           (model->options.use == MC_USE_FIT || model->options.use == MC_USE_SIMULATE);
}

static void keep_inputs(mc_model *model, const source *const *sources, size_t count) {
    job *job = model->session.job;
    const data_options *data = &model->compile->data;
    if (!keeps_inputs(model))
        return;
    model->inputs = document_new(job);
    name_list places = {0};
    document_put_string(job, model->inputs, "model",
                        folder_add_model(job, &model->copies, sources, count, &places));
    if (places.count)
        document_put_strings(job, model->inputs, "include_paths", places.items, places.count);
    for (size_t i = model->options.text != NULL; i < (model->options.included ? 1 : count); i++)
        privacy_add(job, &model->privacy, sources[i]->path);
    for (size_t i = 0; i < data->path_count; i++)
        privacy_add(job, &model->privacy, data->paths[i]);
    keep_data(model);
    settings_record_part(job, model->inputs, "data", &model->options.data);
    spellings_record(job, model->inputs, data->spellings);
    settings_record_part(job, model->inputs, "model", &model->options);
    if (model->options.use == MC_USE_SIMULATE)
        document_put_bool(job, model->inputs, "simulated", true);
    document_put_bool(job, model->inputs, "stan_order", true);
    document_put_count(job, model->inputs, "seed", model->options.seed);
}

static void compile_whole(mc_model *model, job *job) {
    model->compiled = compile_model(job, model->compile);
    model->model = compiled_as_model(model->compiled);
    compiled_choose_engine(model->compiled, option_choice("engine", model->options.engine) - 1);
}

mc_model *model_variant(job *job, const mc_model *whole, const compile_options *compile) {
    double start = clock_seconds();
    mc_model *model = JOB_NEW(job, mc_model);
    *model = (mc_model){.session = {.job = job, .stop = whole->session.stop},
                        .options = {.path = whole->options.path, .engine = whole->options.engine},
                        .name = whole->name,
                        .compile = job_copy(job, compile, 1, sizeof *compile)};
    compile_whole(model, job);
    model->prepare_seconds = clock_seconds() - start;
    return model;
}

static bool is_serving(const mc_model *model) {
    return model->options.shard && comm_rank(model->options.team) > 0;
}

/* The same path may name a stale copy on another machine, whose results would be merged
 * unnoticed. */
static void compare_ranks_inputs(const mc_model *model, const source *const *sources,
                                 size_t count) {
    job *job = model->session.job;
    const mc_team *team = model->options.team;
    const data_options *data = &model->compile->data;
    if (!team)
        return;
    uint64_t own = XXH3_64bits(MCMCC_VERSION, sizeof MCMCC_VERSION);
    for (size_t i = 0; i < count; i++)
        own = XXH3_64bits_withSeed(sources[i]->text, sources[i]->length, own);
    for (size_t i = 0; i < data->path_count; i++)
        own = manifest_hash(job, data->opened[i], own);
    for (size_t i = 0; i < data->frame_count; i++)
        own = XXH3_64bits_withSeed(data->frames[i]->text, data->frames[i]->length, own);
    uint64_t leaders = own;
    comm_broadcast(team, 0, &leaders, sizeof leaders);
    const char *stray =
        comm_first_text(job, team, own == leaders ? NULL : job_format(job, "%zu", comm_rank(team)));
    if (stray)
        job_fail(job, "error: ranks 0 and %s have different copies of the model, the data or mcmcc",
                 stray);
}

static void prepare(mc_model *model, compile_options *compile) {
    job *job = model->session.job;
    const mc_model_options *options = &model->options;
    model->compile = compile;
    if (options->by) {
        compile->batch = compile_split(job, compile, options->by);
        const ast_program *program = compile->batch->program;
        compare_ranks_inputs(model, program->sources.items, program->sources.count);
        keep_inputs(model, program->sources.items, program->sources.count);
        return;
    }
    compile_whole(model, job);
    size_t count;
    const source *const *sources = compiled_sources(model->compiled, &count);
    compare_ranks_inputs(model, sources, count);
    if (is_serving(model)) {
        shards_serve(job, options->team, model->model);
        return;
    }
    if (options->shard && options->team)
        compiled_lead_shards(model->compiled, options->team);
    keep_inputs(model, sources, count);
    model_warn_of_engine(model);
}

static const include_search *copy_search(job *job, const include_search *search) {
    name_list folders = {0};
    for (const char *const *folder = search->folders; *folder; folder++)
        text_push(job, &folders, "%s", *folder);
    LIST_PUSH(job, folders, NULL);
    return JOB_KEEP(job, (include_search){.folders = folders.items});
}

static void open_model(void *argument) {
    mc_model *model = argument;
    job *job = model->session.job;
    mc_model_options *options = &model->options;
    double start = clock_seconds();
    if (mc_model_options_fault(options))
        job_fail(job, "error: %s", mc_model_options_fault(options));
    options->engine = own_string(job, options->engine ? options->engine : "auto");
    options->path = own_string(job, options->path ? options->path : "model");
    options->skipped_passes = own_string(job, options->skipped_passes);
    options->by = own_string(job, options->by);
    comm_broadcast(options->team, 0, &options->seed, sizeof options->seed);
    options->dumped_pass = own_string(job, options->dumped_pass);
    model->name = path_stem(job, options->path);

    source *text = job_copy(job, language_read_model(job, options), 1, sizeof *text);
    text->fence = model->fence = own_string(job, model->fence);
    if (model->saved && model->saved->search)
        text->search = copy_search(job, model->saved->search);
    compile_options *compile = JOB_NEW(job, compile_options);
    *compile = (compile_options){
        .source = text,
        .data = inputs_read_options(job, &options->data, options->listener),
        .seed = options->seed,
        .skipped_passes = options->skipped_passes,
        .dumped_pass = options->dumped_pass,
        .stop = model->session.stop,
        .is_objective = options->use == MC_USE_MODE || options->use == MC_USE_LIKELIHOOD,
        .keeps_jacobian = options->marginal || options->keeps_jacobian,
        .drops_constants = options->drops_constants,
        .takes_values = options->use == MC_USE_GENERATE,
        .omits_priors = options->use == MC_USE_LIKELIHOOD,
        .is_for_simulation = options->use == MC_USE_SIMULATE,
        .needs_output = options->use != MC_USE_DENSITY,
    };
    compile->data.spellings = JOB_NEW(job, data_spellings);
    if (model->saved) {
        compile->data.is_saved = true;
        compile->has_row_major_tuples = model->saved->has_row_major_tuples;
        compile->data.are_extracts = model->saved->are_extracts;
        compile->data.fitted = model->saved->spellings;
    }
    if (keeps_inputs(model))
        compile->data.uses =
            JOB_ARRAY(job, data_use *, compile->data.path_count + compile->data.frame_count);
    if (options->shard) {
        compile->data.shard = comm_rank(options->team);
        compile->data.shard_count = comm_size(options->team);
    }
    bool has_data =
        compile->data.path_count || compile->data.frame_count || compile->data.assignment_count;
    if (options->use == MC_USE_CHECK && !has_data && compile_check_only(job, compile->source))
        return;
    prepare(model, compile);
    model->prepare_seconds = clock_seconds() - start;
}

mc_model *mc_model_open(const mc_model_options *options, mc_failure **error) {
    return model_open_within(options, NULL, NULL, error);
}

mc_model *model_open_within(const mc_model_options *options, const char *fence,
                            const saved_reading *saved, mc_failure **error) {
    mc_model *model = call_new_handle(sizeof *model, options->listener, error);
    if (!model)
        return NULL;
    model->options = *options;
    model->fence = fence;
    model->saved = saved;
    if (call_run_interruptibly(&model->session, open_model, model, error) && !is_serving(model))
        return model;
    mc_model_free(model);
    return NULL;
}

void mc_model_free(mc_model *model) {
    if (model && atomic_fetch_sub(&model->fit_count, 1) == 0)
        job_free(model->session.job);
}

void model_require_compiled(job *job, const mc_model *model) {
    if (model->options.by)
        job_fail(job, "%s: error: a model of groups can only be fitted group by group",
                 model->options.path);
    if (!model->compiled)
        job_fail(job, "%s: error: code is made for a model and its data, but no data were given",
                 model->options.path);
}

void model_warn_of_engine(mc_model *model) {
    const char *problem = compiled_engine_problem(model->compiled);
    if (problem)
        job_warn(model->session.job, "warning: the slower evaluator did the work: %s", problem);
}

size_t mc_model_dimension(const mc_model *model) {
    return model->model ? model->model->dimension : 0;
}
