/* Moves that use a fixed mixture of normals, one at each mode. Each has a Metropolis-Hastings
 * correction, so the mixture affects only how well the chain mixes. */
#pragma once

#include "runtime/tempering/mode.h"

/* Sets the modes' weights and heights. */
void mixture_weigh(mode_list modes);

/* Proposes a few independent draws from the mixture, then takes a NUTS step under the shape of the
 * mode that the chain is in. The shares are scratch: a number for each mode, then a vector. */
void mixture_move(chain *chain, mode_list modes, double *shares);
