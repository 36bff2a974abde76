/* The cheapest way to give each place a label of its own. */
#pragma once

#include "runtime/model/symmetries.h"

typedef double assignment_costs[SYMMETRY_MOST_LABELS][SYMMETRY_MOST_LABELS];

/* The costs are by place and then label, and must be finite. It gives the label for each place. */
void assignment_solve(assignment_costs costs, size_t count, size_t *labels);
