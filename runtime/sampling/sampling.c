#include "runtime/sampling/sampling.h"

#include "base/capacity.h"
#include "base/text.h"
#include "runtime/sampling/samplers.h"
#include "runtime/sampling/transitions.h"
#include "runtime/tempering/tempering.h"

#include <math.h>
#include <sched.h>
#include <time.h>

/* What `auto` may spend on its own account. */
enum {
    DEFAULT_DRAWS = 1000,
    MOST_DRAWS = 32000,
    MOST_STORED_VALUES = 1 << 27,
    MOST_RETRIES = 4,

};
#define MOST_OPERATIONS 1e12

/* Divergences tend to come early, so a short first round saves most of a doomed attempt. */
enum { FIRST_ROUND = 150 };

sampling_options sampling_defaults(void) {
    cpu_set_t cores;
    return (sampling_options){
        .chains = 4,
        .threads = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1,
        .draws = SAMPLING_AUTOMATIC,
        .warmup = SAMPLING_AUTOMATIC,
        .thin = 1,
        .max_depth = 10,
        .interval = 0.89,
    };
}

typedef struct {
    ensemble *ensemble;
    warmup *warmup;
    draws *draws;
    diagnostics *diagnostics;
    long done, round_end; /* Iterations of each chain in this attempt. */
    bool ends_at_trouble, is_extended;
    double attempt_began; /* By the clock, for reports only. */
} run;

typedef enum { ATTEMPT_ENDED, ATTEMPT_DIVERGED, ATTEMPT_STALLED, ATTEMPT_INTERRUPTED } outcome;

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A chain can meet a region too tight for its step without diverging, and is then kept out of it.
 * Refusals in a row are the sign. NUTS averages its acceptance over a tree, so fewer suffice, and
 * fewer still where slow mixing or retries have shown that the posterior is awkward. */
static bool is_stuck(const run *run, const member *member) {
    if (member->chain->kernel.move != nuts_move)
        return member->refusals >= 5;
    return member->refusals >= (run->is_extended || run->warmup->retries >= 2 ? 2 : 3);
}

static void sample_member(member *member, const void *context) {
    const run *run = context;
    long thin = run->ensemble->options->thin;
    bool has_diverged = false;
    for (long i = run->done; i < run->round_end && member_move(member); i++) {
        double *is_divergent = &member->chain->stats[STAT_DIVERGENT];
        has_diverged |= *is_divergent != 0;
        if (run->ends_at_trouble && (has_diverged || is_stuck(run, member)))
            return;
        if (thin > 1 && (i + 1) % thin != 0 && i + 1 < run->round_end)
            continue;
        /* Thinning must not hide a divergence. */
        *is_divergent = has_diverged;
        has_diverged = false;
        member_store(member, run->draws);
    }
}

/* The operations that more iterations of every chain would bring the whole run to. */
static double operations_after(const run *run, double iterations) {
    const ensemble *ensemble = run->ensemble;
    double steps = (double)ensemble_gradient_count(ensemble) +
                   iterations * run->warmup->leapfrogs * (double)ensemble->count;
    return steps * ensemble_step_cost(ensemble);
}

/* Divergences that stay common as the step shrinks come from a wall, which no step will mend. */
static bool can_retry(const run *run, long planned) {
    const sampling_options *options = run->ensemble->options;
    return (options->sampler == SAMPLER_AUTO || options->sampler == SAMPLER_TEMPERING) &&
           options->step_size == 0 && run->warmup->retries < MOST_RETRIES &&
           (run->warmup->retries < 2 || run->warmup->divergences < 0.03) &&
           operations_after(run, 3 * (double)planned) < MOST_OPERATIONS;
}

