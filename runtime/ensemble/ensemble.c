#include "runtime/ensemble/ensemble.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "runtime/chain/transitions.h"
#include "runtime/draws/store.h"
#include "runtime/ensemble/gibbs.h"
#include "runtime/ensemble/long_steps.h"
#include "runtime/ensemble/relabelling.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A member looks at the clock after about this many operations, or else after every iteration. */
#define UNTIMED_OPERATIONS 5000.0
/* Rounds that end this soon are not worth a thread. */
#define BRIEF_SECONDS 0.004

/* A model with no parameters has only its outputs to draw. */
static void stand_still(chain *chain) {
    chain->here->energy = NAN;
    chain_arrive(chain, chain->here, 1, 0, 0, false);
}

/* Ranks take the chains in turn. */
static size_t owner_of(const ensemble *ensemble, size_t index) {
    return index % comm_size(ensemble->options->team);
}

static bool is_own(const ensemble *ensemble, size_t index) {
    return owner_of(ensemble, index) == comm_rank(ensemble->options->team);
}

/* Of so many members, the most that one rank has. */
static size_t most_on_a_rank(const ensemble *ensemble, size_t count) {
    size_t ranks = comm_size(ensemble->options->team);
    return (count + ranks - 1) / ranks;
}

ensemble *ensemble_new(job *job, const model *model, const sampling_options *options) {
    ensemble *made = JOB_KEEP(job, (ensemble){.job = job, .model = model, .options = options});
    made->count = (size_t)options->chains;
    for (draws_kind kind = 0; kind <= (options->save_warmup ? DRAWS_WARMUP : DRAWS_KEPT); kind++) {
        made->draws[kind] = draws_new(job, model, made->count, options->keep);
        made->draws[kind]->max_depth = options->max_depth;
        draws_resize(made->draws[kind], 0);
    }
    made->members = JOB_ARRAY(job, member, made->count);
    for (size_t c = 0; c < made->count; c++) {
        member *member = &made->members[c];
        member->index = c;
        member->chain = chain_new(job, model, options->seed, c, options->max_depth);
        chain_set_threads(member->chain,
                          (size_t)options->threads /
                              (model->takes_turns ? 1 : most_on_a_rank(made, made->count)));
        member->own_metric = metric_new(job, model->dimension, 0);
        member->history = history_new(job, model->dimension, made->count);
        member->progress = options->progress ? &options->progress[c] : NULL;
        member->chain->stop = options->stop;
        member->chain->kernel = (kernel){.move = model->dimension ? nuts_move : stand_still,
                                         .metric = &member->own_metric,
                                         .step = 1,
                                         .max_depth = options->max_depth};
    }
    gibbs_equip(made);
    made->relabelling = relabelling_new(made);
    return made;
}

void ensemble_plan_round(ensemble *ensemble, round_plan plan) {
    ensemble->round = plan;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->state = ROUND_WAITING;
        m->iterations = m->leapfrogs = m->divergences = 0;
        m->has_diverged = false;
    }
}

/* Only the chain's own thread writes a counter during a round. */
static void count_one(atomic_long *counter) {
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* Returns false if the round must end without this transition. */
static bool move_member(const ensemble *ensemble, member *member) {
    chain *chain = member->chain;
    chain->kernel.move(chain);
    if (ensemble->long_steps && !chain_must_stop(chain))
        long_steps_move(ensemble->long_steps, chain);
    if (chain->transport && chain->kernel.move != alternating_move && !chain_must_stop(chain))
        transport_move(chain);
    if (chain->sweeper && chain->kernel.move != gibbs_move && !chain_must_stop(chain))
        gibbs_move_discrete(chain);
    if (chain_must_stop(chain))
        return false;
    bool is_divergent = chain->stats[STAT_DIVERGENT] != 0;
    member->iterations++;
    member->leapfrogs += (long)chain->stats[STAT_LEAPFROGS];
    member->divergences += is_divergent;
    if (member->progress) {
        count_one(&member->progress->done);
        if (is_divergent && member->progress->phase == PHASE_SAMPLING)
            count_one(&member->progress->divergences);
    }
    return true;
}

typedef struct {
    ensemble *ensemble;
    const round_steps *steps;
    const void *context;
    double seconds; /* That each member may take before it pauses. */
    long untimed;
} round_task;

static bool have_draws_failed(const ensemble *ensemble) {
    return store_has_failed(ensemble->draws[DRAWS_KEPT]) ||
           (ensemble->draws[DRAWS_WARMUP] && store_has_failed(ensemble->draws[DRAWS_WARMUP]));
}

/* Returns whether it reached the end of its round. */
static bool iterate(const round_task *task, member *member, double deadline) {
    for (long untimed = task->untimed; member->iterations < task->ensemble->round.length;) {
        if (untimed-- == 0) {
            if (clock_seconds() >= deadline || have_draws_failed(task->ensemble))
                return false;
            untimed = task->untimed - 1;
        }
        if (!move_member(task->ensemble, member))
            return false;
        if (task->steps->after_move && !task->steps->after_move(member, task->context))
            break;
    }
    return true;
}

static void run_member(void *context, size_t index, size_t worker) {
    (void)worker;
    const round_task *task = context;
    member *member = &task->ensemble->members[index];
    double deadline = clock_seconds() + task->seconds;
    member->overrun = 0;
    if (member->state == ROUND_DONE || chain_must_stop(member->chain) ||
        !is_own(task->ensemble, index))
        return;
    if (member->state == ROUND_WAITING && task->steps->begin)
        task->steps->begin(member, task->context);
    member->state = ROUND_BEGUN;
    if (!iterate(task, member, deadline)) {
        member->overrun = clock_seconds() - deadline;
        return;
    }
    if (task->steps->end)
        task->steps->end(member, task->context);
    member->state = ROUND_DONE;
}

static void check_members(const ensemble *ensemble) {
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
}

static void show_progress(const ensemble *ensemble) {
    const round_plan *round = &ensemble->round;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count && m->progress;
         m++) {
        if (round->phase == PHASE_WARMUP)
            m->progress->divergences = 0;
        m->progress->planned = round->planned;
        m->progress->done = round->before + m->iterations;
        m->progress->phase = (int)round->phase;
    }
}

