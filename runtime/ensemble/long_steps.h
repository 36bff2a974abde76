/* Long moves of one element at a time, for where the latent values cannot be integrated out. */
#pragma once

#include "runtime/ensemble/ensemble.h"

typedef struct {
    size_t element;
    double centre, width; /* Of its warm-up draws. */
} scale_proposal;

struct long_steps {
    LIST(scale_proposal) scales;
    LIST(size_t) intervals; /* Bounded angles and thresholds. */
    size_t tries;           /* Of each kind, in an iteration. */
};

/* Whether some scale may have a distant neck or plateau that transport moves may not reach. */
bool long_steps_are_needed_for_scales(const ensemble *ensemble);

/* Plans the steps from the window's draws, for iterations of about that many leapfrog steps. */
void long_steps_plan(ensemble *ensemble, const window *window, double leapfrogs);
void long_steps_move(const long_steps *steps, chain *chain);

void long_steps_transfer(archive *archive, ensemble *ensemble);
