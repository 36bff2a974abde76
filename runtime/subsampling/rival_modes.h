/* A search for modes other than the one that a plan is made at, which seldom reads every row. */
#pragma once

#include "runtime/subsampling/moves.h"

typedef struct {
    bool is_alone; /* It found no other mode with real mass, and could follow up every sign of one.
                    */
    const double
        *rival; /* NULL, or a place away from the top where the density is about as high. */
} rival_finding;

/* It needs each row's bound, and the top of the plan's surrogate. */
rival_finding rival_modes_search(job *job, const model *model, row_surrogate_space space,
                                 const subsampling_plan *plan, const normal_fit *top,
                                 const double *bounds, random_stream *random);