static size_t count_unfinished(const ensemble *ensemble) {
    size_t count = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        count += ensemble->members[c].state != ROUND_DONE;
    return count;
}

/* A cheap model's members run on this thread, until a round proves not to be brief. */
static void run_briefly(round_task task) {
    ensemble *ensemble = task.ensemble;
    if (ensemble->has_long_rounds || ensemble->options->team ||
        chain_step_cost(ensemble->model) > 4 * UNTIMED_OPERATIONS)
        return;
    double deadline = clock_seconds() + fmin(BRIEF_SECONDS, task.seconds);
    for (size_t c = 0; c < ensemble->count && !ensemble->has_long_rounds; c++) {
        task.seconds = deadline - clock_seconds();
        run_member(&task, c, 0);
        ensemble->has_long_rounds = ensemble->members[c].state != ROUND_DONE;
    }
}

/* Members that must take turns on a thread share the time, so that all chains grow together. */
static void run_until_pause(round_task *task) {
    ensemble *ensemble = task->ensemble;
    size_t threads = ensemble->model->takes_turns ? 1 : (size_t)ensemble->options->threads;
    size_t turns = (most_on_a_rank(ensemble, count_unfinished(ensemble)) + threads - 1) / threads;
    task->seconds =
        ensemble->pause.take ? (ensemble->pause.due - clock_seconds()) / (double)turns : INFINITY;
    comm_broadcast(ensemble->options->team, 0, &task->seconds, sizeof task->seconds);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
        memcpy(m->stored_at_pause, m->stored, sizeof m->stored);
    if (threads > 1)
        run_briefly(*task);
    parallel_run(ensemble->count, count_unfinished(ensemble) ? threads : 1, run_member, task);
    ensemble->pause.overrun = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        ensemble->pause.overrun = fmax(ensemble->pause.overrun, ensemble->members[c].overrun);
}

typedef struct {
    ensemble *ensemble;
    size_t index;
} member_place;

/* All that a member has done since the round began or last paused, rows included. */
static void transfer_work(archive *archive, void *context) {
    const member_place *place = context;
    ensemble *ensemble = place->ensemble;
    member *member = &ensemble->members[place->index];
    member_transfer(archive, member);
    if (ensemble->round.phase == PHASE_WARMUP)
        history_transfer(archive, &member->history);
    for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++) {
        ARCHIVE_COUNT(archive, member->stored[kind], ensemble->draws[kind]->length);
        store_transfer_rows(archive, ensemble->draws[kind], place->index,
                            member->stored_at_pause[kind], member->stored[kind]);
    }
}

/* Brings every rank's copy of every member up to date, unless one has stopped in mid-move. */
static void exchange_members(ensemble *ensemble) {
    job *job = ensemble->job;
    const mc_team *team = ensemble->options->team;
    if (!ensemble_is_interrupted(ensemble))
        check_members(ensemble);
    const char *stop = comm_first_text(
        job, team,
        ensemble_is_interrupted(ensemble) ? "error: another rank was interrupted" : NULL);
    if (stop && !ensemble_is_interrupted(ensemble))
        job_fail(job, "%s", stop);
    for (size_t c = 0; !stop && c < ensemble->count; c++) {
        member_place place = {ensemble, c};
        size_t size = 0;
        const char *bytes =
            is_own(ensemble, c) ? archive_pack(job, transfer_work, &place, &size) : NULL;
        bytes = comm_broadcast_block(job, team, owner_of(ensemble, c), bytes, &size);
        if (!is_own(ensemble, c))
            archive_unpack(job, transfer_work, &place, bytes, size);
        job_block_free(job, (void *)bytes);
    }
    show_progress(ensemble);
}

