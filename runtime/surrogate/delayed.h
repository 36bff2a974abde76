/* Delayed acceptance, for a few parameters whose density is costly. */
#pragma once

#include "runtime/ensemble/special_kernel.h"

extern const special_kernel delayed_kernel;

/* Gives the chains the kernel and plans its first round, if it suits the model and the options. */
bool delayed_plan(warmup *warmup);

/* The surrogate reaches along every scan and to every peak, so long moves are only a safeguard. */
void delayed_thin_long_moves(const ensemble *ensemble);

/* Whether the kernel is used, each draw is costly, and they are all but independent. Far fewer
 * than usual then meet the limits on R-hat and ESS with room to spare. */
bool delayed_needs_few_draws(const ensemble *ensemble);
