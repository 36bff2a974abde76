/* What a sampler needs in order to non-centre a model: its location-scale terms. */
#pragma once

#include "compiler/ir/ir.h"

/* The arguments that follow the density's own. The count, of terms found, starts at zero; each term
 * within the capacity is stored as three reals, in the order of location_scale. */
enum { NONCENTRE_CAPACITY, NONCENTRE_COUNT, NONCENTRE_TERMS, NONCENTRE_ARGUMENTS };

/* From the density as it was lowered, makes the function that lists the terms whose outcome and
 * scale both depend on the position; NULL if there are none. It leaves out the checks that only the
 * data can fail, so call it only once the density has succeeded somewhere. */
const ir_function *noncentre_listing(job *job, const ir_function *density);
