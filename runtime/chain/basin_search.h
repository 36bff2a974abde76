/* Looks for other modes by climbing from starts around a known one: at several radii in random
 * directions and, in few dimensions, wherever the density rises again along an axis. */
#pragma once

#include "runtime/chain/chain.h"

typedef struct {
    chain *climber;       /* On the posterior in whitened coordinates. */
    const double *centre; /* The mode in those, or NULL for their origin. */
    random_stream *random;
    double *direction; /* Scratch: one vector. */
    void *context;
    /* May pull the climber's start back from a region that is not worth trying. */
    void (*confine)(void *context);
    /* Climbs from that point. Returns true to end the search. */
    bool (*climb)(void *context);
} basin_search;

/* Returns whether a climb ended it. */
bool basin_search_run(const basin_search *basin_search);

/* Clamps each bounded parameter near the mode, since extreme values can make solvers very slow. */
void basin_search_keep_in_reach(const model *model, const double *mode, double *position);
/* The mode with those signs flipped that the data may not identify. The kinds may be NULL. */
void basin_search_flip_signs(const model *model, const element_kind *kinds, const double *mode,
                             double *position);
