/* All the chains of a run. They work in rounds: between rounds, the job's thread alone decides what
 * comes next, so the draws do not depend on the number of threads. */
#pragma once

#include "base/list.h"
#include "runtime/sampling/history.h"
#include "runtime/sampling/sampling.h"

enum { OUTPUT_COMPLAINT_SIZE = 1024 };

typedef struct {
    size_t index;
    chain *chain;
    history history;
    metric own_metric; /* A diagonal, for as long as the chain cannot share the others'. */
    bool is_pooled, is_behind, was_rescued;
    sampling_progress *progress;

    /* Of the latest round. */
    long leapfrogs, divergences;

    size_t refusals; /* How many of the latest iterations in a row accepted almost nothing. */

    size_t stored;                                /* Rows of the draws that it is filling. */
    char output_complaint[OUTPUT_COMPLAINT_SIZE]; /* Why an output first failed, if one has. */
} member;

typedef struct {
    job *job;
    const model *model;
    const sampling_options *options;
    member *members;
    size_t count;
    LIST(const char *) notes;
    const char *doubt; /* As in sampling_result. */
} ensemble;

/* Makes the chains and finds each a start, or fails the job. */
ensemble *ensemble_new(job *job, const model *model, const sampling_options *options);

/* Runs one round of each member, on threads. Fails the job if the model has failed, and returns
 * false after an interrupt. */
bool ensemble_round(ensemble *ensemble, void (*round)(member *member, const void *plan),
                    const void *plan);

bool ensemble_is_interrupted(const ensemble *ensemble);

void ensemble_show_progress(ensemble *ensemble, sampling_phase phase, long done, long planned);

uint64_t ensemble_gradient_count(const ensemble *ensemble);

/* The operations in one leapfrog step under a diagonal metric. */
double ensemble_step_cost(const ensemble *ensemble);

/* Makes one transition and counts it. Returns false if the round must end without it. */
bool member_move(member *member);

/* Stores the present point as the member's next row. */
void member_store(member *member, draws *draws);

/* Cuts the draws, which may be NULL, to the rows that every member has stored. */
void ensemble_trim(const ensemble *ensemble, draws *draws);
