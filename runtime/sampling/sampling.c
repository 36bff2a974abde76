/* The outer loop of a run: tune, draw, diagnose, and then stop, draw more, or start again with
 * another kernel. The kernel is fixed while draws are kept, and a replaced attempt's draws are
 * discarded, so the kept draws always come from one invariant kernel. */
#include "runtime/sampling/sampling.h"

#include "base/capacity.h"
#include "base/clock.h"
#include "base/platform/platform.h"
#include "runtime/chain/transitions.h"
#include "runtime/draws/store.h"
#include "runtime/ensemble/alternation.h"
#include "runtime/ensemble/relabelling.h"
#include "runtime/ensemble/start.h"
#include "runtime/marginal/spikes.h"
#include "runtime/sampling/checkpoint.h"
#include "runtime/sampling/notes.h"
#include "runtime/sampling/samplers.h"
#include "runtime/sampling/trust.h"
#include "runtime/shrinkage/shrinkage.h"
#include "runtime/subsampling/subsampling.h"
#include "runtime/tempering/tempering.h"

#include <math.h>

/* Limits on what `auto` may spend unasked. */
enum {
    DEFAULT_DRAWS = 1000,
    FEW_DRAWS = 300,
    MOST_DRAWS = 32000,
    MOST_STORED_VALUES = 1 << 27,
    MOST_WIDE_DRAWS = 4000, /* However many values they have. */
    MOST_DISCARDED = 2,
};
enum { FORECAST_PARTS = 16 };
#define MOST_OPERATIONS 1e12
/* A kernel that should give independent draws, and gives a smaller share, is sticking somewhere. */
#define LEAST_EFFECTIVE_SHARE 0.06

/* The diagnostics of one column need about this many numbers for each of its draws. */
enum { NUMBERS_TO_ASSESS = 14 };
/* A value's text takes up to about this many times its own size. */
enum { SIZES_IN_TEXT = 3 };

sampling_options sampling_defaults(void) {
    return (sampling_options){
        .chains = 4,
        .threads = platform_core_count(),
        .draws = SAMPLING_AUTOMATIC,
        .warmup = SAMPLING_AUTOMATIC,
        .thin = 1,
        .max_depth = 10,
        .interval = 0.89,
    };
}

/* The first chain's first few iterations tell the model how much work is left. */
static void forecast_work(const ensemble *ensemble, const member *member) {
    long length = ensemble->round.length, sampled = length / FORECAST_PARTS + 1;
    if (member->index > 0 || !ensemble->model->expect_calls ||
        (member->iterations != 1 && member->iterations != 1 + sampled))
        return;
    double multiple = (double)length * (double)ensemble->count / (double)sampled;
    ensemble->model->expect_calls(member->chain->work, member->iterations == 1 ? 0 : multiple,
                                  MIN((size_t)ensemble->options->threads, ensemble->count));
}

static bool keep_draw(member *member, const void *context) {
    const run *run = context;
    const ensemble *ensemble = run->ensemble;
    forecast_work(ensemble, member);
    if (run->moments)
        setup_note_position(run->moments, member);
    long thin = ensemble->options->thin;
    double *is_divergent = &member->chain->stats[STAT_DIVERGENT];
    member->has_diverged |= *is_divergent != 0;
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
    return steps * chain_step_cost(ensemble->model);
}

