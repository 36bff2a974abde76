/* Each exploring round tunes the step by dual averaging, and then refits the centring and the
 * metric to the pooled draws. Rounds grow until the chains agree; a closing round tunes the final
 * step. */
#include "runtime/ensemble/warmup.h"

#include "base/scratch.h"
#include "runtime/chain/centring_fit.h"
#include "runtime/chain/hierarchy.h"
#include "runtime/chain/metric_fit.h"
#include "runtime/chain/step_size.h"
#include "runtime/chain/transitions.h"
#include "runtime/ensemble/long_steps.h"
#include "runtime/ensemble/pooling.h"
#include "runtime/ensemble/relabelling.h"

#include <limits.h>
#include <math.h>

/* Iterations of each of four chains. The last length repeats, and grows in a very long warm-up. */
static const long round_lengths[] = {16, 14, 20, 30, 45, 70, 100, 150};

enum {
    CLOSING_LENGTH = 30,
    LEAST_WINDOW = 6,
    SETTLED_ROUND = 4, /* From here on, chains that differ are taken to be in different modes. */
    HARD_ROUNDS = 6,
    MOST_ROUNDS = 11,
    FIRST_DEPTH = 4,
};

#define DEFAULT_ACCEPT 0.85
#define WARY_ACCEPT 0.94
#define QUARTER_TURN_ACCEPT 0.9
/* Quarter turns are tried below this many leapfrog steps an iteration, and kept below this
 * correlation between successive draws. */
#define QUARTER_TURN_LEAPFROGS 12.0
#define QUARTER_TURN_CORRELATION 0.7
/* Trees this small show that the metric has little left to learn. */
#define EASY_LEAPFROGS 6.0
/* A fit may cost as much as this many iterations of every chain. */
#define FIT_ITERATIONS 40.0
/* Until a trajectory diverges, non-centring is used only if it helps by this margin. */
#define CENTRING_SHARE 0.75
/* Where a funnel may be undetected, non-centring is kept unless it is this much worse. */
#define CAUTIOUS_CENTRING_SHARE 1.5

static window all_chains(const ensemble *ensemble) {
    window all = {JOB_ARRAY(ensemble->job, const history *, ensemble->count),
                  .chain_count = ensemble->count};
    for (size_t c = 0; c < ensemble->count; c++)
        all.chains[c] = &ensemble->members[c].history;
    return all;
}

warmup *warmup_new(ensemble *ensemble) {
    warmup *made = JOB_NEW(ensemble->job, warmup);
    double given = ensemble->options->target_accept;
    *made = (warmup){ensemble,
                     .target_accept =
                         given > 0 ? given : sampling_accept(ensemble->options, DEFAULT_ACCEPT)};
    made->shared = (kernel){.move = nuts_move, .metric = &ensemble->members[0].own_metric};
    made->pooled = all_chains(ensemble);
    return made;
}

static void transfer_pooled(archive *archive, const ensemble *ensemble, window *pooled) {
    ARCHIVE_COUNT(archive, pooled->chain_count, ensemble->count);
    archive_require(archive, pooled->chain_count > 0);
    for (size_t k = 0, c = 0; k < pooled->chain_count; k++) {
        while (!archive->is_loading && pooled->chains[k] != &ensemble->members[c].history)
            c++;
        ARCHIVE_COUNT(archive, c, ensemble->count - 1);
        pooled->chains[k] = &ensemble->members[c].history;
    }
}

