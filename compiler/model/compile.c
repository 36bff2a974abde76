#include "compiler/model/compile.h"

#include "base/path.h"
#include "compiler/forms/loo/refit.h"
#include "compiler/ir/cost.h"
#include "compiler/model/classify.h"
#include "compiler/model/compiled.h"
#include "compiler/model/explain.h"
#include "compiler/model/variants.h"
#include "compiler/model/workspace.h"
#include "runtime/data/groups.h"

double compiled_gradient_cost(const compiled_model *compiled) {
    const ir_program *program = compiled->optimised;
    const ir_function *derivative = program->entries.items[compiled->plain->density].derivative;
    return derivative ? ir_function_cost(program, derivative) : 0;
}

static void note_solver(void *has_solver, ir_node *node) {
    *(bool *)has_solver |= node->op == IR_ADJOINT && node->detail.kernel->kind != KERNEL_PLAIN;
}

static bool has_solver(const compiled_model *compiled) {
    const ir_entry *density = &compiled->optimised->entries.items[compiled->plain->density];
    bool found = false;
    if (density->derivative)
        ir_walk(density->derivative->body, note_solver, &found);
    return found;
}

bool compile_check_only(job *job, const source *source) {
    return check_program(check_new(job), source)->blocks[BLOCK_DATA].count > 0;
}

const compile_batch *compile_split(job *job, const compile_options *options, const char *column) {
    checker *checker = check_new(job);
    const ast_program *program = check_program(checker, options->source);
    request_list requests =
        lower_requests(job, &(lower_options){.checker = checker, .program = program});
    data_files *files = data_open(job, &options->data);
    compile_batch batch = {groups_split(job, files, requests.items, requests.count, column),
                           native_ledger_new(job), program};
    return JOB_KEEP(job, batch);
}

compile_batch compiled_as_batch(job *job, const compiled_model *compiled) {
    return (compile_batch){NULL, native_ledger_new(job), compiled->program};
}

compiled_model *compile_model(job *job, const compile_options *options) {
    compiled_model *compiled = JOB_NEW(job, compiled_model);
    compiled->job = job;
    compiled->shortages = JOB_NEW(job, atomic_uint);
    checker *checker = check_new(job);
    const compile_batch *batch = options->batch;
    compiled->program = batch ? check_program_again(checker, batch->program)
                              : check_program(checker, options->source);
    lower_options lowering = {
        .checker = checker,
        .program = compiled->program,
        .seed = options->seed,
        .needs_output = options->needs_output,
        .is_sharded = options->data.shard_count > 0,
        .is_follower = options->data.shard > 0,
        .is_objective = options->is_objective || options->data.shard > 0,
        .keeps_jacobian = options->keeps_jacobian,
        .drops_constants = options->drops_constants,
        .takes_values = options->takes_values,
        .omits_priors = options->omits_priors,
        .has_row_major_tuples = options->has_row_major_tuples,
        .is_for_simulation = options->is_for_simulation,
    };
    compiled->ledger = batch ? batch->ledger : NULL;
    lowering.simulated = options->simulated;
    if (!options->simulated && !options->refit)
        lowering.files = batch ? groups_files(job, batch->groups, options->group)
                               : data_open(job, &options->data);
    const lowered *plain = compiled->plain = options->refit
                                                 ? refit_lower(job, &lowering, options->refit)
                                                 : lower_program(job, &lowering);
    compiled->passes.skipped = options->skipped_passes;
    compiled->passes.takes_few_as_many = options->takes_few_as_many;
    compiled->passes.skips_rows = options->refit != NULL;
    compiled->passes.dumped = options->dumped_pass;
    compiled->optimised = passes_run(job, &plain->program, &compiled->passes);
    if (compiled->passes.data_is_invalid && !options->is_for_simulation)
        explain_invalid_data(job, plain, compiled->optimised, options->needs_output);
    compiled->engine = engine_new(job, compiled->optimised);
    engine_set_interrupt(compiled->engine, compiled->stop = options->stop);
    compiled->model = (model){
        .name = path_stem(job, options->source->path),
        .dimension = plain->dimension,
        .discrete_count = plain->discrete_count,
        .output_count = plain->output_count,
        .variables = plain->variables.items,
        .variable_count = plain->variables.count,
        .terms = plain->terms.items,
        .term_count = plain->terms.count,
        .gradient_cost = compiled_gradient_cost(compiled),
        .has_solver = has_solver(compiled),
        .classify = classify_elements,
        .find_latent_form = lowering.is_sharded ? NULL : variants_find_latent_form,
        .find_rowwise_form = lowering.is_sharded ? NULL : variants_find_rowwise_form,
        .find_conditionals = variants_find_conditionals,
        .find_jacobian = variants_find_jacobian,
        .sum_out = variants_sum_out,
        .sum_out_by_size = variants_sum_out_by_size,
        .find_prior_sampler = variants_find_prior_sampler,
        .find_symmetries = lowering.is_sharded ? NULL : variants_find_symmetries,
    };
    workspace_install(&compiled->model, options->needs_output);
    return compiled;
}

void compiled_lead_shards(compiled_model *compiled, const mc_team *team) {
    compiled->model.takes_turns = true;
    compiled->model.hessian_product = NULL;
    compiled->shards = shards_lead(compiled->job, team, compiled->model.dimension);
}

const model *compiled_as_model(const compiled_model *compiled) {
    return &compiled->model;
}

original_model compiled_original(const compiled_model *compiled) {
    return (original_model){compiled->plain, compiled->passes.skipped, compiled->engine_choice,
                            compiled->shortages, false};
}

void compiled_start_native(compiled_model *compiled) {
    compiled->wants_native = true;
    engine_start_native(compiled->engine);
}

void compiled_choose_engine(compiled_model *compiled, engine_choice choice) {
    compiled->engine_choice = choice;
    compiled->may_look_up = compiled->may_build = choice == ENGINE_AUTO;
    if (choice == ENGINE_NATIVE) {
        compiled_start_native(compiled);
        engine_await_native(compiled->engine);
    }
}

const char *compiled_engine_problem(compiled_model *compiled) {
    return compiled->wants_native ? native_problem(engine_native(compiled->engine)) : NULL;
}

typedef struct {
    const lowered *plain;
    data_files *values;
    bool requires_all;
    double *position;
    int64_t *discrete;
} unconstraining;

static void unconstrain(void *argument) {
    unconstraining *u = argument;
    lower_unconstrain(u->plain, u->values, u->requires_all, u->position, u->discrete);
}

void compiled_unconstrain(job *job, compiled_model *compiled, data_files *values, bool requires_all,
                          double *position, int64_t *discrete) {
    unconstraining u = {compiled->plain, values, requires_all, position, discrete};
    if (!job_run(compiled->job, unconstrain, &u))
        job_fail(job, "%s", job_error(compiled->job));
}

const char *compiled_c(job *job, const compiled_model *compiled) {
    return engine_emit(job, compiled->engine);
}

const pass_session *compiled_passes(const compiled_model *compiled) {
    return &compiled->passes;
}

const source *const *compiled_sources(const compiled_model *compiled, size_t *count) {
    *count = compiled->program->sources.count;
    return compiled->program->sources.items;
}
