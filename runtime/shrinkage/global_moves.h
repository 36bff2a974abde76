/* Moves the global scales of a regression with all its coefficients integrated out. */
#pragma once

#include "runtime/shrinkage/proposals.h"

typedef struct global_mover global_mover;

global_mover *global_mover_new(job *job, const shrinkage_proposals *proposals, const chain *chain);

/* Makes a few steps, and then draws every coefficient. Returns whether the chain accepted. */
bool global_mover_move(global_mover *mover, chain *chain);

/* What rescaling would miss at a position: the divergence of the bulk's rescaled prior from its
 * true one. */
double global_mover_misfit(global_mover *mover, const double *position);
