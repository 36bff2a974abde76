/* Chooses a Gibbs update for every element of the state. An exact draw is used only where the
 * expansion proves a conjugate form. Otherwise enumeration or slice sampling evaluates the
 * conditional itself, which is valid for any density. */
#pragma once

#include "compiler/forms/conditionals/node_code.h"
#include "compiler/lower/lower.h"

typedef struct {
    const lowered *model; /* Its position is the continuous part of the state. */
    state_form *forms;
    conditional_scope scope;
    /* If it is not zero, the most steps of algebra for each node of the traced density. */
    size_t steps_a_node;
} plan_request;

typedef struct {
    LIST(update) updates;
    LIST(tape) tapes; /* For each update; one with no outputs stands for the whole density. */
    const double *registers;
    low_parts lows;
    size_t register_count, most_outputs;
    size_t whole_count; /* Of the updates that evaluate the whole density. */
    const char **descriptions;
    const interval *ranges; /* For each element of the state. */
} update_plan;

/* NULL if the request has a budget of steps, and it runs out. */
const update_plan *plan_updates(job *job, const plan_request *request);
