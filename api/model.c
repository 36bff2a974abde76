#include "api/model.h"

#include "api/language.h"
#include "base/clock.h"
#include "compiler/shards/shards.h"
#include "runtime/data/frame_pack.h"
#include "runtime/printable.h"
#include "runtime/table.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

typedef struct {
    mc_model *model;
    unsigned flags;
    const char *result;
} showing;

/* Each is in the order of the enum that it stands for. */
static const char *const engines[] = {"auto", "evaluator", "native", NULL};
static const char *const date_orders[] = {"dmy", "mdy", "ymd", NULL};
static const char *const empty_row_meanings[] = {"skip", "blank", NULL};
static const char *const totals_meanings[] = {"skip", "keep", NULL};

const char *mc_model_options_fault(const mc_model_options *options) {
    if (!options->path && !options->text)
        return "no model was given";
    const char *ending = options->text ? NULL : strrchr(options->path, '.');
    if (ending && (strcasecmp(ending, ".csv") == 0 || strcasecmp(ending, ".json") == 0))
        return "the model comes first, and then its data";
    if (call_choice(options->language, language_names) < 0)
        return "the language is stan or model";
    if (call_choice(options->engine, engines) < 0)
        return "--engine takes auto, evaluator or native";
    if (call_choice(options->decimal, call_decimal_marks) < 0)
        return "--decimal takes point or comma";
    if (call_choice(options->dates, date_orders) < 0)
        return "--dates takes dmy, mdy or ymd";
    if (call_choice(options->empty_rows, empty_row_meanings) < 0)
        return "--empty-rows takes skip or blank";
    if (call_choice(options->totals, totals_meanings) < 0)
        return "--totals takes skip or keep";
    if (options->by && options->shard)
        return "--by spreads whole groups over the ranks, so it takes no --shard";
    if (options->by && (!*options->by || options->use != MC_USE_FIT))
        return "--by takes the name of a column, and serves only to fit";
    return NULL;
}

static const char *own_string(job *job, const char *string) {
    return string ? job_format(job, "%s", string) : NULL;
}

static const char *const *own_list(job *job, const char *const *list) {
    size_t length = call_list_length(list);
    const char **copy = JOB_ARRAY(job, const char *, length + 1);
    for (size_t i = 0; i < length; i++)
        copy[i] = own_string(job, list[i]);
    return copy;
}

static const source *const *pack_frames(job *job, const mc_model_options *options) {
    const source **frames = JOB_ARRAY(job, const source *, options->data_count);
    for (size_t i = 0; i < options->data_count; i++)
        frames[i] = frame_pack(job, &options->data[i]);
    return frames;
}

static void keep_inputs(mc_model *model, const source *const *sources, size_t count) {
    job *job = model->session.job;
    const data_options *data = &model->compile->data;
    model->inputs = document_new(job);
    document_put_string(job, model->inputs, "model",
                        folder_add_model(job, &model->copies, sources, count));
    json_object *places = document_put_array(job, model->inputs, "data");
    for (size_t i = 0; i < data->path_count; i++)
        document_put_string(job, places, NULL,
                            folder_add_data(job, &model->copies, data->paths[i], data->opened[i]));
    for (size_t i = 0; i < data->frame_count; i++)
        document_put_string(job, places, NULL,
                            folder_add_frame(job, &model->copies, data->frames[i]));
    document_put_strings(job, model->inputs, "set", data->assignments, data->assignment_count);
    document_put_bool(job, model->inputs, "drop_missing", data->drop_missing);
    document_put_string(job, model->inputs, "decimal", model->options.decimal);
    document_put_string(job, model->inputs, "dates", model->options.dates);
    document_put_string(job, model->inputs, "empty_rows", model->options.empty_rows);
    document_put_string(job, model->inputs, "totals", model->options.totals);
    document_put_string(job, model->inputs, "by", model->options.by);
    document_put_bool(job, model->inputs, "shard", model->options.shard);
    if (model->options.use == MC_USE_SIMULATE)
        document_put_bool(job, model->inputs, "simulated", true);
    document_put_count(job, model->inputs, "seed", model->options.seed);
}

static void compile_whole(mc_model *model, job *job) {
    model->compiled = compile_model(job, model->compile);
    model->model = compiled_as_model(model->compiled);
    compiled_choose_engine(model->compiled, call_choice(model->options.engine, engines) - 1);
}

mc_model *model_of_group(job *job, const mc_model *whole, size_t group, uint64_t seed) {
    double start = clock_seconds();
    compile_options *compile = job_copy(job, whole->compile, 1, sizeof *compile);
    compile->group = group;
    compile->seed = seed;
    mc_model *model = JOB_NEW(job, mc_model);
    *model = (mc_model){.session = {.job = job, .stop = whole->session.stop},
                        .options = {.path = whole->options.path, .engine = whole->options.engine},
                        .name = whole->name,
                        .compile = compile};
    compile_whole(model, job);
    model->prepare_seconds = clock_seconds() - start;
    return model;
}

static bool is_serving(const mc_model *model) {
    return model->options.shard && team_rank(model->options.team) > 0;
}

