#pragma once

#include "compiler/passes/pass.h"

/* Moves each long loop of a density whose rounds are independent into a function of its own, which
 * runs one block of the rounds, so that threads can share the blocks. The new functions are added
 * to the optimiser's blocks. It runs after differentiation, and before the lanes are marked. */
pass threads_cut;
