#include "runtime/ensemble/alternation.h"

#include "runtime/chain/transitions.h"
#include "runtime/ensemble/start.h"

#include <math.h>
#include <string.h>

/* Warm-up doubles from the first length while the chains disagree. */
enum { FIRST_LENGTH = 40, MOST_LENGTH = 1280 };
enum { MOST_SCANNED_IN_TURN = 4 };
#define MOST_DISAGREEMENT 0.5
#define TARGET_ACCEPT 0.88
#define FIRST_STEP 0.6
/* Where fewer long moves than this are accepted, slice moves are added. */
#define LEAST_ACCEPTANCE 0.4
/* In operations, for one iteration. */
#define MOST_COST 5e7
#define CHEAP_COST 1e5
/* In leapfrog steps, for an effective draw: where NUTS has shown that it sticks, and before it has
 * been tried with long moves. */
#define MOST_STEPS 500.0
#define MOST_STEPS_AT_FIRST 60.0
/* Beyond this, the scans propose poorly. */
#define MOST_MISFIT 4.0
/* The log of the factor by which a funnel changes the latent values' widths. */
#define LEAST_DEPTH 0.6
/* NUTS is judged once it has a metric, and by its slowest element, which looks slower than it is.
 */
enum { FIRST_COMPARED_ROUND = 5, LEAST_COMPARED = 30 };
#define MOST_CORRELATION 0.97
#define MARGIN 4.0
#define LEAST_LONG_CHANCE 0.1
/* NUTS seldom mixes a hierarchy as well as a guide does in fewer leapfrog steps than this multiple
 * of the dimension's fourth root, or than that multiple of its trajectories. */
#define FEWEST_NUTS_STEPS 9.0
#define FEWEST_TRAJECTORIES 1.5
/* A guide is dropped if fewer of its joint moves are accepted, or its steps must be shorter. */
#define LEAST_GUIDED_ACCEPTANCE 0.12
#define LEAST_GUIDED_STEP 0.1
/* Guided chains start in the posterior, and their hyperparameters seldom move in a short round. */
#define MOST_GUIDED_DISAGREEMENT 2.0
/* A chain has arrived if its log density is within the dimension and this much of the peak's, and
 * its hyperparameters are within that squared distance for each. */
#define ARRIVAL_GAP 15.0
#define ARRIVAL_DISTANCE 9.0

static bool has_transports(const ensemble *ensemble) {
    return ensemble->members[0].chain->transport != NULL;
}

static bool is_explored(const ensemble *ensemble) {
    const exploration *e = ensemble->exploration;
    return e && e->marginal && !e->has_images && e->marginal->chain->model == ensemble->model;
}

static double cost_of(const ensemble *ensemble) {
    return transport_cost(ensemble->exploration,
                          ensemble->model->discrete_count ? ensemble->indicators : NULL);
}

bool alternation_is_possible(const ensemble *ensemble) {
    const exploration *e = ensemble->exploration;
    if (!is_explored(ensemble) || !sampling_chooses_kernel(ensemble->options) ||
        e->has_similar_peaks || e->partition->has_latent_scales)
        return false;
    /* With no latent values to carry, it moves along one scan at a time, which suits only a few. */
    if (e->partition->is_whole && e->partition->hyper_count > MOST_SCANNED_IN_TURN)
        return false;
    /* The kernel cannot go where Laplace's method fails, so the scans must have found no mass
     * there. */
    if (e->partition->hyper_count > 0 && !e->is_complete)
        return false;
    return ensemble->model->discrete_count > 0 ||
           (e->partition->hyper_count > 0 && cost_of(ensemble) < MOST_COST);
}

/* In leapfrog steps, for an effective draw. */
static double expected_steps(const ensemble *ensemble) {
    const exploration *e = ensemble->exploration;
    double iterations = e->partition->is_normal ? 1.3 : 2 + 2 * e->peaks.items[0].misfit;
    return iterations * (2 + cost_of(ensemble) / chain_step_cost(ensemble->model));
}