void warmup_transfer(archive *archive, warmup *warmup) {
    size_t dimension = warmup->ensemble->model->dimension;
    warmup->avoids_quarter_turns = archive_number(archive, warmup->avoids_quarter_turns, INT16_MAX);
    if (!archive->is_first_format)
        archive_flag(archive, &warmup->has_alternated);
    ARCHIVE_COUNT(archive, warmup->round, INT16_MAX);
    ARCHIVE_COUNT(archive, warmup->iterations, SAMPLING_MOST_ITERATIONS);
    ARCHIVE_COUNT(archive, warmup->last_length, SAMPLING_MOST_ITERATIONS);
    archive_real_within(archive, &warmup->leapfrogs, 0, CHAIN_MOST_COUNT);
    double *reals[] = {&warmup->target_accept, &warmup->divergences, &warmup->earlier_leapfrogs,
                       &warmup->round_accept, &warmup->round_gain};
    for (size_t i = 0; i < COUNT_OF(reals); i++)
        archive_real(archive, reals[i]);
    archive_skip_retired(archive, 1);
    transfer_pooled(archive, warmup->ensemble, &warmup->pooled);
    warmup->shared.metric = metric_transfer(archive, warmup->shared.metric, dimension);
    archive_require(archive, warmup->shared.metric != NULL);
    centring_transfer(archive, &warmup->hierarchy, dimension);
    if (!archive_number(archive, warmup->shared.centring != NULL, 1))
        return;
    if (archive->is_loading)
        warmup->shared.centring = JOB_NEW(archive->job, centring);
    centring_transfer(archive, (centring *)warmup->shared.centring, dimension);
}

/* A chain on its own refits its scales often, from the later half of its draws. */
static bool refit_alone(member *member) {
    size_t count = member->history.count;
    if (member->is_pooled || count % (count < 16 ? 4 : 8) != 0)
        return false;
    history_fit_scales(&member->history, MIN(MAX(count / 2, 4), 16), member->own_metric.scales);
    chain_settle(member->chain);
    step_size_search(member->chain);
    return true;
}

bool warmup_save(member *member, const void *context) {
    const warmup *warmup = context;
    const ensemble *ensemble = warmup->ensemble;
    if (ensemble->draws[DRAWS_WARMUP] &&
        (warmup->iterations + member->iterations - 1) % ensemble->options->thin == 0)
        ensemble_store(ensemble, member, DRAWS_WARMUP);
    return true;
}

static void restart_tuner(member *member, const warmup *warmup) {
    member->tuner =
        step_tuner_new(&member->chain->kernel, warmup->round_accept, warmup->round_gain);
}

static void begin_tuning(member *member, const void *context) {
    const warmup *warmup = context;
    chain_settle(member->chain);
    if (warmup->stage == STAGE_EXPLORE)
        step_size_search(member->chain);
    restart_tuner(member, warmup);
}

static bool tune(member *member, const void *context) {
    const warmup *warmup = context;
    chain *chain = member->chain;
    history_add(&member->history, chain->here);
    warmup_save(member, warmup);
    chain->kernel.step = step_tuner_update(&member->tuner, chain->stats[STAT_ACCEPT]);
    if (warmup->stage == STAGE_EXPLORE && refit_alone(member))
        restart_tuner(member, warmup);
    return true;
}

void warmup_end_tuning(member *member, const void *context) {
    (void)context;
    member->chain->kernel.step = step_tuner_result(&member->tuner);
}

/* Chains that share a metric share their mean step, unless one needs a much shorter one. */
static void pool_steps(ensemble *ensemble) {
    double log_sum = 0, count = 0;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
        if (m->is_pooled) {
            log_sum += log(m->chain->kernel.step);
            count++;
        }
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
        if (m->is_pooled)
            m->chain->kernel.step = fmin(exp(log_sum / count), 2 * m->chain->kernel.step);
}

void warmup_plan_round(warmup *warmup, warmup_stage stage, long length, long planned) {
    ensemble *ensemble = warmup->ensemble;
    long end = warmup->iterations + length, thin = ensemble->options->thin;
    warmup->stage = stage;
    ensemble_plan_round(ensemble, (round_plan){length, PHASE_WARMUP, warmup->iterations, planned});
    if (ensemble->draws[DRAWS_WARMUP])
        draws_resize(ensemble->draws[DRAWS_WARMUP], (size_t)((end + thin - 1) / thin));
}

void warmup_plan_next(warmup *warmup, warmup_stage stage, long length, long least) {
    long given = warmup->ensemble->options->warmup, left = given - warmup->iterations;
    bool is_given = given != SAMPLING_AUTOMATIC;
    if (is_given && left < 2 * length)
        length = left;
    if (length > 0)
        warmup_plan_round(warmup, stage, length,
                          is_given ? given : MAX(warmup->iterations + length, least));
    else
        warmup->stage = STAGE_TUNED;
}

