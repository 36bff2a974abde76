/* A check for signs that the data do not identify, where there can be no search for modes. */
#pragma once

#include "runtime/ensemble/ensemble.h"

/* If changing the sign of one or two variables leads across a valley to as likely a place, and no
 * chain is on that side, moves the last chain there. R-hat then shows the two modes. */
void sign_flips_spread(ensemble *ensemble);
