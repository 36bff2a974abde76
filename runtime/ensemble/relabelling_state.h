/* The inside of a run's relabelling. */
#pragma once

#include "runtime/ensemble/relabelling.h"
#include "runtime/relabelling/pivot.h"

struct relabelling {
    ensemble *ensemble;
    bool has_screened;
    involution suspects;
    const symmetries *all; /* NULL until they have been looked for. */
    rule_list rules;       /* On rows. */

    /* These follow from the symmetries. */
    rule_list aligners;         /* On states, with every key. */
    double *states, *positions; /* Working memory, for each member. */
    int64_t *discrete;
};

/* Looks for the symmetries, unless that has been done, and returns whether there are any. */
bool relabelling_prove(relabelling *r, const double *position);
const involution *relabelling_suspects(relabelling *r);

/* The latest draws of every chain. The first is the one with the highest mean density. */
window relabelling_window(job *job, const ensemble *ensemble, size_t length);

/* Between a chain's point, with any discrete values that it keeps, and a state. */
void relabelling_read_state(const relabelling *r, const chain *chain, double *state);
void relabelling_read_discrete(const relabelling *r, const double *state, int64_t *discrete);
