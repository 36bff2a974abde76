#include "runtime/sampling/sampling.h"

#include "base/capacity.h"
#include "base/clock.h"
#include "base/text.h"
#include "runtime/draws/store.h"
#include "runtime/relabelling/relabelling.h"
#include "runtime/sampling/checkpoint.h"
#include "runtime/sampling/samplers.h"
#include "runtime/sampling/transitions.h"
#include "runtime/tempering/tempering.h"

#include <math.h>
#include <sched.h>

/* What `auto` may spend on its own account. */
enum {
    DEFAULT_DRAWS = 1000,
    MOST_DRAWS = 32000,
    MOST_STORED_VALUES = 1 << 27,
    MOST_WIDE_DRAWS = 4000, /* However many values they have. */
    MOST_RETRIES = 4,
};
#define MOST_OPERATIONS 1e12

/* Divergences tend to come early, so a short first round saves most of a doomed attempt. */
enum { FIRST_ROUND = 150 };
/* The diagnostics of one column need about this many numbers for each of its draws. */
enum { NUMBERS_TO_ASSESS = 14 };
/* A value takes this many times its own size on disk, once its text is there too. */
enum { SIZES_WITH_TEXT = 4 };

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

/* A chain can meet a region too tight for its step without diverging, and is then kept out of it.
 * Refusals in a row are the sign. NUTS averages its acceptance over a tree, so fewer suffice, and
 * fewer still where slow mixing or retries have shown that the posterior is awkward. */
static bool is_stuck(const run *run, const member *member) {
    if (member->chain->kernel.move != nuts_move)
        return member->refusals >= 5;
    return member->refusals >= (run->is_lengthened || run->warmup->retries >= 2 ? 2 : 3);
}

static bool keep_draw(member *member, const void *context) {
    const run *run = context;
    const ensemble *ensemble = run->ensemble;
    long thin = ensemble->options->thin;
    double *is_divergent = &member->chain->stats[STAT_DIVERGENT];
    member->has_diverged |= *is_divergent != 0;
    if (run->ends_at_trouble && (member->has_diverged || is_stuck(run, member)))
        return false;
    if (thin > 1 && (run->done + member->iterations) % thin != 0 &&
        member->iterations < ensemble->round.length)
        return true;
    /* Thinning must not hide a divergence. */
    *is_divergent = member->has_diverged;
    member->has_diverged = false;
    ensemble_store(ensemble, member, DRAWS_KEPT);
    return true;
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
           !run->is_extended && options->step_size == 0 && run->warmup->retries < MOST_RETRIES &&
           (run->warmup->retries < 2 || run->warmup->divergences < 0.03) &&
           operations_after(run, 3 * (double)planned) < MOST_OPERATIONS;
}

static long round_up(long count, long multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

static draws *kept_draws(const run *run) {
    return run->ensemble->draws[DRAWS_KEPT];
}

static void plan_round(run *run) {
    long end = run->planned;
    if (run->ends_at_trouble && run->done == 0)
        end = MIN(round_up(FIRST_ROUND, run->ensemble->options->thin), end);
    ensemble_plan_round(run->ensemble,
                        (round_plan){end - run->done, PHASE_SAMPLING, run->done, run->planned});
}

static void plan_until(run *run, long planned) {
    long thin = run->ensemble->options->thin;
    draws_resize(kept_draws(run), (size_t)(round_up(planned, thin) / thin));
    run->planned = planned;
    run->is_lengthened = run->done > 0;
    run->ends_at_trouble = can_retry(run, planned);
    plan_round(run);
}

/* The length that should make R-hat and ESS good, or zero if the budget has no hope of it. */
static long longer_length(const run *run, const assessment *found) {
    const ensemble *ensemble = run->ensemble;
    long thin = ensemble->options->thin;
    double done = (double)run->done;
    double values = (double)(draws_width(kept_draws(run)) * ensemble->count);
    double spent = operations_after(run, 0);
    double affordable = done + (MOST_OPERATIONS - spent) / (operations_after(run, 1) - spent);
    double storable = fmin(MOST_DRAWS, fmax(MOST_STORED_VALUES / values, MOST_WIDE_DRAWS));
    double most = fmin(affordable, (double)thin * storable);
    double shortfall = DIAGNOSTICS_LEAST_ESS / found->least_ess;
    /* Chains that never meet count as a draw or two each, however long they run. */
    bool are_apart = found->least_ess < 2.5 * (double)ensemble->count;
    if (are_apart || most < 1.2 * done || done * shortfall > 1.5 * most)
        return 0;
    shortfall = fmax(shortfall, (found->worst_r_hat - 1) / (found->r_hat_limit - 1));
    double wanted = done * fmin(fmax(1.3 * shortfall, 1.5), 4);
    return (long)fmin(wanted, most) / (100 * thin) * (100 * thin);
}

/* Processes that share a run must decide alike, and may see different disks. */
static bool has_disk_for(const run *run, long iterations) {
    ensemble *ensemble = run->ensemble;
    const mc_team *team = ensemble->options->team;
    size_t length = (size_t)(iterations / ensemble->options->thin);
    bool has_room = store_has_room(kept_draws(run), SIZES_WITH_TEXT * length);
    team_share(team, 0, &has_room, sizeof has_room);
    if (!has_room)
        LIST_PUSH(ensemble->job, ensemble->notes,
                  "R-hat and ESS asked for more draws, but the disk has no room for them.");
    return has_room;
}

static long first_length(const sampling_options *options) {
    return options->draws == SAMPLING_AUTOMATIC ? DEFAULT_DRAWS * options->thin : options->draws;
}

static void begin_attempt(run *run) {
    ensemble *ensemble = run->ensemble;
    relabelling_fix_rule(ensemble->relabelling);
    run->is_sampling = true;
    run->done = 0;
    run->warmup_seconds = clock_seconds() - run->began;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->refusals = 0;
        /* Saved warm-up rows have used this stream, and must not change the kept ones. */
        m->chain->output_random = random_seeded(ensemble->options->seed, m->index, RANDOM_OUTPUT);
        if (m->chain->sweeper)
            sweeper_freeze(m->chain->sweeper);
    }
    plan_until(run, first_length(ensemble->options));
}