static long round_up(long count, long multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

static outcome sample_until(run *run, long planned) {
    ensemble *ensemble = run->ensemble;
    long thin = ensemble->options->thin;
    draws_resize(run->draws, (size_t)(round_up(planned, thin) / thin));
    ensemble_show_progress(ensemble, PHASE_SAMPLING, run->done, planned);
    run->is_extended = run->done > 0;
    run->ends_at_trouble = can_retry(run, planned);
    while (run->done < planned) {
        bool is_probe = run->ends_at_trouble && run->done == 0;
        run->round_end = is_probe ? MIN(round_up(FIRST_ROUND, thin), planned) : planned;
        if (!ensemble_round(ensemble, sample_member, run)) {
            ensemble_trim(ensemble, run->draws);
            return ATTEMPT_INTERRUPTED;
        }
        for (size_t c = 0; c < ensemble->count && run->ends_at_trouble; c++) {
            if (ensemble->members[c].divergences > 0)
                return ATTEMPT_DIVERGED;
            if (is_stuck(run, &ensemble->members[c]))
                return ATTEMPT_STALLED;
        }
        run->done = run->round_end;
    }
    return ATTEMPT_ENDED;
}

/* The length that should make R-hat and ESS good, or zero if the budget has no hope of it. */
static long longer_length(const run *run, const assessment *found) {
    const ensemble *ensemble = run->ensemble;
    long thin = ensemble->options->thin;
    double done = (double)run->done;
    double values = (double)(draws_width(run->draws) * ensemble->count);
    double spent = operations_after(run, 0);
    double affordable = done + (MOST_OPERATIONS - spent) / (operations_after(run, 1) - spent);
    double most = fmin(affordable, (double)thin * fmin(MOST_DRAWS, MOST_STORED_VALUES / values));
    double shortfall = DIAGNOSTICS_LEAST_ESS / found->least_ess;
    /* Chains that never meet count as a draw or two each, however long they run. */
    bool are_apart = found->least_ess < 2.5 * (double)ensemble->count;
    if (are_apart || most < 1.2 * done || done * shortfall > 1.5 * most)
        return 0;
    shortfall = fmax(shortfall, (found->worst_r_hat - 1) / (found->r_hat_limit - 1));
    double wanted = done * fmin(fmax(1.3 * shortfall, 1.5), 4);
    return (long)fmin(wanted, most) / (100 * thin) * (100 * thin);
}

static outcome attempt(run *run) {
    ensemble *ensemble = run->ensemble;
    const sampling_options *options = ensemble->options;
    bool is_given = options->draws != SAMPLING_AUTOMATIC;
    long planned = is_given ? options->draws : DEFAULT_DRAWS * options->thin;
    run->done = 0;
    run->attempt_began = seconds_now();
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->stored = m->refusals = 0;
        /* Saved warm-up rows have used this stream, and must not change the kept ones. */
        m->chain->output_random = random_seeded(options->seed, m->index, RANDOM_OUTPUT);
        if (m->chain->sweeper)
            sweeper_freeze(m->chain->sweeper);
    }
    while (planned > run->done) {
        outcome ending = sample_until(run, planned);
        if (ending != ATTEMPT_ENDED || is_given || options->sampler == SAMPLER_NUTS)
            return ending;
        const assessment *found = diagnostics_assess(run->diagnostics);
        if (found->has_mixed || found->divergences > 0)
            break;
        /* Quarter turns that mix far worse than in their trial are sticking somewhere. */
        bool is_slow = found->least_ess < 0.06 * (double)planned * (double)ensemble->count;
        if (is_slow && ensemble->members[0].chain->kernel.move == quarter_turn_move &&
            can_retry(run, planned))
            return ATTEMPT_STALLED;
        planned = longer_length(run, found);
    }
    return ATTEMPT_ENDED;
}

static void note_centring(ensemble *ensemble, const centring *centring) {
    const model *model = ensemble->model;
    text names = {0};
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        bool is_linked = false;
        for (size_t k = 0; k < centring->link_count && !variable->is_integer; k++)
            is_linked |=
                centring->links[k].element - variable->position_offset < variable->position_count;
        if (is_linked)
            text_append(ensemble->job, &names, "%s%s", names.length ? ", " : "", variable->name);
    }
    LIST_PUSH(ensemble->job, ensemble->notes,
              job_format(ensemble->job,
                         "Sampled in a non-centred form, and reported as written: %s.",
                         text_string(&names)));
}

static void note_rescues(ensemble *ensemble) {
    size_t count = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        count += ensemble->members[c].was_rescued;
    if (count > 0)
        LIST_PUSH(
            ensemble->job, ensemble->notes,
            job_format(
                ensemble->job,
                "Warm-up restarted %zu of %zu chains from a region of negligible probability.",
                count, ensemble->count));
}

static void note_effort(run *run, outcome last_failure) {
    ensemble *ensemble = run->ensemble;
    job *job = ensemble->job;
    note_rescues(ensemble);
    if (run->warmup->shared.centring)
        note_centring(ensemble, run->warmup->shared.centring);
    if (tempering_is_used(ensemble))
        tempering_report(ensemble);
    if (run->warmup->retries > 0)
        LIST_PUSH(job, ensemble->notes,
                  job_format(job,
                             "Sampling %s, so it began again with a smaller step (%d %s); all "
                             "earlier draws were discarded.",
                             last_failure == ATTEMPT_DIVERGED ? "diverged" : "mixed slowly",
                             run->warmup->retries,
                             run->warmup->retries == 1 ? "retry" : "retries"));
    if (ensemble->options->draws == SAMPLING_AUTOMATIC && run->draws->length > DEFAULT_DRAWS)
        LIST_PUSH(job, ensemble->notes,
                  job_format(job, "R-hat and ESS asked for more draws, so each chain has %zu.",
                             run->draws->length));
    for (size_t c = 0; c < ensemble->count; c++)
        if (ensemble->members[c].output_complaint[0]) {
            job_warn(job, "%s\nThe generated quantities of such draws are NaN.",
                     ensemble->members[c].output_complaint);
            break;
        }
}

