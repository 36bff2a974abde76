/* The compiler's side of runtime/model.h. */
#include "compiler/compile.h"

#include "base/clock.h"
#include "compiler/conditionals/conditionals.h"
#include "compiler/discrete/summing.h"
#include "compiler/explain.h"
#include "compiler/ir/cost.h"
#include "compiler/listing.h"
#include "compiler/native/native.h"
#include "compiler/shards/shards.h"
#include "runtime/data/groups.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Looking in the cache costs about as much as the first of these times. A build takes a tenth of a
 * second or more, on a core of its own, so a fit that has spent less than the second in the
 * evaluator is likely to end first. One call in so many is timed. */
enum { NANOSECONDS_BEFORE_LOOK_UP = 2 * 1000 * 1000, NANOSECONDS_BEFORE_BUILD = 40 * 1000 * 1000 };
enum { CALLS_PER_TIMING = 32 };

enum { MOST_OPERATIONS_QUICKLY_PLANNED = 100000 };

/* A sweep that costs more takes seconds, and so a fit takes hours. */
#define MOST_OPERATIONS_A_SWEEP 1e9

struct compiled_model {
    model model;
    job *job;
    const ast_program *program;
    const lowered *plain;
    const ir_program *optimised;
    engine *engine;
    pass_session passes;
    const atomic_bool *stop;
    /* How often a workspace, a variant's included, has lacked memory. A sampler may take one failed
     * call for a rejection, or have no way to hear of it, so every later call fails too. */
    atomic_uint *shortages;
    engine_choice engine_choice;
    const summing *summing;             /* NULL unless the discrete values are summed out. */
    atomic_bool may_look_up, may_build; /* What ENGINE_AUTO has yet to do. */
    atomic_bool wants_native;
    atomic_llong nanoseconds;
    shards *shards;       /* If set, other ranks hold the rest of the rows. */
    build_ledger *ledger; /* If set, it decides on a build, for many models at once. */
};

struct workspace {
    compiled_model *compiled;
    machine *machine;
    past_call last;
    size_t calls;
    job *explaining;
    explanation cause; /* Of the last call; it has no message until one is asked for. */
    listing *listing;
    unsigned shortages; /* As many as it has seen; it fails once there are more. */
    double *choices, drawn_log_probability; /* For summing_draw, and from it. */
};

static void workspace_free(workspace *work) {
    if (!work)
        return;
    if (work->explaining)
        job_free(work->explaining);
    listing_free(work->listing);
    machine_free(work->machine);
    free(work->last.position);
    free(work->last.discrete);
    free(work->choices);
    free(work);
}

void compiled_set_discrete(workspace *work, const int64_t *values) {
    if (work->compiled->plain->discrete_count)
        memcpy(work->last.discrete, values, work->compiled->plain->discrete_count * sizeof *values);
}

static workspace *workspace_new(const model *model) {
    workspace *work = calloc(1, sizeof *work);
    if (!work)
        return NULL;
    compiled_model *compiled = work->compiled = (compiled_model *)model;
    work->shortages = *compiled->shortages;
    work->machine = machine_new(compiled->engine);
    work->last = (past_call){
        .plain = compiled->plain,
        .optimised = compiled->optimised,
        .stop = compiled->stop,
        .position = calloc(1, model->dimension * sizeof(double) + JOB_BLOCK_SLACK),
        .discrete = calloc(1, compiled->plain->discrete_count * sizeof(int64_t) + JOB_BLOCK_SLACK),
    };
    if (compiled->summing)
        work->choices =
            calloc(1, summing_scratch_size(compiled->summing) * sizeof(double) + JOB_BLOCK_SLACK);
    if (!work->machine || !work->last.position || !work->last.discrete ||
        (compiled->summing && !work->choices)) {
        workspace_free(work);
        return NULL;
    }
    compiled_set_discrete(work, compiled->plain->discrete_start);
    return work;
}

