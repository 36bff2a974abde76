/* Moves of the hyperparameters, or of an indicator, that carry the latent values along. */
#pragma once

#include "runtime/marginal/exploration.h"
#include "runtime/marginal/indicators.h"

/* The indicators may be NULL. */
carrier *carrier_new(job *job, const exploration *exploration, const indicators *indicators,
                     chain *chain, int max_depth);

/* What carrier_move does after another kernel's move. The indicators are always flipped. */
void carrier_set_chance_of_long_moves(carrier *carrier, double chance);
void carrier_move(chain *chain);

/* A kernel that alternates those moves with a move of the whitened latent values. */
void alternating_move(chain *chain);

/* The share of long moves that were accepted since the last call. */
double carrier_take_acceptance(carrier *carrier);
/* Where few are, each hyperparameter also gets a slice move in each iteration. Returns
 * whether that is a change. */
bool carrier_use_slices(carrier *carrier, bool uses_slices);

/* The operations in one round of long moves, as a guess. */
double carrier_cost(const exploration *exploration, const indicators *indicators);

void carrier_transfer(archive *archive, carrier *carrier);
