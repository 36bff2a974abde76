/* The values that each discrete element may take, read from the checks that every call makes. */
#pragma once

#include "compiler/lower/lower.h"

/* Takes a staged density. The true support lies within each range, and may be smaller. */
const interval *ranges_find(job *job, const ir_function *density);

static inline bool is_discrete_argument(const ir_node *node) {
    return node->op == IR_ARGUMENT && node->detail.number == LOWERED_DISCRETE;
}