static void set_threads(workspace *work, size_t count) {
    machine_set_threads(work->machine, count);
    if (work->compiled->shards)
        shards_set_threads(work->compiled->shards, count);
}

static void replay(void *argument) {
    workspace *work = argument;
    shards *shards = work->compiled->shards;
    if (shards && !work->last.failed && !work->last.wrote_output)
        work->cause.message = shards_explain(work->explaining, shards, work->last.position);
    if (!work->cause.message)
        work->cause = explain_call(work->explaining, &work->last);
}

static const char *explain(workspace *work) {
    if (work->cause.message)
        return work->cause.message;
    if (work->explaining)
        job_free(work->explaining);
    work->cause.status = RUN_FATAL;
    if (!(work->explaining = job_new()))
        return "error: out of memory";
    if (!job_run(work->explaining, replay, work))
        work->cause.message = job_error(work->explaining);
    return work->cause.message;
}

static void start_native(compiled_model *compiled) {
    compiled->wants_native = true;
    engine_start_native(compiled->engine);
}

static void note_time(compiled_model *compiled, long long nanoseconds) {
    long long total = atomic_fetch_add(&compiled->nanoseconds, nanoseconds) + nanoseconds;
    if (compiled->ledger && total > NANOSECONDS_BEFORE_LOOK_UP)
        engine_charge(compiled->engine, compiled->ledger, nanoseconds);
    else if (total > NANOSECONDS_BEFORE_BUILD && atomic_exchange(&compiled->may_build, false))
        start_native(compiled);
    else if (total > NANOSECONDS_BEFORE_LOOK_UP && atomic_exchange(&compiled->may_look_up, false))
        engine_try_cached_native(compiled->engine);
}

/* The first calls are all timed, since a slow model should not wait for many of them. The very
 * first is not, as it also grows the buffers. */
static size_t timing_weight(workspace *work) {
    size_t number = work->calls++;
    if (!atomic_load_explicit(&work->compiled->may_build, memory_order_relaxed) || number == 0)
        return 0;
    return number < CALLS_PER_TIMING ? 1 : number % CALLS_PER_TIMING ? 0 : CALLS_PER_TIMING;
}

static run_status run(workspace *work, const double *position, size_t function, bool differentiates,
                      void **arguments) {
    compiled_model *compiled = work->compiled;
    if (work->shortages != atomic_load_explicit(compiled->shortages, memory_order_relaxed)) {
        if (!work->cause.message || !machine_is_exhausted(work->machine))
            work->cause = (explanation){.status = RUN_FATAL, .message = "error: out of memory"};
        return RUN_FATAL;
    }
    if (compiled->model.dimension)
        memcpy(work->last.position, position, compiled->model.dimension * sizeof *position);
    arguments[LOWERED_POSITION] = work->last.position;
    arguments[LOWERED_DISCRETE] = work->last.discrete;
    long long weight = (long long)timing_weight(work), start = weight ? clock_nanoseconds() : 0;
    run_status status = differentiates ? machine_call_derivative(work->machine, function, arguments)
                                       : machine_call(work->machine, function, arguments);
    if (weight)
        note_time(compiled, weight * (clock_nanoseconds() - start));
    work->cause.message = NULL;
    work->last.failed = status == RUN_OK ? NULL : work->machine;
    if (status != RUN_FATAL)
        return status;
    /* The optimiser may have moved this failure in front of one that only rejects. */
    explain(work);
    if (work->cause.status == RUN_REJECT)
        return RUN_REJECT;
    *compiled->shortages += machine_is_exhausted(work->machine);
    return RUN_FATAL;
}

static run_status add_up(workspace *work, const double *position, double *sums, double *gradient) {
    size_t dimension = work->compiled->model.dimension;
    bool differentiates = gradient && dimension;
    if (differentiates)
        memset(gradient, 0, dimension * sizeof *gradient);
    sums[0] = sums[1] = 0;
    work->last.wrote_output = false;
    void *arguments[] = {NULL, NULL, &sums[0], &sums[1], gradient};
    shards *shards = work->compiled->shards;
    if (shards)
        shards_ask(shards, position, differentiates);
    run_status own = run(work, position, work->compiled->plain->density, differentiates, arguments);
    run_status others =
        shards ? shards_collect(shards, sums, differentiates ? gradient : NULL) : RUN_OK;
    return own == RUN_OK ? others : own;
}