bool warmup_round(warmup *warmup, const round_steps *steps) {
    ensemble *ensemble = warmup->ensemble;
    long length = ensemble->round.length;
    if (!ensemble_round(ensemble, steps, warmup))
        return false;
    pool_steps(ensemble);
    double total = (double)MAX(length, 1) * (double)ensemble->count;
    warmup->leapfrogs = warmup->divergences = 0;
    for (size_t c = 0; c < ensemble->count; c++) {
        warmup->leapfrogs += (double)ensemble->members[c].leapfrogs / total;
        warmup->divergences += (double)ensemble->members[c].divergences / total;
    }
    warmup->iterations += length;
    warmup->last_length = (size_t)length;
    return true;
}

typedef struct {
    warmup *warmup;
    window window;
    bool are_apart;
} shared_fit;

static void fit_shared(job *scratch, void *context) {
    const shared_fit *fit = context;
    warmup *warmup = fit->warmup;
    const ensemble *ensemble = warmup->ensemble;
    double share = warmup->round >= SETTLED_ROUND && warmup->divergences > 0 ? 1 : CENTRING_SHARE;
    /* A long step may take a chain down a neck that warm-up has not seen. */
    share = long_steps_are_needed_for_scales(ensemble) ? CAUTIOUS_CENTRING_SHARE : share;
    warmup->shared.centring =
        centring_fit(ensemble->job, scratch, &warmup->hierarchy, &fit->window, share);
    double step_cost = chain_step_cost(ensemble->model);
    metric_budget budget = {step_cost, FIT_ITERATIONS * (double)ensemble->count *
                                           warmup->leapfrogs * step_cost};
    warmup_sample sample =
        sample_new(scratch, &fit->window, warmup->shared.centring, fit->are_apart);
    metric fitted = metric_fit(ensemble->job, scratch, &sample, budget);
    warmup->shared.metric = JOB_KEEP(ensemble->job, fitted);
}

/* The links are linear approximations, so they are made again as the chains settle. */
static void find_hierarchy(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    if (warmup->hierarchy.link_count == 0 || (warmup->round != 1 && warmup->round != SETTLED_ROUND))
        return;
    const member *pooled = ensemble->members;
    while (pooled->is_behind)
        pooled++;
    warmup->hierarchy = hierarchy_find(ensemble->job, pooled->chain);
}

static bool is_any_behind(const ensemble *ensemble) {
    for (size_t c = 0; c < ensemble->count; c++)
        if (ensemble->members[c].is_behind)
            return true;
    return false;
}

/* Refits the shared kernel. Returns how far the chains disagree: infinity if one was behind. */
static double refit(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    const history *first = &ensemble->members[0].history;
    size_t recent = MIN(first->capacity, MIN(first->count, warmup->last_length + 4) / 2);
    if (recent < LEAST_WINDOW)
        return INFINITY;
    relabelling_gather(ensemble->relabelling, recent);
    for (size_t c = 0; c < ensemble->count; c++)
        chain_rest(ensemble->members[c].chain);
    shared_fit fit = {warmup, pooling_choose(ensemble, warmup->shared.centring, recent), false};
    warmup->pooled = fit.window;
    find_hierarchy(warmup);
    double disagreement = is_any_behind(ensemble) ? INFINITY : window_disagreement(&fit.window);
    bool has_settled = warmup->round >= SETTLED_ROUND;
    fit.are_apart = has_settled && disagreement > 25;
    scratch_run(ensemble->job, fit_shared, &fit);
    if (warmup->round >= 3 && sampler_of(ensemble->options)->adapts_to_model) {
        pooling_rescue(ensemble, recent, has_settled ? 0.1 : 0.01);
        long_steps_plan(ensemble, &fit.window, warmup->leapfrogs);
    }
    return disagreement;
}

