/* A quick sort of short keys leaves a few neighbours in doubt, and only their values are looked at
 * again. Ties are listed, so a column pays for them only by their number. A rejected proposal makes
 * one at a random place, so the loops over them do not branch. */
#include "runtime/diagnostics/ranks.h"

#include "base/vector.h"
#include "runtime/diagnostics/sorting_network.h"

#include <gsl/gsl_cdf.h>
#include <math.h>
#include <string.h>

/* The network divides by the range. */
#define LEAST_RANGE 0x1p-900

static uint32_t *words_new(job *job, size_t count) {
    return (uint32_t *)vectors_new(job, 1, network_room(count) / 2 + 1);
}

ranks *ranks_new(job *job, size_t count) {
    return JOB_KEEP(job, (ranks){.order = words_new(job, count),
                                 .ties = words_new(job, count),
                                 .most_lanes = SIZE_MAX,
                                 .doubts = words_new(job, count),
                                 .entries = JOB_BLOCK(job, order_entry, 2 * count)});
}

static void sort_run(ranks *ranks, size_t first, size_t count) {
    for (size_t i = 0; i < count; i++)
        ranks->entries[i].index = ranks->order[first + i];
    order_entries(ranks->values, count, ranks->entries, ranks->entries + count);
    for (size_t i = 0; i < count; i++)
        ranks->order[first + i] = ranks->entries[i].index;
}

/* A pair that is the wrong way round has its whole run of doubts sorted, and looked at again. */
static void settle_doubts(ranks *ranks, size_t count) {
    const uint32_t *doubts = ranks->doubts, *order = ranks->order;
    const double *values = ranks->values;
    uint32_t *ties = ranks->ties;
    size_t tie_count = 0;
    for (size_t d = 0; d < count;) {
        size_t rank = doubts[d];
        double own = values[order[rank]], next = values[order[rank + 1]];
        if (!(own > next)) {
            ties[tie_count] = (uint32_t)rank;
            tie_count += own >= next;
            d++;
            continue;
        }
        size_t last = d;
        while (last + 1 < count && doubts[last + 1] == doubts[last] + 1)
            last++;
        while (d > 0 && doubts[d - 1] + 1 == doubts[d])
            d--;
        while (tie_count > 0 && ties[tie_count - 1] >= doubts[d])
            tie_count--;
        sort_run(ranks, doubts[d], last - d + 2);
    }
    ranks->tie_count = tie_count;
}

static void list_ties(ranks *ranks) {
    size_t tie_count = 0;
    for (size_t rank = 0; rank + 1 < ranks->count; rank++) {
        ranks->ties[tie_count] = (uint32_t)rank;
        tie_count += ranks_value(ranks, rank) >= ranks_value(ranks, rank + 1);
    }
    ranks->tie_count = tie_count;
}

/* Returns false if there is no network for these values. */
static bool order_by_network(ranks *ranks, value_range range, bool is_folded) {
    size_t lanes = MIN(network_lanes(ranks->count), ranks->most_lanes);
    if (lanes == 0 || range.most - range.least < LEAST_RANGE)
        return false;
    network_task task = {ranks->values, ranks->count,  range,      is_folded,
                         ranks->order,  ranks->doubts, ranks->ties};
    settle_doubts(ranks, network_order(lanes, &task));
    return true;
}

void ranks_find(ranks *ranks, const double *values, size_t count, value_range range) {
    ranks->values = values;
    ranks->count = count;
    if (order_by_network(ranks, range, false))
        return;
    for (size_t i = 0; i < count; i++)
        ranks->order[i] = (uint32_t)i;
    sort_run(ranks, 0, count);
    list_ties(ranks);
}

void ranks_keep_first(ranks *ranks, size_t count) {
    if (count == ranks->count)
        return;
    for (size_t rank = 0, kept = 0; rank < ranks->count; rank++)
        if (ranks->order[rank] < count)
            ranks->order[kept++] = ranks->order[rank];
    ranks->count = count;
    list_ties(ranks);
}

WIDELY_VECTORISED static void measure_from(const double *restrict values, size_t count,
                                           double centre, double *restrict distances) {
    size_t i = 0;
    for (; i + WIDE_LANES <= count; i += WIDE_LANES)
        FOR_WIDE_LANES (lane)
            distances[i + lane] = fabs(values[i + lane] - centre);
    for (; i < count; i++)
        distances[i] = fabs(values[i] - centre);
}

