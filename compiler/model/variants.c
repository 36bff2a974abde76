#include "compiler/model/variants.h"

#include "compiler/forms/conditionals/conditionals.h"
#include "compiler/forms/latent/latent_block.h"
#include "compiler/forms/priors/starts.h"
#include "compiler/forms/rows/row_split.h"
#include "compiler/forms/symmetry/symmetry.h"
#include "compiler/ir/build.h"
#include "compiler/ir/cost.h"
#include "compiler/model/workspace.h"

/* A dense block, such as the innovations of a recurrence, takes steps out of all proportion. */
enum { MOST_OPERATIONS_QUICKLY_PLANNED = 100000, QUICK_STEPS_A_NODE = 64 };

/* A sweep that costs more takes seconds, and so a fit takes hours. */
#define MOST_OPERATIONS_A_SWEEP 1e9

/* A model like another, which runs a program of its own. */
static compiled_model *variant_of(job *job, const compiled_model *base, const lowered *plain,
                                  const ir_program *program) {
    compiled_model *made = JOB_NEW(job, compiled_model);
    made->model = base->model;
    made->model.dimension = plain->dimension;
    made->plain = plain;
    made->shortages = base->shortages;
    made->ledger = base->ledger;
    made->passes.skipped = base->passes.skipped;
    made->passes.takes_few_as_many = base->passes.takes_few_as_many;
    made->passes.skips_rows = base->passes.skips_rows;
    made->optimised = passes_run(job, program, &made->passes);
    made->engine = engine_new(job, made->optimised);
    engine_set_interrupt(made->engine, made->stop = base->stop);
    made->model.gradient_cost = compiled_gradient_cost(made);
    compiled_choose_engine(made, base->engine_choice);
    return made;
}

static const model *sum_out(job *job, const model *model, bool by_size) {
    const compiled_model *compiled = (const compiled_model *)model;
    const lowered *plain = compiled->plain;
    const ir_entry *entries = plain->program.entries.items;
    const summing *summing = summing_find(job, entries[plain->density].function, by_size);
    if (!summing)
        return NULL;
    ir_program program = {0};
    for (size_t i = 0; i < plain->program.entries.count; i++) {
        ir_entry entry = entries[i];
        entry.function = i == plain->density ? summing->density : entry.function;
        LIST_PUSH(job, program.entries, entry);
    }
    LIST_PUSH(job, program.entries, (ir_entry){.function = summing->table});
    compiled_model *summed = variant_of(job, compiled, plain, &program);
    summed->summing = summing;
    summed->unsummed = compiled;
    summed->model.discrete_count = 0;
    workspace_install_summed(&summed->model);
    return workspace_stops_on_trial(job, summed) ? NULL : &summed->model;
}

const model *variants_sum_out(job *job, const model *model) {
    return sum_out(job, model, false);
}

const model *variants_sum_out_by_size(job *job, const model *model) {
    return sum_out(job, model, true);
}

static void lower_for_conditionals(void *argument) {
    plan_request *request = argument;
    request->model = lower_constrained(request->model, request->forms, false);
}

static plan_request request_plan(job *job, const compiled_model *compiled,
                                 conditional_scope scope) {
    plan_request request = {compiled->plain,
                            JOB_ARRAY(job, state_form, compiled->model.variable_count),
                            .scope = scope};
    if (scope != CONDITIONALS_OF_DISCRETE &&
        !job_run(compiled->job, lower_for_conditionals, &request))
        job_fail(job, "%s", job_error(compiled->job));
    return request;
}

const conditionals *variants_find_conditionals(job *job, const model *base,
                                               conditional_scope scope) {
    const compiled_model *compiled = (const compiled_model *)base;
    plan_request request = request_plan(job, compiled, scope);
    const update_plan *plan = plan_updates(job, &request);
    if ((double)plan->whole_count * base->gradient_cost > MOST_OPERATIONS_A_SWEEP)
        job_fail(job,
                 "%s: error: each sweep would evaluate the whole density for each of %zu elements, "
                 "which would take too long\n%s",
                 base->name, plan->whole_count,
                 scope == CONDITIONALS_OF_DISCRETE
                     ? "Sum the discrete parameters out, with log_sum_exp or hmm_marginal."
                     : "Use the default sampler.");
    const model *whole = plan->whole_count ? base : NULL;
    if (whole && request.model != compiled->plain)
        whole = &variant_of(job, compiled, request.model, &request.model->program)->model;
    return conditionals_new(job, &request, plan, whole);
}

