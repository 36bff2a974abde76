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
