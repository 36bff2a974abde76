/* Messages between the processes that share a run. Every process must make the same calls in the
 * same order. A NULL team is one process alone. */
#pragma once

#include "base/job.h"
#include "mcmcc.h"

static inline size_t comm_size(const mc_team *team) {
    return team ? (size_t)team->size : 1;
}

static inline size_t comm_rank(const mc_team *team) {
    return team ? (size_t)team->rank : 0;
}

/* Overwrites the bytes with the sender's. */
void comm_broadcast(const mc_team *team, size_t sender, void *bytes, size_t size);

/* The same where only the sender knows the size. The others get a new block.
 */
const void *comm_broadcast_block(job *job, const mc_team *team, size_t sender, const void *bytes,
                                 size_t *size);

/* The sender's text, which may be NULL. */
const char *comm_broadcast_text(job *job, const mc_team *team, size_t sender, const char *text);

/* The text of the lowest rank that has one, or NULL. It returns once every process has called it.
 */
const char *comm_first_text(job *job, const mc_team *team, const char *text);