static uint64_t bits_at(const char *bytes, size_t index) {
    uint64_t bits;
    memcpy(&bits, bytes + index * sizeof bits, sizeof bits);
    return bits;
}

/* The distances fall and then rise with the rank, so a merge orders them. Each step waits for the
 * last, so two merges run together: outwards for the nearer half, and inwards for the rest. Neither
 * can run out of values on one side before it ends. Distances have the order of their bits, and
 * integers are quicker to compare. */
static void merge_sides(ranks *ranks) {
    size_t count = ranks->count, half = count / 2;
    uint32_t *order = ranks->order, *merged = ranks->doubts;
    char *bits = (char *)ranks->entries;
    for (size_t rank = 0; rank < count; rank++)
        memcpy(bits + rank * sizeof(double), &ranks->values[order[rank]], sizeof(double));
    for (size_t i = 0, above = half, low = 0; i < half; i++) {
        size_t below = above - i - 1, high = low + count - 1 - i;
        size_t goes_up = bits_at(bits, above) < bits_at(bits, below);
        size_t takes_low = bits_at(bits, high) < bits_at(bits, low);
        merged[i] = order[below + (-goes_up & (i + 1))];
        merged[count - 1 - i] = order[high - (-takes_low & (count - 1 - i))];
        above += goes_up;
        low += takes_low;
    }
    ranks->order = merged;
    ranks->doubts = order;
}

void ranks_fold(ranks *ranks, double *distances) {
    size_t count = ranks->count;
    double median = (ranks_value(ranks, count / 2 - 1) + ranks_value(ranks, count / 2)) / 2;
    measure_from(ranks->values, count, median, distances);
    ranks->values = distances;
    double most = fmax(ranks_value(ranks, 0), ranks_value(ranks, count - 1));
    if (order_by_network(ranks, (value_range){0, most}, true))
        return;
    merge_sides(ranks);
    list_ties(ranks);
}

double ranks_quantile(const ranks *ranks, double probability) {
    double position = probability * (double)(ranks->count - 1);
    size_t below = (size_t)position;
    double low = ranks_value(ranks, below);
    double high = ranks_value(ranks, MIN(below + 1, ranks->count - 1));
    return low + (position - (double)below) * (high - low);
}

size_t ranks_count_below(const ranks *ranks, double limit) {
    size_t low = 0;
    for (size_t left = ranks->count; left > 1; left -= left / 2)
        low += -(size_t)(ranks_value(ranks, low + left / 2 - 1) < limit) & (left / 2);
    return low + (ranks_value(ranks, low) < limit);
}

/* By the sum of two ranks. The whole ranks come first, since a column reads those in order. */
static size_t table_place(size_t count, size_t sum) {
    return sum % 2 * count + sum / 2;
}

const double *ranks_score_table(job *job, size_t count) {
    double *table = JOB_ARRAY(job, double, 2 * count);
    for (size_t sum = 0; sum + 1 < count; sum++) {
        double rank = 1 + (double)sum / 2;
        double score = gsl_cdf_ugaussian_Pinv((rank - 0.375) / ((double)count + 0.25));
        table[table_place(count, sum)] = score;
        table[table_place(count, 2 * count - 2 - sum)] = -score;
    }
    return table;
}

void ranks_score(ranks *ranks, const double *table, double *scores) {
    const uint32_t *order = ranks->order, *ties = ranks->ties;
    size_t count = ranks->count, tie_count = ranks->tie_count;
#pragma GCC unroll 4
    for (size_t rank = 0; rank < count; rank++)
        scores[order[rank]] = table[rank];
    uint32_t *firsts = ranks->doubts, end = 0, awaited = UINT32_MAX;
    for (size_t t = 0; t < tie_count; awaited = ties[t++] + 1)
        firsts[t] = end += -(uint32_t)(ties[t] != awaited) & (ties[t] - end);
    awaited = UINT32_MAX;
    for (size_t t = tie_count; t-- > 0; awaited = ties[t]) {
        uint32_t upper = ties[t] + 1;
        end += -(uint32_t)(upper != awaited) & (upper - end);
        scores[order[upper - 1]] = scores[order[upper]] =
            table[table_place(count, (size_t)firsts[t] + end)];
    }
}