static void require_room_for_draws(job *job, const draws *draws, const sampling_options *options) {
    long length = options->draws == SAMPLING_AUTOMATIC
                      ? DEFAULT_DRAWS
                      : round_up(options->draws, options->thin) / options->thin;
    double values = (double)length * (double)(draws_width(draws) * draws->chain_count);
    double memory = (double)capacity_of_memory(), gigabytes = sizeof(double) / 1e9;
    if (values > memory)
        job_fail(job,
                 "error: the draws would take %.0f GB of memory, and this machine has %.0f\n"
                 "Save fewer variables with --keep or --drop, or ask for fewer with --draws.",
                 values * gigabytes, memory * gigabytes);
}

/* Returns false after an interrupt. */
static bool sample_with_retries(run *run) {
    outcome ending = ATTEMPT_INTERRUPTED, last_failure = ATTEMPT_ENDED;
    for (bool is_tuned = samplers_tune(run->warmup); is_tuned;
         is_tuned = samplers_retry(run->warmup)) {
        ending = attempt(run);
        if (ending == ATTEMPT_ENDED || ending == ATTEMPT_INTERRUPTED)
            break;
        last_failure = ending;
        draws_resize(run->draws, 0);
    }
    note_effort(run, last_failure);
    return ending == ATTEMPT_ENDED;
}

static void describe_chains(const run *run, const sampling_result *result) {
    draws *draws = run->draws;
    draws->max_depth = run->ensemble->options->max_depth;
    for (size_t c = 0; c < draws->chain_count; c++) {
        const kernel *kernel = &run->ensemble->members[c].chain->kernel;
        draws_chain *described = &draws->chains[c];
        described->step_size = kernel->step;
        metric_variances(kernel->metric, described->inverse_metric);
        described->warmup_iterations = (size_t)run->warmup->iterations;
        described->warmup_seconds = result->warmup_seconds;
        described->sampling_seconds = result->sampling_seconds;
    }
}

/* Chooses how any discrete parameters are sampled, and returns a note of that, or NULL. */
static const char *settle_discrete(job *job, const model **sampled, sampling_options *options) {
    const model *given = *sampled;
    if (given->discrete_count == 0 || options->sampler == SAMPLER_GIBBS)
        return NULL;
    const model *summed = given->sum_out(job, given);
    *sampled = summed ? summed : given;
    if (!summed && given->dimension == 0)
        options->sampler = SAMPLER_GIBBS;
    return summed ? "The discrete parameters were summed out, and drawn exactly for each draw."
                  : "The discrete parameters could not be summed out, so they were updated one at "
                    "a time.";
}

sampling_result sampling_run(job *job, const model *model, const sampling_options *options) {
    sampling_options chosen = *options;
    const char *discrete_note = settle_discrete(job, &model, &chosen);
    options = &chosen;
    double began = seconds_now();
    size_t chain_count = (size_t)options->chains;
    run run = {.draws = draws_new(job, model, chain_count, options->keep)};
    require_room_for_draws(job, run.draws, options);
    run.ensemble = ensemble_new(job, model, options);
    draws *saved = options->save_warmup ? draws_new(job, model, chain_count, options->keep) : NULL;
    if (discrete_note)
        LIST_PUSH(job, run.ensemble->notes, discrete_note);
    run.warmup = warmup_new(run.ensemble, saved);
    run.diagnostics = diagnostics_new(job, run.draws, options->interval, (size_t)options->threads);

    bool has_finished = sample_with_retries(&run);
    ensemble_show_progress(run.ensemble, PHASE_DONE, run.done, run.done);
    double ended = seconds_now(), warmup_ended = run.draws->length ? run.attempt_began : ended;
    sampling_result result = {.draws = run.draws,
                              .warmup = saved,
                              .is_interrupted = !has_finished,
                              .diagnostics = run.diagnostics,
                              .metric = metric_name(run.warmup->shared.metric),
                              .gradient_count = ensemble_gradient_count(run.ensemble),
                              .warmup_seconds = warmup_ended - began,
                              .sampling_seconds = ended - warmup_ended,
                              .notes = run.ensemble->notes.items,
                              .note_count = run.ensemble->notes.count,
                              .doubt = run.ensemble->doubt};
    describe_chains(&run, &result);
    return result;
}
