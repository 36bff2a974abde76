/* The exact ranks of one column of draws, and their normal scores. */
#pragma once

#include "runtime/diagnostics/ranking.h"

typedef struct {
    const double *values;
    size_t count;
    uint32_t *order; /* The place of each value, from the least. */
    uint32_t *ties;  /* Each rank, from zero, whose value equals the next. */
    size_t tie_count;
    size_t most_lanes; /* For the sorting network. The ranks do not depend on it. */
    uint32_t *doubts;
    order_entry *entries;
} ranks;

/* A workspace for up to so many values. */
ranks *ranks_new(job *job, size_t count);

/* The values lie within the range, which is finite. They must last while the ranks are used. */
void ranks_find(ranks *ranks, const double *values, size_t count, value_range range);
/* Leaves out all but so many of the values, from the first place. */
void ranks_keep_first(ranks *ranks, size_t count);
/* Goes on to the ranks of the distances from the median, which it writes. The count is even. */
void ranks_fold(ranks *ranks, double *distances);

static inline double ranks_value(const ranks *ranks, size_t rank) {
    return ranks->values[ranks->order[rank]];
}

/* Interpolates between neighbours. */
double ranks_quantile(const ranks *ranks, double probability);
size_t ranks_count_below(const ranks *ranks, double limit);

/* The normal score of every whole and half rank among so many, which all columns share. */
const double *ranks_score_table(job *job, size_t count);
/* Writes each value's score, which may take its place. Equal values share that of their mean rank.
 */
void ranks_score(ranks *ranks, const double *table, double *scores);
