/* Moves of the hyperparameters, or of an indicator, that carry the latent values along. */
#pragma once

#include "runtime/marginal/guide.h"
#include "runtime/marginal/indicators.h"

/* The indicators and the guide may be NULL. */
transport *transport_new(job *job, const exploration *exploration, const indicators *indicators,
                         const guide *guide, chain *chain, int max_depth);

/* What transport_move does after another kernel's move. The indicators are always flipped. */
void transport_set_chance_of_long_moves(transport *transport, double chance, bool needs_gradient);
void transport_move(chain *chain);

/* A kernel that alternates those moves with a move of the whitened latent values. */
void alternating_move(chain *chain);

/* The share of long moves that were accepted since the last call. */
double transport_take_acceptance(transport *transport);
/* Where few are, each hyperparameter also gets a slice move in each iteration. Returns
 * whether that is a change. */
bool transport_use_slices(transport *transport, bool uses_slices);

/* Whether the alternating kernel follows the guide. Checkpoints store these numbers. */
typedef enum { GUIDE_UNTRIED, GUIDE_USED, GUIDE_DROPPED } guidance;
void transport_set_guidance(transport *transport, guidance guidance);
guidance transport_guidance(const transport *transport);
/* The joint moves of the hyperparameters in each guided iteration, on average. */
void transport_set_joint_rate(transport *transport, double rate);
double transport_joint_rate(const transport *transport);

/* Adds this padded vector to the hyperparameters that joint moves propose. */
void transport_shift_proposals(transport *transport, const double *shift);

/* The operations in one round of long moves, as a guess. */
double transport_cost(const exploration *exploration, const indicators *indicators);

void transport_transfer(archive *archive, transport *transport);
