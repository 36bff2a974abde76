/* Moves of the hyperparameters, or of an indicator, that carry the latent values along. */
#pragma once

#include "runtime/marginal/exploration.h"
#include "runtime/marginal/indicators.h"

/* The indicators may be NULL. */
transport *transport_new(job *job, const exploration *exploration, const indicators *indicators,
                         chain *chain, int max_depth);

/* What transport_move does after another kernel's move. The indicators are always flipped. */
void transport_set_chance_of_long_moves(transport *transport, double chance);
void transport_move(chain *chain);

/* A kernel that alternates those moves with a move of the whitened latent values. */
void alternating_move(chain *chain);

/* The share of long moves that were accepted since the last call. */
double transport_take_acceptance(transport *transport);
/* Where few are, each hyperparameter also gets a slice move in each iteration. Returns
 * whether that is a change. */
bool transport_use_slices(transport *transport, bool uses_slices);

/* The operations in one round of long moves, as a guess. */
double transport_cost(const exploration *exploration, const indicators *indicators);

void transport_transfer(archive *archive, transport *transport);
