/* The groups of labels that a density does not tell apart. */
#pragma once

#include "compiler/forms/symmetry/unknowns.h"
#include "runtime/model/symmetries.h"

/* They act on the state. There may be more than it finds, but each that it gives is proved. */
label_groups groups_find(job *job, const unknowns *all);
