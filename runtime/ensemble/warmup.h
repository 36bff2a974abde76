/* Tunes the chains' kernels, for as long as the problem needs. The tuning is a series of rounds.
 * Each `advance` function runs the round that is planned and plans the next, and returns false
 * after an interrupt. So nothing of a run lives on the stack, and any round can be resumed. */
#pragma once

#include "runtime/ensemble/ensemble.h"

/* The round that is planned. The numbers are stored in checkpoints. */
typedef enum {
    STAGE_START,   /* No round yet. */
    STAGE_STARTED, /* As the last, in the first format of checkpoint. */
    STAGE_EXPLORE,
    STAGE_TRIAL,
    STAGE_CLOSE,
    STAGE_NUTS_TUNED, /* No round: another kernel may take over. */
    STAGE_WALK_BURN_IN,
    STAGE_WALK_SWEEPS,
    STAGE_WALK_MORE_SWEEPS,
    STAGE_WALK_LAST_SWEEPS,
    STAGE_WALK_WINDOW,
    STAGE_WALK_CLOSE,
    STAGE_GIBBS,
    STAGE_LADDER,
    STAGE_TUNED, /* No round: every kernel is fixed. */
    STAGE_ALTERNATING,
    STAGE_COLLAPSED,
    STAGE_SHRINKAGE,
    STAGE_DELAYED,
    STAGE_SUBSAMPLING
} warmup_stage;

typedef struct {
    ensemble *ensemble;
    warmup_stage stage;
    double target_accept;
    kernel shared;              /* The metric and centring of the pooled chains. */
    centring hierarchy;         /* Every link that the centring might use. */
    window pooled;              /* That of the latest fit. */
    struct mode_search *search; /* For modes, or NULL. */
    bool avoids_quarter_turns, has_alternated;
    int round;          /* Of NUTS's exploring, or of a walk's windows. */
    long iterations;    /* Of each chain, so far. */
    size_t last_length; /* Of the latest round. */
    double leapfrogs;   /* For each iteration of the latest round. */
    double divergences; /* Likewise. */
    double earlier_leapfrogs;
    double round_accept, round_gain; /* For the tuners of the planned round. */
    int searches, ladder_round;
    uint64_t gradients_before; /* The round of a ladder. */
} warmup;

warmup *warmup_new(ensemble *ensemble);

/* All but the stage and the search. */
void warmup_transfer(archive *archive, warmup *warmup);

/* NUTS's warm-up, which ends at STAGE_NUTS_TUNED. */
void warmup_plan_nuts(warmup *warmup);
bool warmup_advance(warmup *warmup);
/* Plans it for good, in place of a kernel that keeps no gradient. */
void warmup_plan_nuts_instead(warmup *warmup);
/* Plans for NUTS itself, after quarter turns have mixed badly. */
void warmup_plan_nuts_again(warmup *warmup);

/* Call it when sampling begins. */
void warmup_forget_draws(warmup *warmup);

/* The parts that the warm-ups of other kernels share. */

/* Plans a round of that many iterations, of so many in all. */
void warmup_plan_round(warmup *warmup, warmup_stage stage, long length, long planned);
/* Plans a round of about that length, or ends the warm-up if none is left. A warm-up of a given
 * length ends with its longest round; progress in any other counts towards at least `least`. */
void warmup_plan_next(warmup *warmup, warmup_stage stage, long length, long least);
/* Runs a round, with the warm-up as its context, and pools the steps. */
bool warmup_round(warmup *warmup, const round_steps *steps);
/* The steps call it after each move, in case the draws are kept. It returns true. */
bool warmup_save(member *member, const void *context);
/* Ends a round in which the member's tuner has set its step. */
void warmup_end_tuning(member *member, const void *context);