/* An interrupt leaves a chain in the middle of a move, so no pause is taken after one. */
bool ensemble_round(ensemble *ensemble, const round_steps *steps, const void *context) {
    round_task task = {ensemble, steps, context,
                       .untimed =
                           1 + (long)(UNTIMED_OPERATIONS / chain_step_cost(ensemble->model))};
    show_progress(ensemble);
    for (bool has_run = false; !ensemble_is_interrupted(ensemble); has_run = true) {
        check_members(ensemble);
        bool is_over = count_unfinished(ensemble) == 0;
        bool has_paused = (has_run && !is_over) || have_draws_failed(ensemble);
        if (ensemble->pause.take && (has_paused || clock_seconds() >= ensemble->pause.due))
            ensemble->pause.take(ensemble->pause.context);
        for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++)
            draws_check(ensemble->draws[kind]);
        if (is_over)
            return true;
        run_until_pause(&task);
        if (ensemble->options->team)
            exchange_members(ensemble);
    }
    return false;
}

void ensemble_transfer(archive *archive, ensemble *ensemble) {
    round_plan *round = &ensemble->round;
    ARCHIVE_COUNT(archive, round->length, SAMPLING_MOST_ITERATIONS);
    ARCHIVE_COUNT(archive, round->phase, PHASE_SAMPLING);
    ARCHIVE_COUNT(archive, round->before, CHAIN_MOST_COUNT);
    ARCHIVE_COUNT(archive, round->planned, CHAIN_MOST_COUNT);
    ensemble->mode_warning = archive_string(archive, ensemble->mode_warning);
    long_steps_transfer(archive, ensemble);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        archive_flag(archive, &m->is_pooled);
        archive_flag(archive, &m->is_behind);
        archive_flag(archive, &m->was_rescued);
        archive_share(archive, &m->own_metric);
    }
}

void member_transfer(archive *archive, member *member) {
    ARCHIVE_COUNT(archive, member->state, ROUND_DONE);
    ARCHIVE_COUNT(archive, member->iterations, SAMPLING_MOST_ITERATIONS);
    ARCHIVE_COUNT(archive, member->leapfrogs, CHAIN_MOST_COUNT);
    ARCHIVE_COUNT(archive, member->divergences, member->iterations);
    archive_skip_retired(archive, 1);
    archive_flag(archive, &member->has_diverged);
    step_tuner_transfer(archive, &member->tuner);
    archive_reals(archive, member->own_metric.scales, member->own_metric.dimension);
    const char *complaint = archive_string(archive, member->output_complaint);
    if (archive->is_loading && complaint)
        (void)snprintf(member->output_complaint, OUTPUT_COMPLAINT_SIZE, "%s", complaint);
    chain_transfer(archive, member->chain);
    if (!archive->is_first_format)
        transport_transfer(archive, member->chain->transport);
}

bool ensemble_is_interrupted(const ensemble *ensemble) {
    return ensemble->options->stop && atomic_load(ensemble->options->stop);
}

uint64_t ensemble_gradient_count(const ensemble *ensemble) {
    uint64_t count = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        count += ensemble->members[c].chain->gradient_count;
    return count;
}

static void blank_generated(member *member) {
    chain *chain = member->chain;
    const model *model = chain->model;
    if (!member->output_complaint[0])
        (void)snprintf(member->output_complaint, OUTPUT_COMPLAINT_SIZE, "%s",
                       model->explain(chain->work));
    model_blank_generated(model, chain->output);
}

void ensemble_store(const ensemble *ensemble, member *member, draws_kind kind) {
    chain *chain = member->chain;
    run_status status =
        relabelling_write_output(kind == DRAWS_KEPT ? ensemble->relabelling : NULL, member);
    if (status == RUN_FATAL) {
        chain->has_failed = true;
        return;
    }
    if (status == RUN_REJECT)
        blank_generated(member);
    double *lp = &chain->stats[STAT_LP];
    if (ensemble->options->save_lp && isnan(*lp) &&
        chain->model->log_density(chain->work, chain->here->position, lp, NULL) != RUN_OK)
        *lp = NAN;
    if (chain->model->drawn_log_probability)
        chain->stats[STAT_LP] += chain->model->drawn_log_probability(chain->work);
    draws_store(ensemble->draws[kind], member->index, member->stored[kind]++, chain->stats,
                chain->output);
}

size_t ensemble_common_rows(const ensemble *ensemble, draws_kind kind) {
    size_t length = ensemble->draws[kind]->length;
    for (size_t c = 0; c < ensemble->count; c++)
        length = MIN(length, ensemble->members[c].stored[kind]);
    return length;
}