static uint64_t hash_file(job *job, FILE *file, uint64_t hash) {
    enum { PIECE_BYTES = 1 << 20 };
    char *piece = JOB_BLOCK(job, char, PIECE_BYTES);
    off_t done = 0;
    for (ssize_t size; (size = pread(fileno(file), piece, PIECE_BYTES, done)) > 0; done += size)
        hash = XXH3_64bits_withSeed(piece, (size_t)size, hash);
    job_block_free(job, piece);
    return hash;
}

/* One path may name a stale copy on another machine, and the results would still merge. */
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
        own = hash_file(job, data->opened[i], own);
    for (size_t i = 0; i < data->frame_count; i++)
        own = XXH3_64bits_withSeed(data->frames[i]->text, data->frames[i]->length, own);
    uint64_t leaders = own;
    team_share(team, 0, &leaders, sizeof leaders);
    const char *stray =
        team_first_text(job, team, own == leaders ? NULL : job_format(job, "%zu", team_rank(team)));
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
    if (options->use == MC_USE_FIT || options->use == MC_USE_SIMULATE)
        keep_inputs(model, sources, count);
    model_warn_of_engine(model);
}

data_options model_data_options(job *job, const mc_model_options *options) {
    return (data_options){.paths = own_list(job, options->data_paths),
                          .path_count = call_list_length(options->data_paths),
                          .opened = JOB_ARRAY(job, FILE *, call_list_length(options->data_paths)),
                          .frames = pack_frames(job, options),
                          .frame_count = options->data_count,
                          .assignments = own_list(job, options->assignments),
                          .assignment_count = call_list_length(options->assignments),
                          .drop_missing = options->drop_missing,
                          .shard = options->shard ? team_rank(options->team) : 0,
                          .shard_count = options->shard ? team_size(options->team) : 0,
                          .show_reading = options->listener.show_reading,
                          .reading_context = options->listener.context,
                          .decimal = call_choice(options->decimal, call_decimal_marks),
                          .dates = call_choice(options->dates, date_orders),
                          .empty_rows = call_choice(options->empty_rows, empty_row_meanings),
                          .totals = call_choice(options->totals, totals_meanings)};
}

static void open_model(void *argument) {
    mc_model *model = argument;
    job *job = model->session.job;
    mc_model_options *options = &model->options;
    double start = clock_seconds();
    if (mc_model_options_fault(options))
        job_fail(job, "error: %s", mc_model_options_fault(options));
    options->engine = own_string(job, options->engine ? options->engine : engines[ENGINE_AUTO]);
    options->path = own_string(job, options->path ? options->path : "model");
    options->data_paths = own_list(job, options->data_paths);
    options->assignments = own_list(job, options->assignments);
    options->skipped_passes = own_string(job, options->skipped_passes);
    options->by = own_string(job, options->by);
    team_share(options->team, 0, &options->seed, sizeof options->seed);
    options->dumped_pass = own_string(job, options->dumped_pass);
    const char *file = basename(options->path), *dot = strrchr(file, '.');
    model->name = job_string(job, file, dot && dot > file ? (size_t)(dot - file) : strlen(file));

    source *text = job_copy(job, language_read_model(job, options), 1, sizeof *text);
    text->fence = model->fence = own_string(job, model->fence);
    compile_options *compile = JOB_NEW(job, compile_options);
    *compile = (compile_options){
        .source = text,
        .data = model_data_options(job, options),
        .seed = options->seed,
        .skipped_passes = options->skipped_passes,
        .dumped_pass = options->dumped_pass,
        .stop = model->session.stop,
        .is_objective = options->use == MC_USE_MODE || options->use == MC_USE_LIKELIHOOD,
        .omits_priors = options->use == MC_USE_LIKELIHOOD,
        .is_for_simulation = options->use == MC_USE_SIMULATE,
        .needs_output = options->use != MC_USE_DENSITY,
    };
    bool has_data =
        compile->data.path_count || options->data_count || compile->data.assignment_count;
    if (options->use == MC_USE_CHECK && !has_data && compile_check_only(job, compile->source))
        return;
    prepare(model, compile);
    model->prepare_seconds = clock_seconds() - start;
}

mc_model *mc_model_open(const mc_model_options *options, mc_failure **error) {
    return model_open_within(options, NULL, error);
}

