/* Ordering a few thousand values roughly, by a sorting network in vector registers. */
#pragma once

#include "runtime/diagnostics/ranking.h"

/* The words in one of this processor's registers, or zero if it has no network for that count. */
size_t network_lanes(size_t count);
/* The words that each array of a task needs for any count up to this one. Each begins a cache line.
 */
size_t network_room(size_t count);

typedef struct {
    const double *values;
    size_t count;
    value_range range; /* It holds the values, is finite, and is not a single point. */
    bool is_folded;    /* In the order as it is given, the values fall and then rise. */
    uint32_t *order, *doubts, *scratch;
} network_task;

/* Orders the values' places, and lists the doubts in ascending order: each i for which order[i] and
 * order[i + 1] may be equal or the wrong way round. Returns their number. The lanes are 8 or 16,
 * and at most network_lanes. */
size_t network_order(size_t lanes, const network_task *task);