static bool is_affordable(const ensemble *ensemble, double most_steps) {
    return ensemble->exploration->peaks.items[0].misfit < MOST_MISFIT &&
           (expected_steps(ensemble) < most_steps || cost_of(ensemble) < CHEAP_COST);
}

bool alternation_is_preferred(const ensemble *ensemble) {
    const exploration *e = ensemble->exploration;
    if (!alternation_is_possible(ensemble))
        return false;
    if (ensemble->model->discrete_count > 0 || e->has_jumps)
        return true;
    /* Tempering looks harder for further peaks. */
    return exploration_needs_long_moves(e) && exploration_separate_peaks(e) <= 1 &&
           is_affordable(ensemble, MOST_STEPS_AT_FIRST);
}

static double funnel_depth(const exploration *e) {
    double depth = 0;
    for (size_t k = 0; k < e->scans.count; k++)
        depth = fmax(depth, scan_funnel_depth(&e->scans.items[k]));
    return depth / (double)MAX(e->partition->latent_count, 1);
}

bool alternation_beats_nuts(const warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    if (warmup->has_alternated || !alternation_is_possible(ensemble) ||
        exploration_separate_peaks(ensemble->exploration) > 1)
        return false;
    /* Where non-centring has not removed a deep funnel, NUTS visits its neck rarely and sticks
     * there, so a run that has not yet been there looks healthy. */
    bool is_ending = warmup->stage != STAGE_EXPLORE,
         is_late = warmup->round >= FIRST_COMPARED_ROUND;
    bool is_shut = !warmup->shared.centring || warmup->divergences > 0;
    if ((is_ending || is_late) && is_shut && funnel_depth(ensemble->exploration) > LEAST_DEPTH &&
        is_affordable(ensemble, MOST_STEPS))
        return true;
    window latest = warmup->pooled;
    latest.length = MIN(warmup->last_length, latest.chains[0]->capacity);
    if (!is_late || latest.length < LEAST_COMPARED)
        return false;
    double correlation = fmin(window_autocorrelation(&latest), MOST_CORRELATION);
    double steps = warmup->leapfrogs * (1 + correlation) / (1 - correlation);
    return steps > MARGIN * expected_steps(ensemble);
}

bool alternation_is_used(const ensemble *ensemble) {
    return ensemble->members[0].chain->kernel.move == alternating_move;
}

static guidance guidance_of(const ensemble *ensemble) {
    return ensemble->guide ? transport_guidance(ensemble->members[0].chain->transport)
                           : GUIDE_DROPPED;
}

bool alternation_is_guided(const ensemble *ensemble) {
    return guidance_of(ensemble) == GUIDE_USED;
}

void alternation_finish_guide(const ensemble *ensemble) {
    guide_finish(ensemble->job, ensemble->guide, ensemble->exploration, ensemble->options->seed);
}

static bool guide_is_cheap(const warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    double steps = guide_least_cost(ensemble->guide) / chain_step_cost(ensemble->model);
    return steps < fmax(FEWEST_NUTS_STEPS * pow((double)ensemble->model->dimension, 0.25),
                        FEWEST_TRAJECTORIES * warmup->leapfrogs);
}

static bool have_arrived(const ensemble *ensemble) {
    const partition *partition = ensemble->exploration->partition;
    const peak *peak = ensemble->exploration->peaks.items;
    chain *first = ensemble->members[0].chain;
    point *top = chain_spare_point(first, chain_point_bit(first, first->here));
    memcpy(top->position, peak->mode.position, ensemble->model->dimension * sizeof(double));
    if (!chain_try_density(first, top))
        return false;
    for (const member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        hyper_vector hypers;
        marginal_gather(partition, m->chain->here->position, hypers);
        if (!(m->chain->here->lp > top->lp - (double)ensemble->model->dimension - ARRIVAL_GAP &&
              peak_distance(peak, hypers) < ARRIVAL_DISTANCE * (double)partition->hyper_count))
            return false;
    }
    return true;
}