/* Early trajectories are cut short, since a better metric is coming. */
static void set_kernels(warmup *warmup, transition *move, bool is_closing) {
    ensemble *ensemble = warmup->ensemble;
    int max_depth = ensemble->options->max_depth;
    /* A round under a bad fit then costs only a few times the one before. */
    int grown_depth = MAX(FIRST_DEPTH, ilogb(warmup->leapfrogs + 1) + 2);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        int early_depth = FIRST_DEPTH + (m->is_pooled ? warmup->round : warmup->round / 2);
        m->chain->kernel = (kernel){
            .move = move,
            .metric = m->is_pooled ? warmup->shared.metric : &m->own_metric,
            .centring = m->is_pooled ? warmup->shared.centring : NULL,
            .step = m->chain->kernel.step,
            .rotates = m->is_pooled && !m->is_behind && warmup->round >= 2 &&
                       ensemble->options->step_size == 0,
            .max_depth = is_closing ? max_depth : MIN(max_depth, MIN(early_depth, grown_depth)),
        };
    }
}

/* Fewer chains need longer rounds to see as many draws. */
static long lengthen(const warmup *warmup, long length) {
    return length * MAX(1, 4 - (long)warmup->ensemble->count);
}

static bool is_given(const warmup *warmup) {
    return warmup->ensemble->options->warmup != SAMPLING_AUTOMATIC;
}

static long closing_length(const warmup *warmup) {
    long given = warmup->ensemble->options->warmup;
    return is_given(warmup) ? MAX(given / 8, MIN(given / 4, 2 * CLOSING_LENGTH))
                            : lengthen(warmup, CLOSING_LENGTH);
}

static void plan_exploring(warmup *warmup, long most_length) {
    size_t index = MIN((size_t)warmup->round, COUNT_OF(round_lengths) - 1);
    long length = lengthen(warmup, round_lengths[index]);
    if (warmup->round > MOST_ROUNDS)
        length = MAX(length, warmup->iterations / 2);
    length = 2 * length > most_length ? most_length : length;
    bool is_early = warmup->round < SETTLED_ROUND;
    set_kernels(warmup, nuts_move, false);
    warmup->earlier_leapfrogs = warmup->leapfrogs;
    warmup->round_accept = is_early ? 0.75 : warmup->target_accept;
    warmup->round_gain = is_early ? 6 : 4;
    long planned = warmup->iterations + length + CLOSING_LENGTH;
    warmup_plan_round(warmup, STAGE_EXPLORE, length,
                      MAX(warmup->ensemble->options->warmup, planned));
}

static void plan_closing(warmup *warmup, warmup_stage stage, transition *move, long length) {
    set_kernels(warmup, move, true);
    warmup->round_accept = move == nuts_move
                               ? warmup->target_accept
                               : sampling_accept(warmup->ensemble->options, QUARTER_TURN_ACCEPT);
    warmup->round_gain = 3;
    warmup_plan_round(warmup, stage, length, warmup->iterations + length);
}

static void close_with_nuts(warmup *warmup, long length) {
    /* Divergences this late show a tight region, where many steps would have to be split. */
    if (sampling_chooses_kernel(warmup->ensemble->options) && warmup->divergences > 0)
        warmup->target_accept = sampling_accept(warmup->ensemble->options, WARY_ACCEPT);
    plan_closing(warmup, STAGE_CLOSE, nuts_move, length);
}

static long trial_length(const warmup *warmup) {
    return closing_length(warmup) / (is_given(warmup) ? 2 : 1);
}

/* Tries quarter turns where NUTS's trees are small, and keeps them if they mix well. */
static void begin_closing(warmup *warmup) {
    warmup->earlier_leapfrogs = warmup->leapfrogs;
    if (sampling_chooses_kernel(warmup->ensemble->options) && !warmup->avoids_quarter_turns &&
        warmup->leapfrogs < QUARTER_TURN_LEAPFROGS && warmup->divergences == 0 &&
        trial_length(warmup) >= CLOSING_LENGTH)
        plan_closing(warmup, STAGE_TRIAL, quarter_turn_move, trial_length(warmup));
    else
        close_with_nuts(warmup, closing_length(warmup));
}

static void end_nuts(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    for (size_t c = 0; c < ensemble->count && ensemble->options->step_size > 0; c++)
        ensemble->members[c].chain->kernel.step = ensemble->options->step_size;
    warmup->stage = STAGE_NUTS_TUNED;
}

static void after_closing(warmup *warmup) {
    /* One wild draw can spoil the last fit, and only the closing round would show it. */
    bool is_spoilt = !(warmup->leapfrogs < 3 * warmup->earlier_leapfrogs);
    if (!is_given(warmup) && is_spoilt && warmup->round < MOST_ROUNDS)
        plan_exploring(warmup, LONG_MAX);
    else
        end_nuts(warmup);
}

