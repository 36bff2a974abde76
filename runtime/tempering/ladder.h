/* Non-reversible parallel tempering (Syed, Bouchard-Côté, Deligiannidis and Doucet, 2022). The
 * bottom rung draws from the reference, and the top one is the chain itself. */
#pragma once

#include "runtime/chain/step_size.h"
#include "runtime/tempering/mode.h"
#include "runtime/tempering/whitened_view.h"

enum { LEAST_RUNGS = 3, MOST_RUNGS = 32 };

typedef enum { TRIP_UNBEGUN, TRIP_RISING, TRIP_FALLING } trip_stage;

/* What passes from rung to rung in a swap. */
typedef struct {
    double *whitened;
    double excess; /* The log of the posterior's density over the reference's. */
    trip_stage stage;
} replica;

typedef struct {
    replica replica;
    double power, step;
    metric metric;
    step_tuner tuner;
    double refusals; /* The summed chances that a swap with the next rung would fail. */
} rung;

/* The context of a tempered chain's kernel. */
typedef struct {
    whitened_view *view;
    mode_list modes;
    double *shares;
    rung rungs[MOST_RUNGS];
    size_t count;
    long moves, round_trips; /* Since the powers were set. */
    bool is_tuning;
} ladder;

/* Every replica starts where the view's base is. */
ladder *ladder_new(job *job, whitened_view *view, mode_list modes);

/* The powers rise from 0 to 1. */
void ladder_set_powers(ladder *ladder, const double *powers, size_t count);

/* Tunes the steps of the rungs below the top, until it is called again with false. */
void ladder_tune(ladder *ladder, bool is_tuning);

void ladder_move(chain *chain);

/* All that the moves and the tuning of the chain's ladder change. */
void ladder_transfer(archive *archive, chain *chain);
