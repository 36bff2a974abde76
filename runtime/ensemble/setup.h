/* What a sampling_setup adds to a run: a kernel that the user gives, and the step and the metric
 * that the user is given back. */
#pragma once

#include "runtime/ensemble/warmup.h"

/* Of each chain's positions while draws are kept. */
typedef struct position_moments position_moments;

/* Gives the started chains their first steps and metrics. Returns NULL if there is no setup. */
position_moments *setup_begin(ensemble *ensemble);

/* Whether the next function takes the place of every other warm-up. */
bool setup_fixes_kernel(const ensemble *ensemble);
/* Returns false after an interrupt. */
bool setup_warm_up(warmup *warmup);

/* Call it after each move of a sampling round. */
void setup_note_position(position_moments *moments, const member *member);
/* For a finished chain. Leaves its kernel as the plain NUTS that is to be reported. */
void setup_describe(position_moments *moments, member *member, draws_chain *described);
