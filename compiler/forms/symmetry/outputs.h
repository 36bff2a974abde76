/* What a symmetry of the density does to the saved values. */
#pragma once

#include "compiler/forms/symmetry/symmetry.h"
#include "compiler/forms/symmetry/unknowns.h"

/* Adds to the result, which has the state's layout, those groups that only permute or negate the
 * output row. */
void outputs_keep_groups(job *job, struct job *scratch, const symmetry_request *request,
                         const unknowns *unknowns, label_groups groups, symmetries *result);
