#include "runtime/marginal/guide.h"

#include "runtime/marginal/laplace_space.h"

/* The effective draws of the hyperparameters that an iteration must give, however dear they are. */
#define LEAST_EFFECTIVE_SHARE 0.27
/* Past this, more joint moves would add little to the least ESS. */
#define MOST_EFFECTIVE_SHARE 0.8
/* It must give this many if there are to be few draws. */
#define SHARE_IF_FEW_DRAWS 0.9
#define STEPS_A_TRAJECTORY 3.0
/* The operations that storing and summarising one value of a draw is worth. */
#define OUTPUT_COST 30.0
/* An iteration may always spend this many on joint moves, which is too little to notice. They count
 * for less where the whitened values still depend on the hyperparameters, so it may spend more. */
#define FREE_COST 3e4
#define FREE_COST_IF_INEXACT 1.2e5
/* A short warm-up places a mean well enough only if the scan is this narrow, and so nearly normal,
 * and the mean is so many standard deviations away. */
#define WIDEST_SHIFTED 0.15
#define LEAST_SHIFT 0.4
#define THOROUGH 8.0
/* The stand-in is tested where this share of a scan lies beyond. Its fit there may be worse than at
 * the peak by that much, in log density. */
#define TAIL_SHARE 1e-3
#define MOST_SHORTFALL 3.0
/* A few draws are noisy where there are many latent values, so a failure is tested again. */
enum { FEW_DRAWS = 4, MANY_DRAWS = 32 };

/* Parabolas that were learned in a basin say little about a neck, where the latent values are
 * elsewhere. */
static bool is_of_one_kind(const exploration *e) {
    const partition *partition = e->partition;
    if (!partition->assembly || !e->is_complete || e->has_jumps || exploration_separate_peaks(e))
        return false;
    return partition->is_normal || !exploration_needs_long_moves(e);
}

/* How far the mean log weight of the stand-in's draws falls below Laplace's estimate of the mass.
 * Each call makes the same draws, so that much of their noise cancels between two places. */
static double shortfall_at(const exploration *e, const assembly *frozen, const double *hypers,
                           random_stream random, int draws) {
    marginal *m = e->marginal;
    laplace_space *space = m->space;
    if (!marginal_enter(m, hypers, *exploration_warm_start(e, hypers, 0)) ||
        !stand_in_fit(space, frozen, m->trial, hypers))
        return INFINITY;
    double shortfall = marginal_level(m) - m->trial->log_volume;
    size_t count = e->partition->latent_count;
    for (int draw = 0; draw < draws; draw++) {
        random_fill_normal(&random, space->step, count);
        laplace_colour(space, m->trial, space->step, space->trial.position);
        if (!laplace_try(space, m->trial, &space->trial))
            return INFINITY;
        shortfall -= space->trial.lp / draws;
    }
    return shortfall;
}

/* Where a scale is large, groups whose outcomes are all alike have effects far wider than any fixed
 * parabola allows. Guided chains would then seldom go there, and Laplace's method understates the
 * mass there too, so the audit would not notice. */
static bool reaches_tails(const exploration *e, const assembly *frozen, uint64_t seed, int draws) {
    if (e->partition->is_normal)
        return true;
    random_stream random = random_seeded(seed, 2, RANDOM_GUIDE);
    double most = shortfall_at(e, frozen, e->peaks.items[0].hypers, random, draws) + MOST_SHORTFALL;
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++)
        for (int is_upper = 0; is_upper < 2; is_upper++) {
            double at = profile_quantile(&s->density, is_upper ? 1 - TAIL_SHARE : TAIL_SHARE);
            if (!(shortfall_at(e, frozen, scan_between(s, at).centre, random, draws) < most))
                return false;
        }
    return true;
}

static double joint_cost(const exploration *e, double fit_cost) {
    return e->partition->plan->solve_cost + chain_step_cost(e->marginal->chain->model) / 2 +
           fit_cost;
}

