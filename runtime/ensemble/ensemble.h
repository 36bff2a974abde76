/* All the chains of a run. They work in rounds: between rounds, the job's thread alone decides what
 * comes next, so the draws do not depend on the number of threads. A round may pause between any
 * two iterations, so all that it carries from one to the next is kept in the members. */
#pragma once

#include "base/text.h"
#include "runtime/chain/history.h"
#include "runtime/chain/options.h"
#include "runtime/chain/step_size.h"
#include "runtime/marginal/transport.h"

enum { OUTPUT_COMPLAINT_SIZE = 1024 };

typedef enum { DRAWS_KEPT, DRAWS_WARMUP, DRAWS_KINDS } draws_kind;

typedef struct {
    size_t index;
    chain *chain;
    history history;
    metric own_metric; /* A diagonal, for as long as the chain cannot share the others'. */
    bool is_pooled, is_behind, was_rescued;
    sampling_progress *progress;

    /* Of the latest round. */
    enum { ROUND_WAITING, ROUND_BEGUN, ROUND_DONE } state;
    long iterations, leapfrogs, divergences;
    step_tuner tuner;
    double overrun;    /* In seconds, past the latest pause. */
    bool has_diverged; /* Since the last row. */

    size_t stored[DRAWS_KINDS]; /* Rows. */
    size_t stored_at_pause[DRAWS_KINDS];
    char output_complaint[OUTPUT_COMPLAINT_SIZE]; /* Why an output first failed, if one has. */
} member;

typedef struct {
    long length;
    /* For showing progress. */
    sampling_phase phase;
    long before, planned;
} round_plan;

/* What each member does in a round, besides moving. Any of these may be NULL. */
typedef struct {
    void (*begin)(member *member, const void *context);
    bool (*after_move)(member *member, const void *context); /* False ends its round early. */
    void (*end)(member *member, const void *context);
} round_steps;

typedef struct long_steps long_steps; /* See long_steps.h. */

typedef struct {
    job *job;
    const model *model;
    const sampling_options *options;
    member *members;
    size_t count;
    draws *draws[DRAWS_KINDS]; /* The second is NULL unless the options ask for it. */
    round_plan round;
    bool has_long_rounds;            /* It decides only when threads start, so it is not saved. */
    name_list notes, details;        /* As in sampling_result. */
    const char *mode_warning;        /* NULL, or why a search for modes may have missed some. */
    struct relabelling *relabelling; /* It may be NULL, as may the next. */
    long_steps *long_steps;

    /* Each of these may be NULL. None is saved, since a resumed run finds them again. */
    const partition *partition;
    const exploration *exploration;
    guide *guide;
    const struct subsampling_plan *subsampling; /* It takes the place of the exploration. */
    const indicators *indicators;
    const conditionals *conditionals;
    bool is_gibbs_asked; /* It is also used where there is nothing continuous to sample. */

    /* If there is a function, rounds pause to call it, and it sets when it is next due. */
    struct {
        void (*take)(void *context);
        void *context;
        double due;
        double overrun; /* The longest that a member took to reach the latest pause. */
    } pause;
} ensemble;

/* Makes the chains and their draws. They have no starts yet. */
ensemble *ensemble_new(job *job, const model *model, const sampling_options *options);

void ensemble_plan_round(ensemble *ensemble, round_plan plan);
/* Runs what is left of that round, on threads. Fails the job if the model has failed, and returns
 * false after an interrupt. */
bool ensemble_round(ensemble *ensemble, const round_steps *steps, const void *context);

/* Saves or loads the round's plan, and the members' state that is decided between rounds. */
void ensemble_transfer(archive *archive, ensemble *ensemble);
/* What a round changes in a member, apart from its history and its rows. */
void member_transfer(archive *archive, member *member);

bool ensemble_is_interrupted(const ensemble *ensemble);

uint64_t ensemble_gradient_count(const ensemble *ensemble);

/* Stores the present point as the member's next row. */
void ensemble_store(const ensemble *ensemble, member *member, draws_kind kind);

/* The rows that every member has stored. */
size_t ensemble_common_rows(const ensemble *ensemble, draws_kind kind);