const char *const *compiled_updates(job *job, const compiled_model *compiled, bool only_if_quick) {
    const ir_program *plain = &compiled->plain->program;
    const ir_function *density = plain->entries.items[compiled->plain->density].function;
    if (only_if_quick && ir_function_cost(plain, density) > MOST_OPERATIONS_QUICKLY_PLANNED)
        return JOB_ARRAY(job, const char *, compiled->model.variable_count);
    plan_request request = request_plan(job, compiled, CONDITIONALS_IN_BLOCKS);
    request.steps_a_node = only_if_quick ? QUICK_STEPS_A_NODE : 0;
    const update_plan *plan = plan_updates(job, &request);
    return plan ? plan->descriptions : JOB_ARRAY(job, const char *, compiled->model.variable_count);
}

const latent_form *variants_find_latent_form(job *job, const model *model, const bool *is_hyper) {
    const compiled_model *compiled = (const compiled_model *)model;
    const ir_function *density = passes_shaped(compiled->optimised, compiled->plain->density);
    if (!density || compiled->plain->discrete_count || compiled->passes.data_is_invalid)
        return NULL;
    return latent_block_find(job, density, compiled->engine, is_hyper, model->dimension);
}

/* The rest has no output, and its few operations never repay a build. */
const rowwise_form *variants_find_rowwise_form(job *job, const model *model) {
    const compiled_model *compiled = (const compiled_model *)model;
    const ir_function *density = passes_shaped(compiled->optimised, compiled->plain->density),
                      *rest;
    if (!density || compiled->plain->discrete_count || compiled->passes.data_is_invalid)
        return NULL;
    rowwise_form *form = row_split_find(job, density, model->dimension, &rest);
    if (!form)
        return NULL;
    lowered *plain = job_copy(job, compiled->plain, 1, sizeof *plain);
    ir_entry *entries = plain->program.entries.items =
        job_copy(job, plain->program.entries.items, plain->program.entries.count, sizeof *entries);
    plain->dimension += form->input_count;
    for (size_t i = 0; i < plain->program.entries.count; i++)
        if (i == plain->density) {
            entries[i].function = rest;
        } else if (i == plain->output) {
            const ir_function *old = entries[i].function;
            ir_builder b = ir_begin_function(job, old->name, old->arguments, old->argument_count);
            entries[i].function = ir_end_function(&b);
        }
    compiled_model evaluated = {.model = *model,
                                .shortages = compiled->shortages,
                                .stop = compiled->stop,
                                .engine_choice = ENGINE_EVALUATOR};
    form->rest = &variant_of(job, &evaluated, plain, &plain->program)->model;
    return form;
}

typedef struct {
    const lowered *model;
    const bool *is_counted;
} jacobian_request;

static void lower_for_jacobian(void *argument) {
    jacobian_request *request = argument;
    request->model = lower_jacobian(request->model, request->is_counted);
}

const model *variants_find_jacobian(job *job, const model *model, const bool *is_counted) {
    const compiled_model *compiled = (const compiled_model *)model;
    compiled = compiled->unsummed ? compiled->unsummed : compiled;
    jacobian_request request = {compiled->plain, is_counted};
    if (!job_run(compiled->job, lower_for_jacobian, &request))
        job_fail(job, "%s", job_error(compiled->job));
    return &variant_of(job, compiled, request.model, &request.model->program)->model;
}

const model *variants_find_part(const model *model, program_part part) {
    const compiled_model *compiled = (const compiled_model *)model;
    const lowered *plain = lower_part(compiled->plain, part);
    return &variant_of(compiled->job, compiled, plain, &plain->program)->model;
}

const prior_sampler *variants_find_prior_sampler(job *job, const model *model) {
    return starts_find_sampler(job, compiled_original((const compiled_model *)model));
}

const symmetries *variants_find_symmetries(job *job, const model *model, const double *position) {
    const compiled_model *compiled = (const compiled_model *)model;
    compiled = compiled->unsummed ? compiled->unsummed : compiled;
    return symmetry_find(job, &(symmetry_request){compiled->job, compiled->plain, &compiled->model,
                                                  model->gradient_cost, position, workspace_mute});
}
