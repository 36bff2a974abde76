#include "compiler/model/workspace.h"

#include "base/clock.h"
#include "base/vector.h"
#include "compiler/backend/kernels/kernel_functions.h"
#include "compiler/backend/native/native.h"
#include "compiler/model/explain.h"
#include "compiler/model/listing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Looking in the cache costs under a tenth of this. A model that ends sooner is seldom there. */
enum { NANOSECONDS_BEFORE_LOOK_UP = 8 * 1000 * 1000 };
/* Quick calls are timed about this often. An odd spacing falls on each of two kinds that alternate.
 */
enum { NANOSECONDS_PER_TIMING = 50 * 1000, MOST_CALLS_PER_TIMING = 63 };

/* The last argument of the density's derivative. */
enum { GRADIENT = LOWERED_JACOBIAN + 1 };

struct workspace {
    compiled_model *compiled;
    machine *machine;
    past_call last;
    long long calls_per_timing, untimed_calls;
    long long nanoseconds; /* In the evaluator, since the last forecast. */
    job *explaining;
    explanation cause; /* Of the last call; it has no message until one is asked for. */
    term_listing *listing;
    unsigned shortages; /* As many as it has seen; it fails once there are more. */
    double *choices, drawn_log_probability; /* For summing_draw, and from it. */
};

