/* The communicating classes of a finite chain, and its stationary distributions. */
#pragma once

#include "runtime/markov/transition_matrix.h"

typedef struct {
    uint32_t *states; /* In order. */
    size_t count;
    bool is_closed;
    size_t period; /* Zero for a state that cannot return to itself. */
} state_class;

typedef struct {
    state_class *classes; /* In the order of their first states. */
    size_t count, closed_count;
    uint32_t *class_of;
    size_t period; /* That of every closed class, or zero if they differ. */
} class_partition;

class_partition partition_find(job *job, const transitions *chain);

typedef struct {
    /* Each closed class's distribution on its own states, and zero on the rest. */
    double *shares;
    bool is_found; /* If not, some of the shares are NaN. */
    bool is_reversible;
} equilibrium;

equilibrium equilibrium_find(job *job, const transitions *chain, const class_partition *partition);
