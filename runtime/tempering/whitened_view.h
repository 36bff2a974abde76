/* A chain's posterior, seen in whitened coordinates and blended with a broad normal reference. */
#pragma once

#include "runtime/chain/chain.h"

typedef struct {
    model model;  /* Its density is power * posterior + (1 - power) * reference, in logs. */
    chain *chain; /* On that model. */
    chain *base;  /* Lends its workspace, and counts the gradients. */
    const metric *metric;
    const double *origin; /* The position at zero, which is the reference's centre. */
    const double *widths; /* Of the reference. NULL while the power is 1. */
    double power;
    double *position; /* The base's, at the latest evaluation. */
    double *gradient;
} whitened_view;

/* The power starts at 1. A fatal error counts as a rejection here, since a view visits places where
 * the posterior has no mass. */
whitened_view *view_new(job *job, chain *base, const metric *metric, const double *origin,
                        uint64_t seed, size_t stream);

/* The metric and the origin alone. */
void view_transfer_frame(archive *archive, whitened_view *view, size_t dimension);

/* Between whitened coordinates and the base's position, which must not overlap. */
void view_place(const whitened_view *view, const double *whitened, double *position);
void view_whiten(const whitened_view *view, const double *position, double *whitened);

/* The reference's log density, less a constant. */
double view_reference(const whitened_view *view, const double *whitened);
