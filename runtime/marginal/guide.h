/* What makes the alternating kernel cheap where the model has a latent form and one basin: a normal
 * for the latent values that takes one factorisation, and one proposal for all the hyperparameters.
 * It is a function of the exploration and the seed, so a resumed run recomputes it. */
#pragma once

#include "runtime/chain/history.h"
#include "runtime/marginal/interpolant.h"
#include "runtime/marginal/joint_proposal.h"
#include "runtime/marginal/stand_in.h"

#define GUIDE_MOST_RATE 3.0
#define GUIDE_USUAL_ACCEPTANCE 0.6

typedef struct {
    stand_in stand_in;
    const interpolant *interpolant; /* It may be NULL. */
    const joint_proposal *proposal;
    double
        thoroughness; /* Multiplies the chance that a joint move is followed by one along a scan. */
    double joint_cost, latent_cost; /* The operations in one move of each kind. */
    bool has_few_draws; /* Then each must be nearly independent. The caller may set it. */
    bool is_finished;
} guide;

/* Returns NULL if the posterior is not of that kind. */
guide *guide_new(job *job, const exploration *exploration, uint64_t seed);
/* Builds its interpolant, once, before any use. Until then its costs assume that this succeeds. */
void guide_finish(job *job, guide *guide, const exploration *exploration, uint64_t seed);

/* Its normal for the latent values, as stand_in_fit gives it. */
bool guide_fit(const guide *guide, laplace_space *space, laplace *fit, const double *hypers);

/* How far the draws show that the scans have misplaced the hyperparameters. Returns whether any is.
 */
bool guide_measure_shift(const guide *guide, const partition *partition, const window *draws,
                         double *shift);

/* The joint moves that an iteration should make, given the share that are accepted. */
double guide_joint_rate(const guide *guide, double acceptance);
/* The same for an iteration whose draw may be kept. */
double guide_kept_rate(const guide *guide, double acceptance);
/* The operations in an iteration that makes no more of them than it must. */
double guide_least_cost(const guide *guide);
