/* What a user asks of a run, and the progress that it shows. */
#pragma once

#include "runtime/chain/metric.h"
#include "runtime/chain/sampler_table.h"
#include "runtime/model/communicator.h"

#include <stdatomic.h>

/* The scale on which a random walk steps. */
typedef enum {
    PROPOSAL_UNCONSTRAINED,
    PROPOSAL_CONSTRAINED,
    PROPOSAL_MULTIPLICATIVE
} proposal_kind;

enum { SAMPLING_AUTOMATIC = -1, SAMPLING_DEPTH_LIMIT = 20 };
/* Beyond any length that the options allow. */
#define SAMPLING_MOST_ITERATIONS (1L << 45)

typedef enum { PHASE_STARTING, PHASE_WARMUP, PHASE_SAMPLING } sampling_phase;

/* One chain's progress, which another thread may poll. The counts are of iterations in the present
 * phase; the plan can grow, and a discarded attempt goes back to warm-up. */
typedef struct {
    _Alignas(64) atomic_int phase;
    atomic_long done, planned, divergences;
} sampling_progress;

#define SAMPLING_USUAL_RADIUS 2.0

typedef struct {
    const double *initial; /* As in sampling_options. */
    double radius;
    const metric *metric; /* Or NULL. */
} given_start;

/* As mc_setup. No checkpoint holds it. */
typedef struct {
    const given_start *starts;
    mc_adaptation adapts;
    bool is_dense;
    double first_step, least_accept;
} sampling_setup;

typedef struct {
    sampler_kind sampler;
    int chains;
    int threads;
    long draws;       /* Iterations of each chain before thinning, or SAMPLING_AUTOMATIC. */
    long first_draws; /* If positive, the draws that an automatic length starts with. */
    long warmup;      /* Or SAMPLING_AUTOMATIC. */
    long thin;
    uint64_t seed;
    double step_size;     /* Positive to fix the step; 0 to adapt it. */
    double target_accept; /* 0 to leave it to the sampler. */
    int max_depth;        /* At most SAMPLING_DEPTH_LIMIT. */
    int steps;            /* Of a sampler with fixed steps; 0 to adapt them. */
    proposal_kind proposal;
    bool avoids_blocks; /* Whether to update one element at a time. */
    bool save_warmup;
    bool save_lp;    /* Even where the kernel has not computed it. */
    double interval; /* For diagnostics_new. */

    /* NULL, or the folder for checkpoints and the draws. The draws do not depend on any of this. */
    const char *folder;
    double checkpoint_seconds; /* Between checkpoints; 0 to leave it to the sampler. */
    double most_text_values;   /* Draws with more values will not be written there as text too. */
    bool resumes;              /* From the folder's checkpoint, if it has one. */
    bool only_loads;           /* Another process writes the folder; this one pauses alike. */
    bool *has_checkpoint;      /* Set when the run first tries to write one. */
    long extension;            /* If positive, the iterations to go on to once the run has ended. */

    /* Each of these may be NULL. */
    const double *initial; /* A position for every chain; a NaN element is drawn at random. */
    const int64_t *initial_discrete; /* Likewise, with SWEEPER_ANY. */
    const sampling_setup *setup;     /* If any of its starts has values, so must `initial`. */
    const bool *keep;                /* The is_saved flags of draws_new. */
    const mc_team *team;             /* The processes that share the chains. */
    const atomic_bool *stop;         /* Set from anywhere to interrupt. */
    sampling_progress *progress;     /* One for each chain. */
} sampling_options;

static inline const sampler_properties *sampler_of(const sampling_options *options) {
    return sampler_table_row(options->sampler);
}

/* Whether the user has left the choice of kernel to the sampler. */
static inline bool sampling_chooses_kernel(const sampling_options *options) {
    return sampler_of(options)->adapts_to_model && options->target_accept == 0 &&
           options->step_size == 0;
}

/* A user who gives a start, or no warm-up, has chosen where the chains begin. */
static inline bool sampling_chooses_starts(const sampling_options *options) {
    return !options->initial && options->warmup != 0;
}

/* Whether the one chain will be judged together with those of other runs. */
static inline bool sampling_is_lone(const sampling_options *options) {
    return options->setup && options->chains == 1;
}

/* The acceptance to aim at, for a kernel that would choose this one. */
static inline double sampling_accept(const sampling_options *options, double usual) {
    return options->setup ? MAX(usual, options->setup->least_accept) : usual;
}
