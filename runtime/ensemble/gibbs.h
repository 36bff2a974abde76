/* Gibbs sweeps, as a kernel of their own or between another kernel's moves. Both kernels preserve
 * the posterior, so their composition does too. */
#pragma once

#include "runtime/ensemble/warmup.h"

/* Gives each chain a sweeper if the run needs one, before the chains start. */
void gibbs_equip(ensemble *ensemble);

/* Updates every parameter once. */
void gibbs_move(chain *chain);

/* Updates the discrete parameters, after another kernel has moved the rest. */
void gibbs_move_discrete(chain *chain);

/* The warm-up of chains that only sweep. */
void gibbs_plan(warmup *warmup);
bool gibbs_advance(warmup *warmup);
