/* A Markov chain on finitely many states, as a sparse matrix. */
#pragma once

#include "base/job.h"
#include "base/shape.h"

#include <stdint.h>

/* Work that needs the whole matrix is done for at most this many states. */
enum { MOST_DENSE_STATES = 1000 };

/* Probabilities that were typed or saved to six digits agree within this. */
#define TYPED_TOLERANCE 1e-5

typedef struct {
    uint32_t from, to;
    double weight;
} arc;

typedef struct {
    size_t count;
    const char *const *names;
    bool is_named; /* If not, the names are the numbers from 1. */
    /* Compressed sparse rows: each state's arcs, sorted by destination, with positive
     * probabilities. */
    size_t *starts;
    arc *arcs;
    /* Each state's probability of a jump to a uniformly chosen one, besides its arcs. NULL unless
     * the chain is damped and has more than MOST_DENSE_STATES. */
    double *jumps;
} transitions;

#define EACH_ARC(each, chain, state)                                                               \
    for (const arc *each = (chain)->arcs + (chain)->starts[state];                                 \
         each < (chain)->arcs + (chain)->starts[(state) + 1]; each++)

/* Takes over a block of arcs in any order. Repeated arcs add up, and each state's weights are
 * scaled to sum to 1. */
transitions transitions_from_arcs(job *job, label_set states, arc *arcs, size_t arc_count);

/* The probability of the arc, or zero. */
double transitions_between(const transitions *chain, size_t from, size_t to);
/* Moves a distribution on by one step. */
void transitions_advance(const transitions *chain, const double *before, double *after);
/* The matrix, row after row, in a block. */
double *transitions_as_dense(job *job, const transitions *chain);

/* PageRank's chain: it follows an arc with this probability, if there is one, or else jumps. */
void transitions_damp(job *job, transitions *chain, double damping);

typedef enum { ACCEPT_METROPOLIS, ACCEPT_BARKER } acceptance_rule;

/* Turns a proposal into the chain that leaves the target's positive weights invariant. */
void transitions_accept(job *job, transitions *chain, const double *target, acceptance_rule rule);

/* The share of a path's steps that end in each state. */
double *transitions_simulate(job *job, const transitions *chain, size_t start, uint64_t steps,
                             uint64_t seed);