/* Only a checkpoint that was tampered with can leave rows missing. */
static void require_all_rows(const ensemble *ensemble) {
    for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++)
        if (ensemble_common_rows(ensemble, kind) < ensemble->draws[kind]->length)
            job_fail(ensemble->job, "%s: error: the checkpoint is damaged",
                     ensemble->options->folder);
}

static attempt_outcome judge_draws(run *run) {
    const ensemble *ensemble = run->ensemble;
    const sampling_options *options = ensemble->options;
    require_all_rows(ensemble);
    if (run->is_extended || options->draws != SAMPLING_AUTOMATIC ||
        options->sampler == SAMPLER_NUTS)
        return ATTEMPT_ENDED;
    const assessment *found = diagnostics_assess(run->diagnostics);
    if (found->has_mixed || found->divergences > 0)
        return ATTEMPT_ENDED;
    /* Quarter turns that mix far worse than in their trial are sticking somewhere. */
    bool is_slow = found->least_ess < 0.06 * (double)run->planned * (double)ensemble->count;
    if (is_slow && ensemble->members[0].chain->kernel.move == quarter_turn_move &&
        can_retry(run, run->planned))
        return ATTEMPT_STALLED;
    long longer = longer_length(run, found);
    if (longer <= run->done || !has_disk_for(run, longer))
        return ATTEMPT_ENDED;
    plan_until(run, longer);
    return ATTEMPT_GOES_ON;
}

static attempt_outcome after_round(run *run) {
    const ensemble *ensemble = run->ensemble;
    for (size_t c = 0; c < ensemble->count && run->ends_at_trouble; c++) {
        if (ensemble->members[c].divergences > 0)
            return ATTEMPT_DIVERGED;
        if (is_stuck(run, &ensemble->members[c]))
            return ATTEMPT_STALLED;
    }
    run->done += ensemble->round.length;
    if (run->done >= run->planned)
        return judge_draws(run);
    plan_round(run);
    return ATTEMPT_GOES_ON;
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

static void note_effort(const run *run) {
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
                             run->last_failure == ATTEMPT_DIVERGED ? "diverged" : "mixed slowly",
                             run->warmup->retries,
                             run->warmup->retries == 1 ? "retry" : "retries"));
    if (run->is_extended)
        LIST_PUSH(job, ensemble->notes, "The fit was extended after it had finished.");
    else if (run->is_lengthened)
        LIST_PUSH(job, ensemble->notes,
                  job_format(job, "R-hat and ESS asked for more draws, so each chain has %zu.",
                             kept_draws(run)->length));
    for (size_t c = 0; c < ensemble->count; c++)
        if (ensemble->members[c].output_complaint[0]) {
            job_warn(job, "%s\nThe generated quantities of such draws are NaN.",
                     ensemble->members[c].output_complaint);
            break;
        }
}

