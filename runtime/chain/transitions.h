/* The ways in which a chain can move. Each leaves the posterior unchanged. */
#pragma once

#include "runtime/chain/chain.h"

/* The No-U-Turn sampler, in its multinomial form (Betancourt, 2017). */
void nuts_move(chain *chain);

/* A trajectory of about a quarter of a standard normal's period, after which a normal's draw is
 * independent of its start. NUTS runs for half a period or more, where the squares barely
 * change. */
void quarter_turn_move(chain *chain);

/* Hamiltonian Monte Carlo with the kernel's number of steps. Their size varies at random. */
void hmc_move(chain *chain);
