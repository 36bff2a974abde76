/* Lets threads share one compiled program. A call borrows a worker, which has its own workspaces,
 * so there are only as many workers as there have been calls at once.
 *
 * A sampler's threads often have small stacks, and call_run would start a thread for each of their
 * calls. So a gradient runs where it is asked for, and only rare or deep work goes through that. */
#include "interfaces/api/shared_density.h"

#include "base/path.h"
#include "compiler/backend/machine/printing.h"
#include "compiler/model/compiled.h"
#include "compiler/model/variants.h"
#include "interfaces/api/inputs.h"
#include "interfaces/api/language.h"
#include "interfaces/api/option_table.h"

#include <string.h>

typedef struct density_worker {
    session session;
    chain *chains[PART_COUNT];
    struct density_worker *next;
} density_worker;

typedef struct {
    session *session;
    void (*work)(job *job, void *argument);
    void *argument;
} passing_work;

static void work_in_session(void *argument) {
    const passing_work *passing = argument;
    passing->work(passing->session->job, passing->argument);
}

/* The work has a job of its own, so that a million failed calls leave nothing behind. */
static bool run_apart(void (*work)(job *, void *), void *argument, mc_failure **error) {
    session *own = call_new_handle(sizeof *own, (mc_listener){0}, error);
    if (!own)
        return false;
    bool has_worked = call_run(own, work_in_session, &(passing_work){own, work, argument}, error);
    job_free(own->job);
    return has_worked;
}

static void add_json(job *job, data_options *data, const char *name, const char *json) {
    if (!json || !*json)
        return;
    LIST(const source *) frames = {0};
    LIST_PUSH_ALL(job, frames, data->frames, data->frame_count);
    LIST_PUSH(job, frames, JOB_KEEP(job, (source){name, json, .length = strlen(json)}));
    data->frames = frames.items;
    data->frame_count = frames.count;
}

/* Opening */

static element_list choose_elements(job *job, named_elements all, unsigned flags) {
    element_list chosen = {.places = JOB_ARRAY(job, size_t, all.count + 1)};
    text names = {0};
    for (size_t i = 0; i < all.count; i++) {
        named_element each = all.items[i];
        if ((each.role == VARIABLE_DERIVED && !(flags & MC_WITH_DERIVED)) ||
            (each.role == VARIABLE_GENERATED && !(flags & MC_WITH_GENERATED)))
            continue;
        text_append(job, &names, "%s%s", chosen.count ? "," : "", each.name);
        chosen.places[chosen.count++] = each.place;
    }
    chosen.names = text_string(&names);
    return chosen;
}

typedef struct {
    mc_density *density;
    const mc_model_options *options;
    const char *json;
} opening;

static void compile(void *argument) {
    const opening *call = argument;
    mc_density *density = call->density;
    job *job = density->session.job;
    mc_model_options options = *call->options;
    if (mc_model_options_fault(&options))
        job_fail(job, "error: %s", mc_model_options_fault(&options));
    options.path = job_format(job, "%s", options.path ? options.path : "model");
    compile_options request = {.source = language_read_model(job, &options),
                               .data = inputs_read_options(job, &options.data, options.listener),
                               .seed = options.seed,
                               .needs_output = true,
                               .drops_constants = true};
    if (!path_has_ending(request.source->path, ".stan") || options.by || options.team)
        job_fail(job, "%s: error: this call takes a Stan program, with no groups or team",
                 options.path);
    add_json(job, &request.data, "data", call->json);
    compiled_model *compiled = compile_model(job, JOB_KEEP(job, request));
    compiled_choose_engine(compiled,
                           option_choice("engine", options.engine ? options.engine : "auto") - 1);
    density->parts[PART_WHOLE] = compiled_as_model(compiled);
    density->plain = compiled->plain;
    for (size_t i = 0; i < compiled->program->functions.count; i++)
        density->recurses |= compiled->program->functions.items[i]->is_recursive;
    named_elements all = lower_name_elements(density->plain, false);
    for (unsigned i = 0; i < COUNT_OF(density->values); i++)
        density->values[i] = choose_elements(job, all, i * MC_WITH_DERIVED);
    density->position = choose_elements(job, lower_name_elements(density->plain, true), 0);
}

/* Transformed data may print. */
static void open_density(void *argument) {
    const opening *call = argument;
    job *job = call->density->session.job;
    line_printer *outer = printing_redirect(call->density->print);
    bool has_worked = job_run(job, compile, argument);
    printing_redirect(outer);
    if (!has_worked)
        job_fail(job, "%s", job_format(job, "%s", job_error(job)));
}