static long round_up(long count, long multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

static void plan_until(run *run, long planned) {
    long thin = run->ensemble->options->thin;
    draws_resize(run_draws(run), (size_t)(round_up(planned, thin) / thin));
    run->planned = planned;
    run->is_lengthened = run->done > 0;
    ensemble_plan_round(run->ensemble,
                        (round_plan){planned - run->done, PHASE_SAMPLING, run->done, planned});
}

/* The length that should make R-hat and ESS good, or zero if the budget cannot reach it. Draws that
 * have mixed are doubled, for the audit. */
static long longer_length(const run *run, const assessment *found) {
    const ensemble *ensemble = run->ensemble;
    long thin = ensemble->options->thin;
    double done = (double)run->done;
    double values = (double)(draws_width(run_draws(run)) * ensemble->count);
    double spent = operations_after(run, 0);
    double affordable = done + (MOST_OPERATIONS - spent) / (operations_after(run, 1) - spent);
    double storable = fmin(MOST_DRAWS, fmax(MOST_STORED_VALUES / values, MOST_WIDE_DRAWS));
    double most = fmin(affordable, (double)thin * storable);
    double shortfall = found->has_mixed ? 1.55 : DIAGNOSTICS_LEAST_ESS / found->least_ess;
    /* Chains that never meet count as a draw or two each, however long they run. */
    bool are_apart = found->least_ess < 2.5 * (double)ensemble->count;
    if (are_apart || most < 1.2 * done || done * shortfall > 1.5 * most)
        return 0;
    shortfall = fmax(shortfall, (found->worst_r_hat - 1) / (found->r_hat_limit - 1));
    double wanted = done * fmin(fmax(1.3 * shortfall, 1.5), 4);
    return (long)fmin(wanted, most) / (100 * thin) * (100 * thin);
}

/* The disk that a finished fit takes, as a length of the run's own rows. If columns are dropped,
 * the fit has a copy of the others. */
static size_t length_on_disk(const run *run, size_t length) {
    const sampling_options *options = run->ensemble->options;
    const draws *draws = run_draws(run);
    size_t saved, width = draws_width(draws);
    draws_saved_fields(draws->job, draws, &saved);
    bool has_text = (double)(saved * length * draws->chain_count) <= options->most_text_values;
    size_t copies = options->folder ? (saved < width) + SIZES_IN_TEXT * (size_t)has_text : 0;
    return length + copies * length * saved / width;
}

/* Processes that share a run must decide alike, and may see different disks. */
static bool has_disk_for(const run *run, long iterations) {
    ensemble *ensemble = run->ensemble;
    const mc_team *team = ensemble->options->team;
    size_t length = (size_t)(iterations / ensemble->options->thin);
    bool has_room = store_has_room(run_draws(run), length_on_disk(run, length));
    comm_broadcast(team, 0, &has_room, sizeof has_room);
    if (!has_room)
        LIST_PUSH(ensemble->job, ensemble->notes,
                  "R-hat and ESS asked for more draws, but the disk has no room for them.");
    return has_room;
}

static long first_length(const sampling_options *options) {
    long usual = options->first_draws ? options->first_draws : DEFAULT_DRAWS;
    return options->draws == SAMPLING_AUTOMATIC ? usual * options->thin : options->draws;
}

static void begin_attempt(run *run) {
    ensemble *ensemble = run->ensemble;
    relabelling_fix_rule(ensemble->relabelling);
    run->is_sampling = true;
    run->done = 0;
    run->warmup_seconds = clock_seconds() - run->began;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        /* Saved warm-up rows have used this stream, and must not change the kept ones. */
        m->chain->output_random = random_seeded(ensemble->options->seed, m->index, RANDOM_OUTPUT);
        if (m->chain->sweeper)
            sweeper_freeze(m->chain->sweeper);
    }
    warmup_forget_draws(run->warmup);
    run->has_long_moves = samplers_finish(run->warmup);
    const sampling_options *options = ensemble->options;
    const special_kernel *special = samplers_special_kernel(ensemble);
    bool needs_few = special ? special->needs_few_draws && special->needs_few_draws(ensemble)
                             : alternation_is_guided(ensemble) && ensemble->guide->has_few_draws;
    plan_until(run, needs_few ? FEW_DRAWS * options->thin : first_length(options));
}

/* Only a checkpoint that was tampered with can leave rows missing. */
static void require_all_rows(const ensemble *ensemble) {
    for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++)
        if (ensemble_common_rows(ensemble, kind) < ensemble->draws[kind]->length)
            job_fail(ensemble->job, "%s: error: the checkpoint is damaged",
                     ensemble->options->folder);
}

typedef enum { ATTEMPT_ENDED, ATTEMPT_GOES_ON, ATTEMPT_REPLACED } attempt_outcome;

/* Where joint moves are dear, only some iterations make one, and the rest cannot have stuck. That
 * is allowed for if more draws can follow. One rare wait in a tail spoils the ESS of few draws, so
 * those are lengthened first. */
