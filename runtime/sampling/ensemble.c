#include "runtime/sampling/ensemble.h"

#include "runtime/parallel.h"
#include "runtime/sampling/gibbs.h"
#include "runtime/sampling/start.h"
#include "runtime/sampling/transitions.h"

#include <math.h>
#include <stdio.h>

#define REFUSAL 0.2

/* A model with no parameters has only its outputs to draw. */
static void stand_still(chain *chain) {
    chain->here->energy = NAN;
    chain_arrive(chain, chain->here, 1, 0, 0, false);
}

static void start_member(ensemble *ensemble, member *member) {
    const model *model = ensemble->model;
    const sampling_options *options = ensemble->options;
    chain *chain = member->chain;
    random_stream random = random_seeded(options->seed, member->index, RANDOM_START);
    if (start_find(chain, &random, options->initial, options->initial_discrete)) {
        chain_settle(chain);
        return;
    }
    if (ensemble_is_interrupted(ensemble))
        return;
    const char *why = model->explain(chain->work);
    if (chain->has_failed || model->dimension + model->discrete_count == 0)
        job_fail(ensemble->job, "%s", why);
    if (chain->gradient_count == 1)
        job_fail(ensemble->job, "%s\nThe chains cannot start from the initial values given.", why);
    job_fail(ensemble->job,
             "%s\nNone of %d random starting points had a finite density and gradient; this is "
             "the last. Check the parameters' bounds, or give a start with --init.",
             why, START_ATTEMPTS);
}

ensemble *ensemble_new(job *job, const model *model, const sampling_options *options) {
    ensemble *made = JOB_NEW(job, ensemble);
    *made = (ensemble){.job = job, .model = model, .options = options};
    made->count = (size_t)options->chains;
    made->members = JOB_ARRAY(job, member, made->count);
    for (size_t c = 0; c < made->count; c++) {
        member *member = &made->members[c];
        member->index = c;
        member->chain = chain_new(job, model, options->seed, c, options->max_depth);
        member->own_metric = metric_new(job, model->dimension, 0);
        member->progress = options->progress ? &options->progress[c] : NULL;
        member->chain->stop = options->stop;
        member->chain->kernel = (kernel){.move = model->dimension ? nuts_move : stand_still,
                                         .metric = &member->own_metric,
                                         .step = 1,
                                         .max_depth = options->max_depth};
    }
    gibbs_equip(made);
    for (size_t c = 0; c < made->count; c++)
        start_member(made, &made->members[c]);
    return made;
}

typedef struct {
    ensemble *ensemble;
    void (*round)(member *member, const void *plan);
    const void *plan;
} round_task;

static void run_member(void *context, size_t index, size_t worker) {
    (void)worker;
    const round_task *task = context;
    member *member = &task->ensemble->members[index];
    member->leapfrogs = member->divergences = 0;
    task->round(member, task->plan);
}

bool ensemble_round(ensemble *ensemble, void (*round)(member *member, const void *plan),
                    const void *plan) {
    if (ensemble_is_interrupted(ensemble))
        return false;
    parallel_run(ensemble->count, (size_t)ensemble->options->threads, run_member,
                 &(round_task){ensemble, round, plan});
    if (ensemble_is_interrupted(ensemble))
        return false;
    for (size_t c = 0; c < ensemble->count; c++) {
        chain *chain = ensemble->members[c].chain;
        const model_variable *improper = chain->sweeper ? sweeper_improper(chain->sweeper) : NULL;
        if (improper)
            span_fail(ensemble->job, improper->declared,
                      "the conditional distribution of '%s' is improper, so it cannot be sampled\n"
                      "Give it a proper prior, or data that tell it from the other parameters.",
                      improper->name);
        if (chain->has_failed)
            job_fail(ensemble->job, "%s", ensemble->model->explain(chain->work));
    }
    return true;
}

bool ensemble_is_interrupted(const ensemble *ensemble) {
    return ensemble->options->stop && atomic_load(ensemble->options->stop);
}

void ensemble_show_progress(ensemble *ensemble, sampling_phase phase, long done, long planned) {
    for (size_t c = 0; c < ensemble->count; c++) {
        sampling_progress *progress = ensemble->members[c].progress;
        if (!progress)
            return;
        if (phase == PHASE_WARMUP)
            progress->divergences = 0;
        progress->planned = planned;
        progress->done = done;
        progress->phase = (int)phase;
    }
}

uint64_t ensemble_gradient_count(const ensemble *ensemble) {
    uint64_t count = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        count += ensemble->members[c].chain->gradient_count;
    return count;
}

double ensemble_step_cost(const ensemble *ensemble) {
    return ensemble->model->gradient_cost + 150 + 6 * (double)ensemble->model->dimension;
}

/* Only the chain's own thread writes a counter during a round. */
static void count_one(atomic_long *counter) {
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

bool member_move(member *member) {
    chain *chain = member->chain;
    chain->kernel.move(chain);
    if (chain->sweeper && chain->kernel.move != gibbs_move && !chain_must_stop(chain))
        gibbs_move_discrete(chain);
    if (chain_must_stop(chain))
        return false;
    bool is_divergent = chain->stats[STAT_DIVERGENT] != 0;
    member->refusals = chain->stats[STAT_ACCEPT] < REFUSAL ? member->refusals + 1 : 0;
    member->leapfrogs += (long)chain->stats[STAT_LEAPFROGS];
    member->divergences += is_divergent;
    if (member->progress) {
        count_one(&member->progress->done);
        if (is_divergent && member->progress->phase == PHASE_SAMPLING)
            count_one(&member->progress->divergences);
    }
    return true;
}

/* As in Stan, a rejection among the generated quantities costs only those of that draw. */
static void blank_generated(member *member) {
    chain *chain = member->chain;
    const model *model = chain->model;
    if (!member->output_complaint[0])
        (void)snprintf(member->output_complaint, OUTPUT_COMPLAINT_SIZE, "%s",
                       model->explain(chain->work));
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        size_t size = variable->role == ROLE_GENERATED ? shape_size(&variable->shape) : 0;
        for (size_t i = 0; i < size; i++)
            chain->output[variable->offset + i] = NAN;
    }
}

void member_store(member *member, draws *draws) {
    chain *chain = member->chain;
    run_status status = chain->model->write_output(chain->work, chain->here->position,
                                                   &chain->output_random, chain->output);
    if (status == RUN_FATAL) {
        chain->has_failed = true;
        return;
    }
    if (status == RUN_REJECT)
        blank_generated(member);
    if (chain->model->drawn_log_probability)
        chain->stats[STAT_LP] += chain->model->drawn_log_probability(chain->work);
    draws_store(draws, member->index, member->stored++, chain->stats, chain->output);
}

void ensemble_trim(const ensemble *ensemble, draws *draws) {
    if (!draws)
        return;
    size_t length = draws->length;
    for (size_t c = 0; c < ensemble->count; c++)
        length = MIN(length, ensemble->members[c].stored);
    draws_resize(draws, length);
}
