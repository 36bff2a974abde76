/* The density of a case that lies far out in its refit's predictions. */
#pragma once

#include "base/list.h"

/* A refit in which the case's likelihood has some power. */
typedef struct {
    double power;
    const double *values; /* The case's log likelihood in each draw, chain after chain. */
    size_t count;
} rung;

typedef struct {
    LIST(rung) rungs; /* In order of power. */
    double elpd, error;
    double next_power; /* The rung that would help most. */
} ladder;

/* Once there are rungs at 0 and 1, it sets the other members. */
void ladder_add(job *job, ladder *ladder, rung added);
