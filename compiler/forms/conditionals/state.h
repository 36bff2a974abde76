/* Where the parameters lie in the state of runtime/model/conditionals.h, and the values that they
 * take.
 */
#pragma once

#include "compiler/forms/conditionals/graph.h"
#include "compiler/lower/lower.h"

typedef struct {
    size_t first, count;
} state_run;

/* The model and its forms are those of lower_constrained. */
state_run state_run_of(const lowered *model, const state_form *forms, size_t variable);

/* One for each element of the state. It takes the staged density. */
interval *state_ranges(job *job, const lowered *model, const state_form *forms,
                       const ir_function *density);

void state_note_simplexes(graph *g, const lowered *model, const state_form *forms);

/* The values of a continuous variable, which never reaches its bounds. */
interval state_range_within_bounds(const model_variable *variable);