static void require_room(const run *run, long iterations) {
    draws *draws = kept_draws(run);
    long thin = run->ensemble->options->thin, length = round_up(iterations, thin) / thin;
    int64_t numbers = NUMBERS_TO_ASSESS * length * (int64_t)draws->chain_count;
    if (!capacity_holds(numbers) && numbers > capacity_of_memory())
        job_fail(draws->job,
                 "error: the draws would take %.1f GB of memory to summarise, and the limit is "
                 "%.1f\nAsk for fewer with --draws, or keep fewer with --thin.",
                 (double)numbers * sizeof(double) / 1e9,
                 (double)capacity_of_memory() * sizeof(double) / 1e9);
    store_require_room(draws, (size_t)length);
}

static void retry(run *run, attempt_outcome failure, checkpoints *checkpoints) {
    run->last_failure = failure;
    run->is_sampling = false;
    draws_resize(kept_draws(run), 0);
    for (size_t c = 0; c < run->ensemble->count; c++)
        run->ensemble->members[c].stored[DRAWS_KEPT] = 0;
    if (checkpoints)
        checkpoints_expire(checkpoints);
    samplers_retry(run->warmup);
}

/* An extension keeps the kernel and every draw, whatever it meets. */
static bool extend(run *run) {
    const sampling_options *options = run->ensemble->options;
    require_all_rows(run->ensemble);
    long done = round_up(run->planned, options->thin);
    if (options->extension <= done)
        return false;
    run->has_ended = false;
    run->is_extended = true;
    run->done = done;
    plan_until(run, options->extension);
    return true;
}

/* Returns false after an interrupt. */
static bool sample_with_retries(run *run, checkpoints *checkpoints) {
    while (!run->has_ended || extend(run)) {
        if (!run->is_sampling) {
            if (!samplers_tune(run->warmup))
                return false;
            begin_attempt(run);
        }
        if (!ensemble_round(run->ensemble, &(round_steps){.after_move = keep_draw}, run))
            return false;
        attempt_outcome outcome = after_round(run);
        run->has_ended = outcome == ATTEMPT_ENDED;
        if (outcome == ATTEMPT_DIVERGED || outcome == ATTEMPT_STALLED)
            retry(run, outcome, checkpoints);
    }
    return true;
}

static void describe_chains(const run *run, const sampling_result *result) {
    draws *draws = kept_draws(run);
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

static sampling_result report(const run *run) {
    ensemble *ensemble = run->ensemble;
    for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++)
        if (!run->has_ended)
            draws_resize(ensemble->draws[kind], ensemble_common_rows(ensemble, kind));
    note_effort(run);
    json_object *rule = relabelling_report(ensemble->relabelling);
    double seconds = clock_seconds() - run->began;
    double warmup_seconds = run->is_sampling ? run->warmup_seconds : seconds;
    sampling_result result = {.draws = kept_draws(run),
                              .warmup = ensemble->draws[DRAWS_WARMUP],
                              .is_interrupted = !run->has_ended,
                              .is_extended = run->is_extended,
                              .diagnostics = run->diagnostics,
                              .metric = metric_name(run->warmup->shared.metric),
                              .gradient_count = ensemble_gradient_count(ensemble),
                              .warmup_seconds = warmup_seconds,
                              .sampling_seconds = seconds - warmup_seconds,
                              .notes = ensemble->notes.items,
                              .note_count = ensemble->notes.count,
                              .doubt = ensemble->doubt,
                              .relabelling = rule};
    describe_chains(run, &result);
    return result;
}

sampling_result sampling_run(job *job, const model *model, const sampling_options *options) {
    sampling_options chosen = *options;
    const char *discrete_note = settle_discrete(job, &model, &chosen);
    options = &chosen;
    run run = {.began = clock_seconds()};
    run.ensemble = ensemble_new(job, model, options);
    if (discrete_note)
        LIST_PUSH(job, run.ensemble->notes, discrete_note);
    run.warmup = warmup_new(run.ensemble);
    run.diagnostics =
        diagnostics_new(job, kept_draws(&run), options->interval, (size_t)options->threads);
    diagnostics_stop_at(run.diagnostics, options->stop);
    checkpoints *checkpoints = options->folder ? checkpoints_new(&run) : NULL;
    require_room(&run, MAX(first_length(options), options->extension));
    if (!checkpoints || !checkpoints_load(checkpoints))
        ensemble_start(run.ensemble);
    if (sample_with_retries(&run, checkpoints) && checkpoints)
        checkpoints_save(checkpoints);
    for (size_t c = 0; c < run.ensemble->count; c++) {
        history_free(job, &run.ensemble->members[c].history);
        chain_rest(run.ensemble->members[c].chain);
    }
    return report(&run);
}