mc_density *mc_density_open(const mc_model_options *options, const char *json,
                            void (*print)(const char *line), mc_failure **error) {
    mc_density *density = call_new_handle(sizeof *density, options->listener, error);
    if (!density)
        return NULL;
    density->compiling = density->lending = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    density->print = print;
    if (call_run(&density->session, open_density, &(opening){density, options, json}, error))
        return density;
    mc_density_free(density);
    return NULL;
}

void mc_density_free(mc_density *density) {
    if (!density)
        return;
    for (density_worker *worker = density->idle, *next; worker; worker = next) {
        next = worker->next;
        job_free(worker->session.job);
    }
    job_free(density->session.job);
}

/* Calls */

static void compile_part(void *argument) {
    const density_call *call = argument;
    program_part part = {.last = BLOCK_MODEL,
                         .drops_constants = call->part & MC_WITHOUT_CONSTANTS,
                         .omits_jacobian = !(call->part & MC_WITH_JACOBIAN)};
    if (call->part > PART_WHOLE)
        part = (program_part){.last = call->part == PART_DERIVED ? BLOCK_TRANSFORMED_PARAMETERS
                                                                 : BLOCK_PARAMETERS,
                              .drops_constants = true,
                              .is_inverse = call->part == PART_INVERSE};
    const model **parts = call->density->parts;
    if (!parts[call->part])
        parts[call->part] = variants_find_part(parts[PART_WHOLE], part);
}

static void make_chain(job *job, void *argument) {
    density_call *call = argument;
    call->chain = chain_new(job, call->density->parts[call->part], 0, 0, 1);
}

static bool find_chain(density_call *call, density_worker *worker, mc_failure **error) {
    mc_density *density = call->density;
    call->chain = worker->chains[call->part];
    if (call->chain)
        return true;
    pthread_mutex_lock(&density->compiling);
    bool is_compiled = call_run(&density->session, compile_part, call, error);
    pthread_mutex_unlock(&density->compiling);
    passing_work making = {&worker->session, make_chain, call};
    if (!is_compiled || !call_run(&worker->session, work_in_session, &making, error))
        return false;
    worker->chains[call->part] = call->chain;
    return true;
}

static bool take_step(density_call *call) {
    line_printer *outer = printing_redirect(call->density->print);
    call->chain->has_failed = false;
    bool has_worked = call->step(call);
    printing_redirect(outer);
    return has_worked;
}

static void fail_with_cause(job *job, void *argument) {
    const density_call *call = argument;
    job_fail(job, "%s", call->fault ? call->fault : call->chain->model->explain(call->chain->work));
}

static void step_or_fail(job *job, void *call) {
    if (!take_step(call))
        fail_with_cause(job, call);
}

static bool run_step(density_call *call, mc_failure **error) {
    if (call->density->recurses)
        return run_apart(step_or_fail, call, error);
    return take_step(call) || (error && run_apart(fail_with_cause, call, error));
}

bool shared_density_run(density_call *call, mc_failure **error) {
    mc_density *density = call->density;
    pthread_mutex_lock(&density->lending);
    density_worker *worker = density->idle;
    if (worker)
        density->idle = worker->next;
    pthread_mutex_unlock(&density->lending);
    if (!worker && !(worker = call_new_handle(sizeof *worker, (mc_listener){0}, error)))
        return false;
    bool has_worked = find_chain(call, worker, error) && run_step(call, error);
    pthread_mutex_lock(&density->lending);
    worker->next = density->idle;
    density->idle = worker;
    pthread_mutex_unlock(&density->lending);
    return has_worked;
}

typedef struct {
    const lowered *plain;
    const char *json;
    bool requires_all;
    double *position;
} json_point;

static void read_point(job *job, void *argument) {
    const json_point *point = argument;
    data_options given = {0};
    add_json(job, &given, "parameters", point->json);
    lower_unconstrain_apart(job, point->plain, data_open(job, &given), point->requires_all,
                            point->position);
}

bool shared_density_read(mc_density *density, const char *json, bool requires_all, double *position,
                         mc_failure **error) {
    pthread_mutex_lock(&density->compiling);
    bool has_worked =
        run_apart(read_point, &(json_point){density->plain, json, requires_all, position}, error);
    pthread_mutex_unlock(&density->compiling);
    return has_worked;
}