run_status compiled_log_density(workspace *work, const double *position, double *lp,
                                double *lp_jacobian, double *gradient) {
    double sums[2];
    work->shortages = *work->compiled->shortages;
    run_status status = add_up(work, position, sums, gradient);
    *lp = sums[0];
    *lp_jacobian = sums[0] + sums[1];
    return status;
}

static run_status log_density(workspace *work, const double *position, double *lp,
                              double *gradient) {
    double sums[2];
    run_status status = add_up(work, position, sums, gradient);
    *lp = sums[0] + sums[1];
    return status;
}

static run_status write_output(workspace *work, const double *position, random_stream *random,
                               double *row) {
    work->last.wrote_output = true;
    work->last.random = *random;
    machine_set_random(work->machine, random);
    void *arguments[] = {NULL, NULL, row};
    return run(work, position, work->compiled->plain->output, false, arguments);
}

static const location_scale *list_location_scales(workspace *work, const double *position,
                                                  size_t *count) {
    memcpy(work->last.position, position, work->compiled->model.dimension * sizeof *position);
    const location_scale *terms = NULL;
    *work->compiled->shortages += !listing_run(&work->listing, &work->last, &terms, count);
    return terms;
}

static double gradient_cost(const compiled_model *compiled) {
    const ir_program *program = compiled->optimised;
    const ir_function *derivative = program->entries.items[compiled->plain->density].derivative;
    return derivative ? ir_function_cost(program, derivative) : 0;
}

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
    made->optimised = passes_run(job, program, &made->passes);
    made->engine = engine_new(job, made->optimised);
    engine_set_interrupt(made->engine, made->stop = base->stop);
    made->model.gradient_cost = gradient_cost(made);
    compiled_choose_engine(made, base->engine_choice);
    return made;
}

static run_status draw_and_write_output(workspace *work, const double *position,
                                        random_stream *random, double *row) {
    const compiled_model *compiled = work->compiled;
    work->last.wrote_output = false;
    void *arguments[] = {NULL, NULL, work->choices};
    if (run(work, position, compiled->plain->program.entries.count, false, arguments) != RUN_OK)
        return RUN_FATAL;
    work->drawn_log_probability =
        summing_draw(compiled->summing, work->choices, random, work->last.discrete);
    return write_output(work, position, random, row);
}

static double drawn_log_probability(const workspace *work) {
    return work->drawn_log_probability;
}

/* An index that some value puts out of range would stop the sum everywhere, even if a `reject`
 * keeps the model itself from ever using that value. */
static bool stops_on_trial(job *job, compiled_model *summed) {
    double *position = JOB_BLOCK(job, double, summed->model.dimension + 1);
    for (size_t i = 0; i < summed->model.dimension; i++)
        position[i] = LOWERED_ANY_POSITION;
    workspace *work = workspace_new(&summed->model);
    if (!work)
        job_fail(job, "error: out of memory");
    void *arguments[] = {position, work->last.discrete, work->choices};
    run_status status =
        machine_call(work->machine, summed->plain->program.entries.count, arguments);
    bool is_exhausted = machine_is_exhausted(work->machine);
    workspace_free(work);
    if (is_exhausted)
        job_fail(job, "error: out of memory");
    return status == RUN_FATAL;
}

static const model *sum_out(job *job, const model *model) {
    const compiled_model *compiled = (const compiled_model *)model;
    const lowered *plain = compiled->plain;
    const ir_entry *entries = plain->program.entries.items;
    const summing *summing = summing_find(job, entries[plain->density].function);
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
    summed->model.discrete_count = 0;
    summed->model.write_output = draw_and_write_output;
    summed->model.drawn_log_probability = drawn_log_probability;
    return stops_on_trial(job, summed) ? NULL : &summed->model;
}

