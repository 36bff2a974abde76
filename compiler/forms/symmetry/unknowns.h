/* A density as a function of unknowns that a relabelling can only permute or negate. They are the
 * elements of the constrained state, and then an indicator for each value of each discrete element,
 * so that a swap of two labels is a permutation like any other. */
#pragma once

#include "compiler/forms/conditionals/graph.h"
#include "compiler/lower/lower.h"

typedef enum {
    UNKNOWN_FIXED,  /* No relabelling moves it. */
    UNKNOWN_PLAIN,  /* It may trade places with one that has the same range. */
    UNKNOWN_SIGNED, /* Its range is symmetric about its centre, so it may be reflected too. */
    UNKNOWN_SHARE,  /* Of a simplex. */
    UNKNOWN_INDICATOR
} unknown_kind;

typedef struct {
    unknown_kind kind;
    interval range; /* For an indicator, that of its element. */
    double centre;
    /* Shares and indicators come in blocks that sum to 1. A discrete element has the block of its
     * indicators, which is empty if it has too many values. */
    size_t block, block_size;
    size_t element; /* For an indicator, its element's place in the state. */
} unknown;

typedef struct {
    unknown *items;
    size_t count, first_discrete, first_indicator;
    graph *g; /* Its first nodes are the unknowns, and its terms are those with a weight. */
} unknowns;

/* Takes a symbolic density from lower_constrained. Fails the job if that cannot be traced. */
const unknowns *unknowns_trace(job *job, const lowered *model, const state_form *forms);

static inline bool unknown_is_in_block(const unknown *u) {
    return u->kind == UNKNOWN_SHARE || u->kind == UNKNOWN_INDICATOR;
}