bool alternation_wants_guide(const warmup *warmup) {
    if (guidance_of(warmup->ensemble) != GUIDE_UNTRIED || !guide_is_cheap(warmup))
        return false;
    /* A start that the user gives may be where no guide reaches, so NUTS brings the chains in. */
    if (warmup->ensemble->options->initial && !have_arrived(warmup->ensemble))
        return false;
    alternation_finish_guide(warmup->ensemble);
    return guide_is_cheap(warmup);
}

void alternation_equip(ensemble *ensemble) {
    const indicators *indicators = ensemble->model->discrete_count ? ensemble->indicators : NULL;
    if (is_explored(ensemble) && sampling_chooses_kernel(ensemble->options) &&
        ensemble->options->warmup != 0)
        ensemble->guide = guide_new(ensemble->job, ensemble->exploration, ensemble->options->seed);
    /* Each draw takes a dense factorisation to move the latent values, and another to save them. */
    if (ensemble->guide)
        ensemble->guide->has_few_draws =
            ensemble->model->has_solver &&
            ensemble->exploration->partition->assembly->dense.rows.count > 0 &&
            start_allows_few_draws(ensemble);
    if (!is_explored(ensemble) ||
        !(indicators || ensemble->guide || ensemble->partition->is_whole ||
          alternation_is_possible(ensemble) ||
          (sampler_of(ensemble->options)->has_long_moves &&
           exploration_needs_long_moves(ensemble->exploration))))
        return;
    for (size_t c = 0; c < ensemble->count; c++) {
        chain *chain = ensemble->members[c].chain;
        chain->transport = transport_new(ensemble->job, ensemble->exploration, indicators,
                                         ensemble->guide, chain, ensemble->options->max_depth);
    }
}

/* They may cost about as much as the kernel does. */
bool alternation_add_long_moves(const warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    if (!has_transports(ensemble) || !sampler_of(ensemble->options)->has_long_moves ||
        !exploration_needs_long_moves(ensemble->exploration))
        return false;
    double own = warmup->leapfrogs * chain_step_cost(ensemble->model) + CHEAP_COST;
    for (size_t c = 0; c < ensemble->count; c++)
        transport_set_chance_of_long_moves(ensemble->members[c].chain->transport,
                                           fmax(own / cost_of(ensemble), LEAST_LONG_CHANCE), true);
    return true;
}

void alternation_plan(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    warmup->has_alternated = true;
    warmup->shared.centring = NULL;
    ensemble->long_steps = NULL;
    warmup->leapfrogs = 1 + cost_of(ensemble) / chain_step_cost(ensemble->model);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->is_pooled = true;
        m->chain->kernel = (kernel){.move = alternating_move,
                                    .metric = &m->own_metric,
                                    .step = FIRST_STEP,
                                    .max_depth = ensemble->options->max_depth};
    }
    /* The step is tuned afresh in each round, so a warm-up of a given length has only one. */
    long given = ensemble->options->warmup;
    warmup_plan_next(warmup, STAGE_ALTERNATING, given == SAMPLING_AUTOMATIC ? FIRST_LENGTH : given,
                     0);
}

static void set_joint_rate(const ensemble *ensemble, double rate) {
    for (size_t c = 0; c < ensemble->count; c++)
        transport_set_joint_rate(ensemble->members[c].chain->transport, rate);
}

static void set_guidance(const ensemble *ensemble, guidance guidance) {
    for (size_t c = 0; c < ensemble->count; c++) {
        transport_set_guidance(ensemble->members[c].chain->transport, guidance);
        transport_take_acceptance(ensemble->members[c].chain->transport);
    }
}

void alternation_plan_guided(warmup *warmup) {
    set_guidance(warmup->ensemble, GUIDE_USED);
    set_joint_rate(warmup->ensemble,
                   guide_joint_rate(warmup->ensemble->guide, GUIDE_USUAL_ACCEPTANCE));
    alternation_plan(warmup);
}