static void after_trial(warmup *warmup) {
    long trial = trial_length(warmup), rest = closing_length(warmup) - trial;
    window latest = warmup->pooled;
    latest.length = MIN((size_t)trial, latest.chains[0]->capacity);
    if (warmup->divergences > 0 || !(window_autocorrelation(&latest) < QUARTER_TURN_CORRELATION))
        close_with_nuts(warmup, rest > 0 ? rest : trial);
    else if (rest > 0)
        plan_closing(warmup, STAGE_CLOSE, quarter_turn_move, rest);
    else
        after_closing(warmup);
}

static void plan_exactly(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    long left = ensemble->options->warmup - closing_length(warmup) - warmup->iterations;
    if (left > 0) {
        plan_exploring(warmup, left);
    } else if (closing_length(warmup) > 0) {
        begin_closing(warmup);
    } else {
        set_kernels(warmup, nuts_move, true);
        for (size_t c = 0; c < ensemble->count; c++) {
            chain_settle(ensemble->members[c].chain);
            step_size_search(ensemble->members[c].chain);
        }
        end_nuts(warmup);
    }
}

/* More rounds pay while the chains disagree, or the trees are large and still shrinking. */
static bool is_tuned(const warmup *warmup, double disagreement) {
    if (warmup->round < 3 || disagreement > 0.5)
        return warmup->round >= MOST_ROUNDS;
    if (warmup->leapfrogs < EASY_LEAPFROGS && warmup->divergences == 0)
        return true;
    return warmup->round >= MOST_ROUNDS ||
           (warmup->round >= HARD_ROUNDS && warmup->leapfrogs > 0.85 * warmup->earlier_leapfrogs);
}

static void after_exploring(warmup *warmup) {
    warmup->round++;
    double disagreement = refit(warmup);
    if (is_given(warmup))
        plan_exactly(warmup);
    else if (is_tuned(warmup, disagreement))
        begin_closing(warmup);
    else
        plan_exploring(warmup, LONG_MAX);
}

/* A checkpoint holds no recent draws while the chains sample, so a later warm-up does without. */
void warmup_forget_draws(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    for (size_t c = 0; c < ensemble->count; c++)
        ensemble->members[c].history.count = 0;
    warmup->pooled = all_chains(ensemble);
}

void warmup_plan_nuts(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        if (m->chain->kernel.move == alternating_move)
            chain_evaluate(m->chain, m->chain->here);
        m->is_pooled = false;
    }
    warmup->leapfrogs = 0;
    if (sampler_of(ensemble->options)->adapts_to_model)
        warmup->hierarchy = hierarchy_find(ensemble->job, ensemble->members[0].chain);
    if (is_given(warmup))
        plan_exactly(warmup);
    else
        plan_exploring(warmup, LONG_MAX);
}

void warmup_plan_nuts_instead(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->chain->kernel.move = nuts_move;
        m->chain->kernel.context = NULL;
        chain_evaluate(m->chain, m->chain->here);
    }
    warmup_plan_nuts(warmup);
}

bool warmup_advance(warmup *warmup) {
    if (!warmup_round(warmup, &(round_steps){begin_tuning, tune, warmup_end_tuning}))
        return false;
    if (warmup->stage == STAGE_EXPLORE)
        after_exploring(warmup);
    else if (warmup->stage == STAGE_TRIAL)
        after_trial(warmup);
    else
        after_closing(warmup);
    return true;
}

void warmup_plan_nuts_again(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    warmup->avoids_quarter_turns = true;
    warmup->target_accept = sampling_accept(warmup->ensemble->options, WARY_ACCEPT);
    if (!is_given(warmup)) {
        warmup->round = MAX(warmup->round, SETTLED_ROUND);
        plan_exploring(warmup, LONG_MAX);
        return;
    }
    /* A warm-up of a given length is over, so the step can only be guessed. */
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->chain->kernel.move = nuts_move;
        m->chain->kernel.step = fmin(0.8 * m->chain->kernel.step, 1);
    }
}
