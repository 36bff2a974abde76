/* Cheap moves of one global scale of a regression, given its coefficients. */
#pragma once

#include "runtime/shrinkage/proposals.h"

typedef struct line_mover line_mover;

line_mover *line_mover_new(job *job, const shrinkage_proposals *proposals);

/* The state must be that of the chain's point, and is kept so. */
void line_mover_move(line_mover *mover, const scale_line *line, regression_state *state,
                     chain *chain);
