#include "runtime/marginal/guide.h"

/* The effective draws of the hyperparameters that an iteration must give, however dear they are. */
#define LEAST_EFFECTIVE_SHARE 0.27
/* Past this, more joint moves would add little to the least ESS. */
#define MOST_EFFECTIVE_SHARE 0.8
#define STEPS_A_TRAJECTORY 3.0
/* The operations that storing and summarising one value of a draw is worth. */
#define OUTPUT_COST 30.0
/* An iteration may always spend this many on joint moves, which is too little to notice. */
#define FREE_COST 5e4
#define THOROUGH 8.0

/* Parabolas that were learned in a basin say little about a neck, where the latent values are
 * elsewhere. */
static bool is_of_one_kind(const exploration *e) {
    const partition *partition = e->partition;
    if (!partition->assembly || !e->is_complete || e->has_jumps || exploration_separate_peaks(e))
        return false;
    return partition->is_normal || !exploration_needs_long_moves(e);
}

const guide *guide_new(job *job, const exploration *e, uint64_t seed) {
    marginal *m = e->marginal;
    const peak *peak = e->peaks.items;
    if (!is_of_one_kind(e) || !marginal_enter(m, peak->hypers, peak->mode))
        return NULL;
    guide made = {stand_in_learn(job, m->space, m->here, random_seeded(seed, 0, RANDOM_GUIDE)),
                  .proposal = joint_proposal_new(job, e),
                  .thoroughness = exploration_needs_long_moves(e) ? THOROUGH : 1};
    if (!made.stand_in.assembly || !made.proposal)
        return NULL;
    const model *model = m->chain->model;
    double solve = e->partition->plan->solve_cost, step = chain_step_cost(model);
    made.interpolant =
        interpolant_new(job, m, made.stand_in.assembly, peak, random_seeded(seed, 1, RANDOM_GUIDE));
    made.joint_cost = solve + step / 2 +
                      (made.interpolant ? interpolant_cost(made.interpolant)
                                        : stand_in_cost(made.stand_in.assembly));
    made.latent_cost = OUTPUT_COST * (double)model->dimension +
                       (made.stand_in.is_nearly_exact ? solve + step / 2
                                                      : STEPS_A_TRAJECTORY * (2 * solve + step));
    return JOB_KEEP(job, made);
}

bool guide_fit(const guide *guide, laplace_space *space, laplace *fit, const double *hypers) {
    return (guide->interpolant && interpolant_fit(guide->interpolant, space, fit, hypers)) ||
           stand_in_fit(space, guide->stand_in.assembly, fit, hypers);
}

/* An independence sampler that accepts a share a of its moves gets about a / (2 - a) effective
 * draws from each. */
static double rate_for(double effective_share, double acceptance) {
    return fmin(effective_share * (2 - acceptance) / acceptance, GUIDE_MOST_RATE);
}

double guide_joint_rate(const guide *guide, double acceptance) {
    double affordable = (FREE_COST + 0.15 * guide->latent_cost) / guide->joint_cost;
    return fmin(fmax(affordable, rate_for(LEAST_EFFECTIVE_SHARE, acceptance)),
                rate_for(MOST_EFFECTIVE_SHARE, acceptance));
}

double guide_least_cost(const guide *guide) {
    return guide->latent_cost +
           rate_for(LEAST_EFFECTIVE_SHARE, GUIDE_USUAL_ACCEPTANCE) * guide->joint_cost;
}
