/* Tunes the chains' kernels, for as long as the problem needs. */
#pragma once

#include "runtime/sampling/ensemble.h"

typedef struct {
    ensemble *ensemble;
    draws *saved; /* NULL unless warm-up draws are kept. */
    double target_accept;
    kernel shared;         /* The metric and centring of the pooled chains. */
    centring hierarchy;    /* Every link that the centring might use. */
    window pooled;         /* That of the latest fit. */
    struct search *search; /* For modes, or NULL. */
    int retries;
    int round;
    long iterations;    /* Of each chain, so far. */
    size_t last_length; /* Of the latest round. */
    double leapfrogs;   /* For each iteration of the latest round. */
    double divergences; /* Likewise. */
} warmup;

warmup *warmup_new(ensemble *ensemble, draws *saved);

/* These return false after an interrupt. Otherwise every kernel is left fixed. */
bool warmup_run(warmup *warmup);
/* Tunes again after sampling has gone badly, for a kernel that is more careful than the last. */
bool warmup_retry(warmup *warmup);

/* The parts that the warm-ups of other kernels share. The first two return false after an
 * interrupt. */

/* Brings each chain near the mass, and guesses the scales of its own metric. */
bool warmup_begin(warmup *warmup);
/* Runs a round of that many iterations, of so many planned in all, and pools the steps. */
bool warmup_round(warmup *warmup, long length, long planned,
                  void (*round)(member *member, const void *plan), const void *plan);
/* A round calls it after each iteration, counted from its start, in case the draws are kept. */
void warmup_save(const warmup *warmup, member *member, long iteration);
