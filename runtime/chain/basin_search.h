/* Starts around a mode that may lie in the basins of others. */
#pragma once

#include "runtime/chain/chain.h"

typedef struct {
    chain *climber;       /* On the posterior in whitened coordinates. */
    const double *centre; /* The mode in those, or NULL for their origin. */
    random_stream *random;
    double *direction; /* Scratch: one vector. */
    void *context;
    /* May draw the climber's point back from a place that is not worth trying. */
    void (*confine)(void *context);
    /* Climbs from that point. Returns true to end the search. */
    bool (*climb)(void *context);
} basin_search;

/* Returns whether a climb ended it. */
bool basin_search_run(const basin_search *basin_search);

/* Brings each bounded parameter back to where solvers do not crawl, if it is far from the mode. */
void basin_search_keep_in_reach(const model *model, const double *mode, double *position);
/* The mode with the signs changed that the data may not identify. The kinds may be NULL. */
void basin_search_flip_signs(const model *model, const element_kind *kinds, const double *mode,
                             double *position);
