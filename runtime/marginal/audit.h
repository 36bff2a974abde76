/* Compares the mass that an exploration found with the mass that the draws have. */
#pragma once

#include "runtime/diagnostics/diagnostics.h"
#include "runtime/marginal/exploration.h"

typedef struct {
    const draws_column *column; /* NULL if the draws pass. */
    bool is_peak;               /* Whether a separate peak is missing, and not a tail. */
    bool is_below;
    double value;         /* The peak's, or the one that the tail lies beyond. */
    double share, drawn;  /* Of the mass, and of the draws. */
    bool is_remote;       /* So rare that even independent draws seldom go there. */
    bool may_be_bad_luck; /* So few draws were expected there that a longer run may fix it. */
} audit_finding;

/* Gives the worst shortfall. A peak that exact moves have often been offered is left to them. */
audit_finding audit_run(const exploration *exploration, const draws *draws,
                        const assessment *assessment, bool has_tried_peaks);

/* The far end of a bounded scale's marginal density, where it is nearly level in the unconstrained
 * value. A prior such as gamma(0.001, 0.001) makes that thousands long, so no scan covers it. */
typedef struct {
    size_t element;
    int side;         /* 1 or -1. */
    double at, slope; /* The log density falls outwards from there at this rate. */
    double height;    /* The density there, over the mass before it. */
} level_tail;
typedef LIST(level_tail) level_tail_list;

/* A level tail is at least this far from the peak, and falls no faster than that. */
#define LEVEL_TAIL_DISTANCE 12.0
#define LEVEL_TAIL_SLOPE 0.1

level_tail_list audit_find_level_tails(job *job, const exploration *exploration);
/* Gives the worst shortfall in those. The chain lends its workspace, and is left as it is. */
audit_finding audit_level_tails(job *job, chain *chain, level_tail_list tails, const draws *draws,
                                const assessment *assessment);

enum { AUDIT_DRAWS = 3 };

typedef struct {
    const partition *partition;
    const chain
        *samplers[AUDIT_DRAWS]; /* Scans start from their points, and leave them as they are. */
    uint64_t seed;
    double most_gradients; /* No scan is begun past so many. */
} audit_scales;

/* The same, from scans of the scales by thermodynamic integration. */
audit_finding audit_integrate(job *job, const audit_scales *scales, const draws *draws,
                              const assessment *assessment, uint64_t *gradient_count);

/* The share of a column's draws that are at the value, or past it on that side. */
double audit_share_beyond(const draws *draws, size_t column, double value, bool is_below);