static void workspace_free(workspace *work) {
    if (!work)
        return;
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
    work->calls_per_timing = 1;
    work->shortages = *compiled->shortages;
    work->machine = machine_new(compiled->engine);
    work->last = (past_call){
        .plain = compiled->plain,
        .optimised = compiled->optimised,
        .stop = compiled->stop,
        .position = calloc(1, 2 * model->dimension * sizeof(double) + JOB_BLOCK_SLACK),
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

void workspace_mute(workspace *work) {
    machine_set_muted(work->machine, true);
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
    job_free(work->explaining);
    work->cause.status = RUN_FATAL;
    if (!(work->explaining = job_new()))
        return "error: out of memory";
    if (!job_run(work->explaining, replay, work))
        work->cause.message = job_error(work->explaining);
    return work->cause.message;
}

static void start_build(compiled_model *compiled) {
    if (atomic_exchange(&compiled->may_build, false))
        compiled_start_native(compiled);
}

/* Native code takes about half the time, and the threads go on in the evaluator while it is built.
 * If the forecast proves far too low, the build starts after all. */
static void expect_calls(workspace *work, double multiple, size_t threads) {
    compiled_model *compiled = work->compiled;
    double left = (double)work->nanoseconds * multiple;
    work->nanoseconds = 0;
    if (left <= (double)(2 + threads) * ENGINE_NANOSECONDS_OF_BUILD)
        compiled->excused_nanoseconds = compiled->nanoseconds + (long long)left;
    else if (!compiled->ledger)
        start_build(compiled);
}

static void note_time(compiled_model *compiled, long long nanoseconds) {
    long long total = atomic_fetch_add(&compiled->nanoseconds, nanoseconds) + nanoseconds;
    if (compiled->ledger && total > NANOSECONDS_BEFORE_LOOK_UP)
        native_charge(engine_native(compiled->engine), compiled->ledger, nanoseconds);
    else if (total - compiled->excused_nanoseconds > 2LL * ENGINE_NANOSECONDS_OF_BUILD)
        start_build(compiled);
    else if (total > NANOSECONDS_BEFORE_LOOK_UP && atomic_exchange(&compiled->may_look_up, false))
        native_look_up(engine_native(compiled->engine));
}

/* The very first call is not timed, as it also grows the buffers. */
static bool is_timed(workspace *work) {
    return atomic_load_explicit(&work->compiled->may_build, memory_order_relaxed) &&
           work->untimed_calls++ == work->calls_per_timing;
}

/* A timed call stands for those since the last, but a wait for the processor must count only once.
 */
static void note_call(workspace *work, long long nanoseconds) {
    long long others = (work->calls_per_timing - 1) * nanoseconds;
    long long all = nanoseconds + MIN(others, 4LL * NANOSECONDS_PER_TIMING);
    work->nanoseconds += all;
    note_time(work->compiled, all);
    work->calls_per_timing =
        MIN(NANOSECONDS_PER_TIMING / MAX(nanoseconds, 1) | 1, (long long)MOST_CALLS_PER_TIMING);
    work->untimed_calls = 1;
}

/* The density's sums stay as the ordinary derivative gave them. */
static run_status differentiate(workspace *work, size_t function, void **arguments) {
    run_status status = machine_call_derivative(work->machine, function, arguments);
    size_t dimension = work->compiled->model.dimension;
    double *gradient = arguments[GRADIENT], unused[2] = {0};
    if (status != RUN_OK || kernel_sum_is_finite(gradient, dimension) ||
        !isfinite(*(double *)arguments[LOWERED_TARGET] + *(double *)arguments[LOWERED_JACOBIAN]))
        return status;
    memset(gradient, 0, dimension * sizeof *gradient);
    void *again[] = {arguments[LOWERED_POSITION], arguments[LOWERED_DISCRETE], &unused[0],
                     &unused[1], gradient};
    return machine_call_lazy_derivative(work->machine, IR_CAREFUL, function, again);
}

/* The order is that of the derivative. */
static run_status run(workspace *work, const double *position, size_t function, int order,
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
    long long start = is_timed(work) ? clock_nanoseconds() : 0;
    run_status status = order == 0   ? machine_call(work->machine, function, arguments)
                        : order == 1 ? differentiate(work, function, arguments)
                                     : machine_call_lazy_derivative(work->machine, IR_SECOND_ORDER,
                                                                    function, arguments);
    if (start)
        note_call(work, clock_nanoseconds() - start);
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

static run_status hessian_product(workspace *work, const double *position, const double *direction,
                                  double *product) {
    /* Vector loads may overrun the direction, so it is copied to the room after the position. */
    size_t count = work->compiled->model.dimension, size = count * sizeof(double);
    double unused[2] = {0}, *copy = memcpy(work->last.position + count, direction, size);
    work->last.wrote_output = false;
    void *arguments[] = {NULL, NULL, &unused[0], &unused[1], copy, memset(product, 0, size)};
    return run(work, position, work->compiled->plain->density, 2, arguments);
}

static run_status write_output(workspace *work, const double *position, random_stream *random,
                               double *row) {
    work->last.wrote_output = true;
    work->last.random = *random;
    machine_set_random(work->machine, random);
    void *arguments[] = {NULL, NULL, row};
    return run(work, position, work->compiled->plain->output, 0, arguments);
}

static const location_scale *list_location_scales(workspace *work, const double *position,
                                                  const double *direction, size_t *count) {
    memcpy(work->last.position, position, work->compiled->model.dimension * sizeof *position);
    const location_scale *terms = NULL;
    *work->compiled->shortages +=
        !listing_run(&work->listing, &work->last, direction, &terms, count);
    return terms;
}

static run_status draw_and_write_output(workspace *work, const double *position,
                                        random_stream *random, double *row) {
    const compiled_model *compiled = work->compiled;
    work->last.wrote_output = false;
    void *arguments[] = {NULL, NULL, work->choices};
    if (run(work, position, compiled->plain->program.entries.count, 0, arguments) != RUN_OK)
        return RUN_FATAL;
    work->drawn_log_probability =
        summing_draw(compiled->summing, work->choices, random, work->last.discrete);
    return write_output(work, position, random, row);
}

static double drawn_log_probability(const workspace *work) {
    return work->drawn_log_probability;
}

static unsigned count_shortages(const model *model) {
    return *((const compiled_model *)model)->shortages;
}

void workspace_install(model *model, bool needs_output) {
    model->workspace_new = workspace_new;
    model->workspace_free = workspace_free;
    model->set_threads = set_threads;
    model->expect_calls = expect_calls;
    model->log_density = log_density;
    model->hessian_product = hessian_product;
    model->write_output = needs_output ? write_output : NULL;
    model->list_location_scales = list_location_scales;
    model->set_discrete = compiled_set_discrete;
    model->explain = explain;
    model->count_shortages = count_shortages;
}

void workspace_install_summed(model *model) {
    model->write_output = draw_and_write_output;
    model->drawn_log_probability = drawn_log_probability;
}

bool workspace_stops_on_trial(job *job, compiled_model *summed) {
    double *position = JOB_BLOCK(job, double, summed->model.dimension + 1);
    vector_fill(position, summed->model.dimension, LOWERED_ANY_POSITION);
    workspace *work = workspace_new(&summed->model);
    job_require_memory(job, work);
    void *arguments[] = {position, work->last.discrete, work->choices};
    run_status status =
        machine_call(work->machine, summed->plain->program.entries.count, arguments);
    bool is_exhausted = machine_is_exhausted(work->machine);
    workspace_free(work);
    job_require_memory(job, !is_exhausted);
    return status == RUN_FATAL;
}
