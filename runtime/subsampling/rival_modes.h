/* A search for modes other than the one that a plan is made at, which seldom reads every row. */
#pragma once

#include "runtime/subsampling/moves.h"

/* Whether it finds no other mode with real mass, and could follow up every sign of one. It needs
 * each row's bound, and the top of the plan's surrogate. */
bool rival_modes_are_absent(job *job, surrogate_space space, const subsampling_plan *plan,
                            const normal_fit *top, const double *bounds, random_stream *random);
