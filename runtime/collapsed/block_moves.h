/* Moves of one block of a latent form, alone or together with some hyperparameters. */
#pragma once

#include "runtime/chain/chain.h"
#include "runtime/sparse/blocks.h"

/* One chain's working memory for one block. Nothing in it affects the draws. */
typedef struct block_mover block_mover;

/* One parabola stands in for each of the form's terms that is not quadratic, as in assembly_values.
 */
typedef struct {
    double *slopes, *curvatures;
} parabolas;

block_mover *block_mover_new(job *job, const latent_block *block, const parabolas *parabolas,
                             chain *chain);

/* Conditions on the other unknowns at the chain's point, for the calls below. Returns false if the
 * block has no normal there. These calls take and give the block's hyperparameters, in order. */
bool block_mover_enter(block_mover *mover, double *hypers);

/* Proposes these hyperparameters with the block drawn afresh, and returns whether that was
 * accepted. If not, it may retry with the block alone. With NULL, it proposes only the block. */
bool block_mover_move(block_mover *mover, const double *hypers, double log_hastings, bool retries);

/* The log density at these hyperparameters, with the block integrated out by Laplace's method, up
 * to a constant. It is minus infinity where the model refuses them. */
double block_mover_marginal(block_mover *mover, const double *hypers);

/* How far that call left the block from its mean at the chain's point, in standard deviations. */
double block_mover_distance(const block_mover *mover);

/* Takes the chain there with no Metropolis test, and draws the block if the model accepts that. */
void block_mover_place(block_mover *mover, const double *hypers);
