/* Looks for discrete values that are as likely as those drawn, and that no change of one value at a
 * time leads to. */
#pragma once

#include "runtime/diagnostics/diagnostics.h"
#include "runtime/ensemble/ensemble.h"

/* Returns a column in which such values differ from all the draws, and sets its value there; or
 * NULL. It leaves the chains as they are. */
const draws_column *discrete_search_run(const ensemble *ensemble, const assessment *assessment,
                                        double *value);