static void lower_for_conditionals(void *argument) {
    plan_request *request = argument;
    request->model = lower_constrained(request->model, request->forms);
}

static plan_request request_plan(job *job, const compiled_model *compiled,
                                 conditional_scope scope) {
    plan_request request = {compiled->plain,
                            JOB_ARRAY(job, state_form, compiled->model.variable_count), scope};
    if (scope != CONDITIONALS_OF_DISCRETE &&
        !job_run(compiled->job, lower_for_conditionals, &request))
        job_fail(job, "%s", job_format(job, "%s", job_error(compiled->job)));
    return request;
}

static const conditionals *find_conditionals(job *job, const model *base, conditional_scope scope) {
    const compiled_model *compiled = (const compiled_model *)base;
    plan_request request = request_plan(job, compiled, scope);
    const plan *plan = plan_updates(job, &request);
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
    return plan_updates(job, &request)->descriptions;
}

static const char *name_of(job *job, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return job_string(job, name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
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
    return job_copy(job, &batch, 1, sizeof batch);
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
        .omits_priors = options->omits_priors,
        .is_for_simulation = options->is_for_simulation,
    };
    compiled->ledger = batch ? batch->ledger : NULL;
    lowering.files =
        batch ? groups_files(job, batch->groups, options->group) : data_open(job, &options->data);
    const lowered *plain = compiled->plain = lower_program(job, &lowering);
    compiled->passes.skipped = options->skipped_passes;
    compiled->passes.takes_few_as_many = options->takes_few_as_many;
    compiled->passes.dumped = options->dumped_pass;
    compiled->optimised = passes_run(job, &plain->program, &compiled->passes);
    if (compiled->passes.data_is_invalid && !options->is_for_simulation)
        explain_invalid_data(job, plain, compiled->optimised, options->needs_output);
    compiled->engine = engine_new(job, compiled->optimised);
    engine_set_interrupt(compiled->engine, compiled->stop = options->stop);
    compiled->model = (model){
        .name = name_of(job, options->source->path),
        .dimension = plain->dimension,
        .discrete_count = plain->discrete_count,
        .output_count = plain->output_count,
        .variables = plain->variables.items,
        .variable_count = plain->variables.count,
        .terms = plain->terms.items,
        .term_count = plain->terms.count,
        .gradient_cost = gradient_cost(compiled),
        .workspace_new = workspace_new,
        .workspace_free = workspace_free,
        .set_threads = set_threads,
        .log_density = log_density,
        .write_output = options->needs_output ? write_output : NULL,
        .list_location_scales = list_location_scales,
        .find_conditionals = find_conditionals,
        .set_discrete = compiled_set_discrete,
        .sum_out = sum_out,
        .explain = explain,
    };
    return compiled;
}

void compiled_lead_shards(compiled_model *compiled, const mc_team *team) {
    compiled->model.takes_turns = true;
    compiled->shards = shards_lead(compiled->job, team, compiled->model.dimension);
}

const model *compiled_as_model(const compiled_model *compiled) {
    return &compiled->model;
}

const lowered *compiled_lowered(const compiled_model *compiled) {
    return compiled->plain;
}

engine_choice compiled_engine_choice(const compiled_model *compiled) {
    return compiled->engine_choice;
}

void compiled_choose_engine(compiled_model *compiled, engine_choice choice) {
    compiled->engine_choice = choice;
    compiled->may_look_up = compiled->may_build = choice == ENGINE_AUTO;
    if (choice == ENGINE_NATIVE) {
        start_native(compiled);
        engine_await_native(compiled->engine);
    }
}

const char *compiled_engine_problem(compiled_model *compiled) {
    return compiled->wants_native ? engine_native_problem(compiled->engine) : NULL;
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
        job_fail(job, "%s", job_format(job, "%s", job_error(compiled->job)));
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
