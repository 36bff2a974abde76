/* The top of a density that has corners, as a Laplace prior or an absolute value gives it. */
#pragma once

#include "runtime/optimum/newton.h"

/* Climbs on from a point that newton_polish has surveyed. Returns whether it reached one from which
 * no direction leads up. It leaves the axes as they were. */
bool corner_climb(newton_state *newton);