static bool guide_is_slow(const run *run, const assessment *found) {
    const ensemble *ensemble = run->ensemble;
    double rate = transport_joint_rate(ensemble->members[0].chain->transport);
    double share = ensemble->options->draws == SAMPLING_AUTOMATIC ? fmin(rate, 1) : 1;
    return run->done >= first_length(ensemble->options) &&
           found->least_ess <
               LEAST_EFFECTIVE_SHARE * share * (double)run->done * (double)ensemble->count;
}

/* Plans the warm-up of a kernel that may do better, if there is one. A divergence is discarded only
 * for a kernel that can vouch for the region where it happened. */
static bool replace_kernel(run *run, const assessment *found, bool is_hopeless) {
    const ensemble *ensemble = run->ensemble;
    warmup *warmup = run->warmup;
    if (run->discarded.attempts >= MOST_DISCARDED ||
        operations_after(run, 3 * (double)first_length(ensemble->options)) > MOST_OPERATIONS)
        return false;
    double draw_count = (double)run->done * (double)ensemble->count;
    bool is_slow = found->least_ess < LEAST_EFFECTIVE_SHARE * draw_count;
    if (tempering_is_used(ensemble))
        return is_hopeless && tempering_search_again(warmup);
    const special_kernel *special = samplers_special_kernel(ensemble);
    if (special) {
        is_hopeless |= is_slow && special->fails_if_slow;
        bool may_try_nuts = is_hopeless && ensemble->options->warmup == SAMPLING_AUTOMATIC;
        if (may_try_nuts)
            warmup_plan_nuts_instead(warmup);
        return may_try_nuts;
    }
    if (run->discarded.attempts == 0 && (is_hopeless || is_slow) && shrinkage_plan(warmup, true))
        return true;
    /* A guided chain sticks where the guide is poor, and a second try might only miss that place.
     */
    if (alternation_is_guided(ensemble))
        return (is_hopeless || guide_is_slow(run, found)) && alternation_drop_guide(warmup);
    if (alternation_is_used(ensemble)) {
        if (is_slow && found->divergences == 0 && alternation_use_slices(ensemble, true))
            return true;
        bool may_try_nuts = is_hopeless && !found->has_mixed && found->divergences == 0 &&
                            warmup->round == 0 && !ensemble->exploration->partition->is_normal &&
                            ensemble->model->discrete_count == 0 &&
                            ensemble->options->warmup == SAMPLING_AUTOMATIC;
        if (may_try_nuts)
            warmup_plan_nuts(warmup);
        return may_try_nuts;
    }
    if (alternation_is_possible(ensemble) && !warmup->has_alternated &&
        (is_hopeless || (is_slow && ensemble->exploration->partition->is_normal))) {
        alternation_plan(warmup);
        return true;
    }
    bool is_sticking = is_slow && found->divergences == 0 &&
                       ensemble->members[0].chain->kernel.move == quarter_turn_move;
    if (is_sticking)
        warmup_plan_nuts_again(warmup);
    return is_sticking;
}

/* Stan's clients always fix the draws, so that is no sign that they want a slow kernel kept. */
static bool is_slow_for_client(const run *run, const assessment *found) {
    const draws *draws = run_draws(run);
    return run->ensemble->options->setup && !found->has_mixed && draws->length >= FEW_DRAWS &&
           found->least_ess < LEAST_EFFECTIVE_SHARE * (double)(draws->length * draws->chain_count);
}

static attempt_outcome judge_draws(run *run) {
    const ensemble *ensemble = run->ensemble;
    const sampling_options *options = ensemble->options;
    require_all_rows(ensemble);
    const assessment *found = diagnostics_assess(run->diagnostics);
    audit_finding missing = trust_may_audit(run) ? trust_audit(run) : (audit_finding){0};
    ensemble->members[0].chain->gradient_count += run->audit.gradient_count;
    run->audit.gradient_count = 0;
    if (run->is_extended || sampler_of(options)->never_draws_on)
        return ATTEMPT_ENDED;
    bool may_lengthen = options->draws == SAMPLING_AUTOMATIC;
    bool needs_more = found->has_mixed ? missing.column && missing.may_be_bad_luck : true;
    bool is_flawed = found->divergences > 0 || (found->has_mixed && !found->is_good) ||
                     (missing.column && !missing.may_be_bad_luck);
    if (!is_flawed && (!needs_more || !may_lengthen) && !is_slow_for_client(run, found))
        return ATTEMPT_ENDED;
    long longer = is_flawed ? 0 : longer_length(run, found);
    if (replace_kernel(run, found, longer <= run->done))
        return ATTEMPT_REPLACED;
    if (!may_lengthen || longer <= run->done || !has_disk_for(run, longer))
        return ATTEMPT_ENDED;
    plan_until(run, longer);
    return ATTEMPT_GOES_ON;
}