mc_model *model_open_within(const mc_model_options *options, const char *fence,
                            mc_failure **error) {
    mc_model *model = call_new_handle(sizeof *model, options->listener, error);
    if (!model)
        return NULL;
    model->options = *options;
    model->fence = fence;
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

void mc_model_interrupt(mc_model *model) {
    *model->session.stop = true;
}

static const char *role_name(const model_variable *variable) {
    if (variable->role == ROLE_PARAMETER)
        return variable->is_integer ? "discrete parameter" : "parameter";
    return variable->role == ROLE_DERIVED ? "derived" : "generated";
}

static const char *describe_as_json(job *job, const mc_model *model, unsigned flags) {
    json_object *document = document_new(job);
    document_put_string(job, document, "model", model->name);
    document_put_bool(job, document, "sizes_checked", model->compiled != NULL);
    if (!model->compiled)
        return document_text(job, document);
    document_put_count(job, document, "dimension", model->model->dimension);
    const char *const *updates = compiled_updates(job, model->compiled, !(flags & MC_SHOW_UPDATES));
    json_object *parameters = document_put_array(job, document, "parameters");
    json_object *quantities = document_put_array(job, document, "quantities");
    for (size_t v = 0; v < model->model->variable_count; v++) {
        const model_variable *variable = &model->model->variables[v];
        bool is_parameter = variable->role == ROLE_PARAMETER;
        json_object *entry = document_put_object(job, is_parameter ? parameters : quantities, NULL);
        document_put_string(job, entry, "name", variable->name);
        document_put_string(job, entry, "role", role_name(variable));
        json_object *extents = document_put_array(job, entry, "shape");
        for (int d = 0; d < variable->shape.rank; d++)
            document_put_count(job, extents, NULL, variable->shape.extents[d]);
        document_put_count(job, entry, "size", shape_size(&variable->shape));
        if (is_parameter) {
            document_put_string(job, entry, "support", variable->support);
            document_put_string(job, entry, "gibbs", updates[v]);
        }
    }
    json_object *findings = document_put_array(job, document, "findings");
    const pass_session *passes = compiled_passes(model->compiled);
    for (size_t i = 0; i < passes->findings.count; i++) {
        const finding *found = &passes->findings.items[i];
        json_object *entry = document_put_object(job, findings, NULL);
        if (found->where.source)
            document_put_count(job, entry, "line", (uint64_t)span_line(found->where));
        document_put_string(job, entry, "text", found->text);
    }
    return document_text(job, document);
}

static const char *size_text(job *job, const shape *shape) {
    text size = {0};
    for (int d = 0; d < shape->rank; d++)
        text_append(job, &size, "%s%s", d ? " x " : "", printable_count(job, shape->extents[d]));
    return shape->rank ? size.characters : "scalar";
}

static const char *describe_as_text(job *job, const mc_model *model, unsigned flags) {
    const char *path = printable_line(job, model->options.path);
    if (!model->compiled)
        return job_format(job,
                          "%s: the syntax and types are right. Sizes were not checked, because no "
                          "data were given.",
                          path);
    const char *const *updates = compiled_updates(job, model->compiled, !(flags & MC_SHOW_UPDATES));
    bool has_updates = false;
    for (size_t v = 0; v < model->model->variable_count; v++)
        has_updates |= updates[v] != NULL;
    table table = {.column_count = 4 + has_updates, .left_count = 4 + has_updates};
    table_add_row(job, &table, (const char *[]){"name", "role", "size", "support", "gibbs update"});
    for (size_t v = 0; v < model->model->variable_count; v++) {
        const model_variable *variable = &model->model->variables[v];
        table_add_row(job, &table,
                      (const char *[]){variable->name, role_name(variable),
                                       size_text(job, &variable->shape),
                                       variable->support ? variable->support : "",
                                       updates[v] ? updates[v] : ""});
    }
    text out = {0};
    table_write(job, &table, &out);
    text_append(job, &out, "\n");
    const pass_session *passes = compiled_passes(model->compiled);
    for (size_t i = 0; i < passes->findings.count; i++) {
        const finding *found = &passes->findings.items[i];
        if (found->where.source)
            text_append(job, &out, "line %d: ", span_line(found->where));
        text_append(job, &out, "%s\n", printable_line(job, found->text));
    }
    if (!has_updates && model->model->dimension + model->model->discrete_count > 0)
        text_append(job, &out, "Add --updates to list the Gibbs updates, which takes a while.\n");
    text_append(job, &out, "%s: no errors; %s to sample.", path,
                printable_amount(job, model->model->dimension, "dimension"));
    return out.characters;
}

static void describe(void *argument) {
    showing *call = argument;
    call->result = (call->flags & MC_SHOW_JSON ? describe_as_json : describe_as_text)(
        call->model->session.job, call->model, call->flags);
}

const char *mc_model_describe(mc_model *model, unsigned flags, mc_failure **error) {
    showing call = {model, flags, NULL};
    return call_run_interruptibly(&model->session, describe, &call, error) ? call.result : NULL;
}

static void emit(void *argument) {
    showing *call = argument;
    const mc_model *model = call->model;
    job *job = model->session.job;
    model_require_compiled(job, model);
    bool is_ir = model->options.dumped_pass != NULL;
    call->result = is_ir ? text_string(&compiled_passes(model->compiled)->dump)
                         : compiled_c(job, model->compiled);
    if (call->flags & MC_SHOW_JSON) {
        json_object *document = document_new(job);
        document_put_string(job, document, is_ir ? "ir" : "c", call->result);
        call->result = document_text(job, document);
    }
}

const char *mc_model_emit(mc_model *model, unsigned flags, mc_failure **error) {
    showing call = {model, flags, NULL};
    return call_run(&model->session, emit, &call, error) ? call.result : NULL;
}