guide *guide_new(job *job, const exploration *e, uint64_t seed) {
    marginal *m = e->marginal;
    const peak *peak = e->peaks.items;
    if (!is_of_one_kind(e) || !marginal_enter(m, peak->hypers, peak->mode))
        return NULL;
    guide made = {stand_in_learn(job, m->space, m->here, random_seeded(seed, 0, RANDOM_GUIDE)),
                  .proposal = joint_proposal_new(job, e),
                  .thoroughness = exploration_needs_long_moves(e) ? THOROUGH : 1};
    if (!made.stand_in.assembly || !made.proposal ||
        !(reaches_tails(e, made.stand_in.assembly, seed, FEW_DRAWS) ||
          reaches_tails(e, made.stand_in.assembly, seed, MANY_DRAWS)))
        return NULL;
    const model *model = m->chain->model;
    double solve = e->partition->plan->solve_cost, step = chain_step_cost(model);
    made.joint_cost = joint_cost(e, interpolant_hoped_cost(m, made.stand_in.assembly));
    made.latent_cost = OUTPUT_COST * (double)model->dimension +
                       (made.stand_in.is_nearly_exact ? solve + step / 2
                                                      : STEPS_A_TRAJECTORY * (2 * solve + step));
    return JOB_KEEP(job, made);
}

void guide_finish(job *job, guide *guide, const exploration *e, uint64_t seed) {
    if (guide->is_finished)
        return;
    const assembly *frozen = guide->stand_in.assembly;
    guide->interpolant = interpolant_new(job, e->marginal, frozen, e->peaks.items,
                                         random_seeded(seed, 1, RANDOM_GUIDE));
    guide->joint_cost = joint_cost(e, guide->interpolant ? interpolant_cost(guide->interpolant)
                                                         : stand_in_cost(frozen));
    guide->is_finished = true;
}

bool guide_fit(const guide *guide, laplace_space *space, laplace *fit, const double *hypers) {
    return (guide->interpolant && interpolant_fit(guide->interpolant, space, fit, hypers)) ||
           stand_in_fit(space, guide->stand_in.assembly, fit, hypers);
}

/* Laplace's error in a scale grows with the number of groups, while the scale's posterior narrows.
 */
bool guide_measure_shift(const guide *guide, const partition *partition, const window *draws,
                         double *shift) {
    size_t count = window_draw_count(draws);
    bool is_shifted = false;
    for (size_t j = 0; j < partition->hyper_count && !guide->stand_in.is_nearly_exact; j++) {
        const scan *scan = guide->proposal->scans[j];
        double mean = 0;
        for (size_t i = 0; i < count; i++)
            mean += (window_position(draws, i)[partition->hypers[j]] - scan->mean) / (double)count;
        shift[j] = scan->sd < WIDEST_SHIFTED && fabs(mean) > LEAST_SHIFT * scan->sd ? mean : 0;
        is_shifted |= shift[j] != 0;
    }
    return is_shifted;
}

/* An independence sampler that accepts a share a of its moves gets about a / (2 - a) effective
 * draws from each. */
static double rate_for(double effective_share, double acceptance) {
    return fmin(effective_share * (2 - acceptance) / acceptance, GUIDE_MOST_RATE);
}

double guide_joint_rate(const guide *guide, double acceptance) {
    double free_cost = guide->stand_in.is_nearly_exact ? FREE_COST : FREE_COST_IF_INEXACT;
    double affordable = (free_cost + 0.15 * guide->latent_cost) / guide->joint_cost;
    return fmin(fmax(affordable, rate_for(LEAST_EFFECTIVE_SHARE, acceptance)),
                rate_for(MOST_EFFECTIVE_SHARE, acceptance));
}

double guide_kept_rate(const guide *guide, double acceptance) {
    return guide->has_few_draws ? rate_for(SHARE_IF_FEW_DRAWS, acceptance)
                                : guide_joint_rate(guide, acceptance);
}

double guide_least_cost(const guide *guide) {
    return guide->latent_cost +
           rate_for(LEAST_EFFECTIVE_SHARE, GUIDE_USUAL_ACCEPTANCE) * guide->joint_cost;
}