/* A checkpoint of the first format may end a round short of the plan. */
static attempt_outcome after_round(run *run) {
    run->done += run->ensemble->round.length;
    if (run->done >= run->planned)
        return judge_draws(run);
    ensemble_plan_round(run->ensemble, (round_plan){run->planned - run->done, PHASE_SAMPLING,
                                                    run->done, run->planned});
    return ATTEMPT_GOES_ON;
}

static void require_room(const run *run, long iterations) {
    draws *draws = run_draws(run);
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

static void discard(run *run, checkpoints *checkpoints) {
    trust_note_discarded(run);
    samplers_reopen(run->warmup);
    run->is_sampling = false;
    draws_resize(run_draws(run), 0);
    for (size_t c = 0; c < run->ensemble->count; c++)
        run->ensemble->members[c].stored[DRAWS_KEPT] = 0;
    if (checkpoints)
        checkpoints_expire(checkpoints);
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
static bool sample(run *run, checkpoints *checkpoints) {
    while (!run->has_ended || extend(run)) {
        if (!run->is_sampling) {
            if (!samplers_tune(run->warmup))
                return false;
            begin_attempt(run);
        }
        if (!ensemble_round(run->ensemble, &(round_steps){.after_move = keep_draw}, run))
            return false;
        attempt_outcome outcome = after_round(run);
        /* An interrupt cuts the audit short. */
        if (ensemble_is_interrupted(run->ensemble))
            return false;
        run->has_ended = outcome == ATTEMPT_ENDED;
        if (outcome == ATTEMPT_REPLACED)
            discard(run, checkpoints);
    }
    return true;
}

static void describe_chains(const run *run, const sampling_result *result) {
    draws *draws = run_draws(run);
    for (size_t c = 0; c < draws->chain_count; c++) {
        const kernel *kernel = &run->ensemble->members[c].chain->kernel;
        draws_chain *described = &draws->chains[c];
        if (run->moments && run->has_ended)
            setup_describe(run->moments, &run->ensemble->members[c], described);
        described->step_size = kernel->step;
        metric_variances(kernel->metric, described->inverse_metric);
        described->warmup_iterations = (size_t)run->warmup->iterations;
        described->warmup_seconds = result->warmup_seconds;
        described->sampling_seconds = result->sampling_seconds;
    }
}

typedef struct {
    const model *sampled, *explored; /* As for start_chains. */
    const indicators *indicators;
} forms;

static bool may_begin(const run *run, run_beginning how) {
    return run->resumed == NOT_BEGUN || run->resumed == how;
}

/* Discrete parameters are summed out where they can be, except indicators, which move with the
 * values that they govern. Gibbs sampling needs the sum only to explore. */
static forms choose_forms(job *job, const model *given, sampling_options *options, const run *run) {
    bool may_flip = !sampler_of(options)->always_tempers && may_begin(run, BEGUN_WITH_INDICATORS);
    const indicators *indicators = NULL;
    if (given->discrete_count == 0) {
        const model *spiked = may_flip && sampling_chooses_kernel(options)
                                  ? spikes_add_indicators(job, given, &indicators)
                                  : NULL;
        options->initial_discrete = NULL;
        return (forms){spiked ? spiked : given, spiked ? spiked : given, indicators};
    }
    indicators = indicators_find(job, given);
    if (indicators && indicators->are_few && may_flip)
        return (forms){given, given, indicators};
    bool is_gibbs = sampler_of(options)->moves == MOVES_BY_SWEEP;
    const model *summed = is_gibbs && given->dimension == 0 ? NULL
                          : run->resumed == BEGUN_BY_SIZE   ? given->sum_out_by_size(job, given)
                                                            : given->sum_out(job, given);
    if (!summed && given->dimension == 0)
        options->sampler = SAMPLER_GIBBS;
    return (forms){summed && !is_gibbs ? summed : given, summed, indicators};
}

static const char *name_of_metric(const run *run) {
    if (samplers_special_kernel(run->ensemble))
        return "none";
    return alternation_is_used(run->ensemble) ? "laplace" : metric_name(run->warmup->shared.metric);
}

static sampling_result report(run *run) {
    ensemble *ensemble = run->ensemble;
    for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++)
        if (!run->has_ended)
            draws_resize(ensemble->draws[kind], ensemble_common_rows(ensemble, kind));
    problem_list problems = run->has_ended ? trust_find_problems(run) : (problem_list){0};
    notes_write(run);
    json_object *rule = relabelling_report(ensemble->relabelling);
    double seconds = clock_seconds() - run->began;
    double warmup_seconds = run->is_sampling ? run->warmup_seconds : seconds;
    sampling_result result = {.draws = run_draws(run),
                              .warmup = ensemble->draws[DRAWS_WARMUP],
                              .is_interrupted = !run->has_ended,
                              .is_extended = run->is_extended,
                              .is_tempered = tempering_is_used(ensemble),
                              .diagnostics = run->diagnostics,
                              .metric = name_of_metric(run),
                              .gradient_count = ensemble_gradient_count(ensemble),
                              .warmup_seconds = warmup_seconds,
                              .sampling_seconds = seconds - warmup_seconds,
                              .notes = ensemble->notes.items,
                              .note_count = ensemble->notes.count,
                              .relabelling = rule,
                              .problems = problems,
                              .details = ensemble->details.items,
                              .detail_count = ensemble->details.count};
    describe_chains(run, &result);
    return result;
}

static unsigned count_shortages(const model *model) {
    return model->count_shortages ? model->count_shortages(model) : 0;
}

sampling_result sampling_run(job *job, const model *model, const sampling_options *options) {
    sampling_options chosen = *options;
    run run = {.began = clock_seconds()};
    unsigned shortages = count_shortages(model);
    run.resumed = options->resumes ? checkpoints_read_beginning(job, options->folder) : NOT_BEGUN;
    forms forms = choose_forms(job, model, &chosen, &run);
    /* The chains are made later, so they would not notice. */
    job_require_memory(job, count_shortages(model) == shortages);
    run.ensemble = ensemble_new(job, forms.sampled, &chosen);
    run.ensemble->indicators = forms.indicators;
    run.ensemble->is_gibbs_asked = sampler_of(options)->moves == MOVES_BY_SWEEP;
    options = &chosen;
    run.warmup = warmup_new(run.ensemble);
    run.diagnostics =
        diagnostics_new(job, run_draws(&run), options->interval, (size_t)options->threads);
    diagnostics_stop_at(run.diagnostics, options->stop);
    checkpoints *checkpoints = options->folder ? checkpoints_new(&run) : NULL;
    require_room(&run, MAX(first_length(options), options->extension));
    bool may_subsample = forms.sampled == model && (may_begin(&run, BEGUN_WITH_SUBSAMPLING) ||
                                                    run.resumed == BEGUN_AT_KNOWN_MODES);
    if (!may_subsample || !subsampling_start(run.ensemble, &run.known_modes))
        start_chains(run.ensemble, forms.explored, run.known_modes);
    run.moments = setup_begin(run.ensemble);
    if (!ensemble_is_interrupted(run.ensemble))
        alternation_equip(run.ensemble);
    /* A checkpoint's kernels rest on the whole exploration and its guide, so it is left as it is.
     */
    if (ensemble_is_interrupted(run.ensemble))
        return (sampling_result){run_draws(&run), run.ensemble->draws[DRAWS_WARMUP],
                                 .is_interrupted = true};
    if (checkpoints && checkpoints_load(checkpoints) && run.is_sampling)
        run.has_long_moves = samplers_finish(run.warmup);
    if (alternation_is_guided(run.ensemble))
        alternation_finish_guide(run.ensemble);
    if (sample(&run, checkpoints) && checkpoints)
        checkpoints_save(checkpoints);
    for (size_t c = 0; c < run.ensemble->count; c++) {
        history_free(job, &run.ensemble->members[c].history);
        chain_rest(run.ensemble->members[c].chain);
    }
    return report(&run);
}