bool alternation_drop_guide(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    /* A warm-up of a given length has been spent, so only a kernel that keeps the step can follow.
     */
    bool may_tune = ensemble->options->warmup == SAMPLING_AUTOMATIC;
    if (!may_tune && !alternation_is_possible(ensemble))
        return false;
    set_guidance(ensemble, GUIDE_DROPPED);
    warmup->has_alternated = !may_tune;
    if (!may_tune)
        warmup->stage = STAGE_TUNED;
    else if (alternation_is_preferred(ensemble))
        alternation_plan(warmup);
    else
        warmup_plan_nuts(warmup);
    return true;
}

static void begin_tuning(member *member, const void *context) {
    const warmup *warmup = context;
    bool is_guided = alternation_is_guided(warmup->ensemble);
    kernel inner = {.move = is_guided ? quarter_turn_move : nuts_move,
                    .step = member->chain->kernel.step};
    member->tuner =
        step_tuner_new(&inner, sampling_accept(warmup->ensemble->options, TARGET_ACCEPT), 3);
}

static bool tune(member *member, const void *context) {
    chain *chain = member->chain;
    history_add(&member->history, chain->here);
    chain->kernel.step = step_tuner_update(&member->tuner, chain->stats[STAT_ACCEPT]);
    return warmup_save(member, context);
}

bool alternation_use_slices(const ensemble *ensemble, bool uses_slices) {
    bool has_changed = false;
    for (size_t c = 0; c < ensemble->count; c++)
        has_changed = transport_use_slices(ensemble->members[c].chain->transport, uses_slices);
    return has_changed;
}

static bool guide_serves(const ensemble *ensemble, double acceptance) {
    for (size_t c = 0; c < ensemble->count && !ensemble->exploration->partition->is_normal; c++)
        if (!(ensemble->members[c].chain->kernel.step > LEAST_GUIDED_STEP))
            return false;
    return acceptance > LEAST_GUIDED_ACCEPTANCE;
}

/* Returns whether they were misplaced. */
static bool shift_proposals(const ensemble *ensemble, const window *latest) {
    hyper_vector shift = {0};
    bool is_shifted =
        latest->length >= LEAST_COMPARED &&
        guide_measure_shift(ensemble->guide, ensemble->exploration->partition, latest, shift);
    for (size_t c = 0; c < ensemble->count; c++)
        transport_shift_proposals(ensemble->members[c].chain->transport, shift);
    return is_shifted;
}

bool alternation_advance(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    if (!warmup_round(warmup, &(round_steps){begin_tuning, tune, warmup_end_tuning}))
        return false;
    double acceptance = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        acceptance += transport_take_acceptance(ensemble->members[c].chain->transport);
    acceptance /= (double)ensemble->count;
    if (!alternation_is_guided(ensemble)) {
        alternation_use_slices(ensemble, ensemble->model->discrete_count > 0 ||
                                             acceptance < LEAST_ACCEPTANCE);
    } else if (guide_serves(ensemble, acceptance)) {
        set_joint_rate(ensemble, guide_kept_rate(ensemble->guide, acceptance));
    } else if (alternation_drop_guide(warmup)) {
        return true;
    }
    window latest = warmup->pooled;
    latest.length = MIN(warmup->last_length * 3 / 4, latest.chains[0]->capacity);
    double most = alternation_is_guided(ensemble) ? MOST_GUIDED_DISAGREEMENT : MOST_DISAGREEMENT;
    bool is_new_proposal = alternation_is_guided(ensemble) && shift_proposals(ensemble, &latest) &&
                           warmup->last_length == FIRST_LENGTH;
    if (2 * warmup->last_length <= MOST_LENGTH &&
        (is_new_proposal || window_disagreement(&latest) > most))
        warmup_plan_next(warmup, STAGE_ALTERNATING, 2 * (long)warmup->last_length, 0);
    else
        warmup->stage = STAGE_TUNED;
    return true;
}
