/* Tests random outputs, such as draws from a mixture, that a symmetry changes for the same random
 * numbers. They pass if their moments show that the distribution is only permuted or negated. */
#pragma once

#include "compiler/forms/symmetry/trials.h"

/* Whether each such value's draws at the image look like some such value's at the point. It takes
 * a flag for each variable. */
bool redrawn_look_alike(trials *t, const involution *change, const bool *is_redrawn);
